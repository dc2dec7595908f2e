"""Everything that was gathered on a trial node."""

from models.fabric.readers.inventory import Inventory
from models.fabric.readers.matrix import Matrix
from models.fabric.readers.nccl_run import NcclRun
from models.frozen import Frozen


class FoundNode(Frozen):
    """What one node reports about itself."""

    source: str
    """Its subfolder, or the file of its matrix where a folder holds several."""
    matrix: Matrix | None = None
    inventory: Inventory = Inventory()


class Gathered(Frozen):
    nodes: tuple[FoundNode, ...] = ()
    runs: tuple[NcclRun, ...] = ()
    skipped: tuple[str, ...] = ()
    """Why each file that could not be read was left out."""

    @property
    def weakest_matrix(self) -> Matrix | None:
        """The matrix of the worst-linked node, for which a fleet must be sized."""
        matrices = (node.matrix for node in self.nodes if node.matrix and not node.matrix.hides_nvlink)
        return min(
            matrices, key=lambda each: (len(each.largest_domain), sum(each.pair_links())), default=None
        )

    @property
    def software(self) -> dict[str, str]:
        listed = {name: value for node in self.nodes for name, value in node.inventory.software.items()}
        logged = sorted({run.library_version for run in self.runs if run.library_version})
        return listed | ({"NCCL": ", ".join(logged)} if logged else {})
