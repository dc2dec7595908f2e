"""Read a folder of fabric evidence. Each file is recognised by its content, not by its name."""

from collections import defaultdict
from itertools import islice
from pathlib import Path

from models.errors import InputError
from models.fabric.readers.gathered import FoundNode, Gathered
from models.fabric.readers.inventory import Inventory, read_inventory
from models.fabric.readers.matrix import Matrix
from models.fabric.readers.matrix_text import read_matrices
from models.fabric.readers.nccl_run import NcclRun
from models.fabric.readers.nccl_text import read_runs
from router.files.small_files import read_text

MAX_ENTRIES = 500
MAX_LINES = 200_000
_REMEDY = "Name the folder written by the script that `breakeven fabric script` prints."


def read_fabric_file(path: Path) -> tuple[tuple[Matrix, ...], tuple[NcclRun, ...]]:
    return _read(read_text(path), str(path))


def read_fabric_folder(folder: Path) -> Gathered:
    """Read every file in the folder. Each subfolder, and each further matrix, counts as another node."""
    runs: list[NcclRun] = []
    skipped = []
    matrices: dict[Path, list[tuple[str, Matrix]]] = defaultdict(list)
    inventories: dict[Path, Inventory] = defaultdict(Inventory)
    for path in _files(folder):
        name = path.relative_to(folder)
        try:
            text = read_text(path)
            found, more = _read(text, name.as_posix())
        except InputError as error:
            skipped.append(str(error))
            continue
        runs += more
        matrices[name.parent] += [(name.as_posix(), matrix) for matrix in found]
        inventories[name.parent] = inventories[name.parent].merged(read_inventory(text))
    nodes = [node for place in inventories for node in _nodes(place, matrices[place], inventories[place])]
    if not nodes and not runs:
        why = skipped[0] if skipped else _REMEDY
        raise InputError(f"{folder} holds no topology matrix, GPU list or nccl-tests log. {why}")
    return Gathered(nodes=tuple(nodes), runs=tuple(runs), skipped=tuple(skipped))


def _read(text: str, place: str) -> tuple[tuple[Matrix, ...], tuple[NcclRun, ...]]:
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{place} has more than {MAX_LINES:,} lines. Trim it: grep -v 'NCCL INFO'.")
    runs = read_runs(text, place)
    try:
        return read_matrices(text, place), runs
    except InputError as error:
        if not runs:
            raise
        noted = runs[0].model_copy(update={"remarks": (*runs[0].remarks, f"A matrix was skipped. {error}")})
        return (), (noted, *runs[1:])


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {_REMEDY}")
    entries = list(islice(folder.rglob("*"), MAX_ENTRIES + 1))
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"{folder} holds more than {MAX_ENTRIES} files and folders. {_REMEDY}")
    hidden = {path for path in entries if any(part[0] == "." for part in path.relative_to(folder).parts)}
    return sorted(path for path in entries if path.is_file() and path not in hidden)


def _nodes(place: Path, matrices: list[tuple[str, Matrix]], inventory: Inventory) -> list[FoundNode]:
    folder = "/".join(place.parts)
    if not matrices:
        return [FoundNode(source=folder, inventory=inventory)] if inventory != Inventory() else []
    (source, first), *others = matrices
    return [
        FoundNode(source=source if others else folder, matrix=first, inventory=inventory),
        *(FoundNode(source=source, matrix=matrix) for source, matrix in others if matrix != first),
    ]
