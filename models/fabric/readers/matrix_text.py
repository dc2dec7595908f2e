"""Read `nvidia-smi topo -m`, wherever it stands in a file.

Spacing and the affinity columns do not survive pasting, so neither is used: a row is a GPU's name followed
by path labels, and the header only names the NICs.
"""

import re
from dataclasses import dataclass, field

from models.errors import InputError
from models.fabric.readers.matrix import Matrix, distance
from models.fabric.readers.pasted import LONGEST_LINE, pasted_lines

MAX_GPUS = 32
_PATH = r"(?:X|NV\d{1,3}|PIX|PXB|PHB|NODE|SYS|SOC|C2C)"
_ROW = re.compile(rf"(?<![A-Z0-9])GPU ?(\d{{1,3}})((?: {_PATH}(?![A-Z]))+)", re.IGNORECASE)
_GLUED = re.compile(r"(PIX|PXB|PHB|NODE|SYS|(?:NV|NIC|GPU)\d{1,3})(?=PIX|PXB|PHB|NODE|SYS|NV|NIC|[CG]PU|X\b)")
_ROW_START = re.compile(rf"(?<![A-Z0-9])(?=(?:GPU|NIC|mlx\d_)\d{{1,3}} {_PATH}\b)")
_WRAPPED = re.compile(rf"(?:{_PATH}(?: |$))+(?!=)")
_HEADER = re.compile(r"(?<![A-Z0-9])((?:GPU ?\d{1,3}(?: |$))+)(.*)", re.IGNORECASE)
_AFTER_NICS = re.compile(r"\b(?:CPU|NUMA|GPU NUMA)(?![\w])|CPU_?Affinity", re.IGNORECASE)
_NIC = re.compile(r"(?:NIC|mlx|hfi|bnxt|irdma|ib|rdma|roce|efa|ionic|erdma|cxi)\w*", re.IGNORECASE)
_NIC_LEGEND = re.compile(r"\b(NIC\d+): ([\w.-]+)")
_REMEDY = "Save all of it with `nvidia-smi topo -m > topo.txt`."


@dataclass
class _Block:
    line: int
    header_gpus: list[int] = field(default_factory=list)
    header_nics: list[str] = field(default_factory=list)
    rows: dict[int, list[str]] = field(default_factory=dict)
    row_lines: dict[int, int] = field(default_factory=dict)
    after: list[str] = field(default_factory=list)


def read_matrices(text: str, place: str) -> tuple[Matrix, ...]:
    """Every matrix in the text, in order. A damaged one is an error only if no other is whole."""
    matrices, errors = [], []
    for block in _blocks(pasted_lines(text)):
        try:
            matrices.append(_matrix(block, place))
        except InputError as error:
            errors.append(error)
    if errors and not matrices:
        raise errors[0]
    skipped = tuple(f"Another matrix was skipped. {error}" for error in errors[:3])
    return tuple(each.model_copy(update={"remarks": each.remarks + skipped}) for each in matrices)


def _unwrapped(lines: list[str]) -> list[tuple[int, str]]:
    """Put each row on one line. Copying from a terminal drops the tab at its edge, or breaks the line
    there."""
    rows: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        line = _GLUED.sub(r"\1 ", line)
        if rows and len(rows[-1][1]) < LONGEST_LINE and _WRAPPED.match(line):
            rows[-1] = rows[-1][0], f"{rows[-1][1]} {line}"
        else:
            rows += [(number, part.strip()) for part in _ROW_START.split(line) if part]
    return rows


def _blocks(lines: list[str]) -> list[_Block]:
    blocks = [_Block(1)]
    for number, line in _unwrapped(lines):
        block = blocks[-1]
        if row := _ROW.search(line):
            gpu = int(row[1])
            if gpu in block.rows:
                blocks.append(block := _Block(number))
            block.rows[gpu] = row[2].upper().replace("SOC", "SYS").replace("C2C", "PHB").split()
            block.row_lines[gpu] = number
        elif header := _header(line, number):
            blocks.append(header)
        elif block.rows and len(block.after) < 200:
            block.after.append(line)
    # `topo -p2p` prints the same frame around OK and NS, which leaves only the first GPU's X.
    return [block for block in blocks if block.rows and not _is_other_table(block)]


def _header(line: str, number: int) -> _Block | None:
    if not (found := _HEADER.search(line)):
        return None
    gpus = [int(digits) for digits in re.findall(r"\d+", found[1])]
    nics, *affinity = _AFTER_NICS.split(found[2], maxsplit=1)
    if len(gpus) == 1 and not (affinity or _NIC.match(nics)):
        return None
    return _Block(number, gpus, nics.split())


def _is_other_table(block: _Block) -> bool:
    if list(block.rows.values()) != [["X"]]:
        return not any("X" in cells for cells in block.rows.values())
    return len(block.header_gpus) != 1


def _matrix(block: _Block, place: str) -> Matrix:
    gpus = block.header_gpus if set(block.header_gpus) >= set(block.rows) else list(block.rows)
    if len(gpus) > MAX_GPUS:
        raise InputError(f"{place}, line {block.line}: a matrix can have at most {MAX_GPUS} GPUs.")
    _check_square(block, gpus, place)
    cells = {gpu: dict(zip(gpus, block.rows[gpu], strict=False)) for gpu in gpus}
    # The two directions always agree on real hardware, so a difference is an edit: believe the worse.
    paths = {a: {b: max(cells[a][b], cells[b][a], key=distance) for b in gpus} for a in gpus}
    remarks = [] if paths == cells else ["Some pairs differ by direction; the slower path was taken."]
    columns = _device_names(block, len(gpus), place)
    # `topo -m -nvme` puts disks after the NICs.
    nics = tuple(name for name in columns if not name.lower().startswith("nvme"))
    disks = len(columns) - len(nics)
    nic_cells = {gpu: tuple(block.rows[gpu][len(gpus) : -disks or None]) for gpu in gpus}
    nic_paths = {gpu: row if len(row) == len(nics) else () for gpu, row in nic_cells.items()}
    if nic_paths != nic_cells:
        remarks.append("Some rows do not have one cell per NIC, so those GPUs' affinity is unknown.")
    legend = " ".join(block.after)
    return Matrix(
        gpus=tuple(gpus),
        nics=nics,
        paths=paths,
        nic_paths=nic_paths,
        hides_nvlink="PIX = " in legend and "NIC Legend" in legend and "NV#" not in legend,
        remarks=tuple(remarks),
    )


def _check_square(block: _Block, gpus: list[int], place: str) -> None:
    for column, gpu in enumerate(gpus):
        if gpu not in block.rows:
            raise InputError(f"{place}, line {block.line}: the matrix has no row for GPU{gpu}. {_REMEDY}")
        cells = block.rows[gpu][: len(gpus)]
        where = f"{place}, line {block.row_lines[gpu]}: the row of GPU{gpu}"
        if len(cells) < len(gpus):
            raise InputError(f"{where} has {len(cells)} readable cells for {len(gpus)} GPUs. {_REMEDY}")
        if cells[column] != "X" or cells.count("X") > 1:
            raise InputError(f"{where} should have its only X in column {column + 1}. {_REMEDY}")


def _device_names(block: _Block, gpu_count: int, place: str) -> tuple[str, ...]:
    columns = max(len(cells) for cells in block.rows.values()) - gpu_count
    names = block.header_nics
    if len(names) < columns:
        # With no header, only the NICs' own rows show that these columns are not those of more GPUs.
        rows = (re.search(rf"(?<!\S)(\S+)(?: {_PATH}){{{gpu_count + 1},}}", line) for line in block.after)
        names = [row[1] for row in rows if row]
    if len(names) < columns and block.header_gpus == list(block.rows):
        names = [f"NIC{number}" for number in range(columns)]
    if len(names) < columns:
        raise InputError(f"{place}, line {block.line}: the matrix has unnamed columns. {_REMEDY}")
    names = names[:columns] + [name for name in names[columns:] if _NIC.fullmatch(name)]
    devices = dict(_NIC_LEGEND.findall(" ".join(block.after)))
    if len(devices) > len(names):
        # The header and the rows were cut at the terminal's edge.
        names = list(devices)
    return tuple(devices.get(name, name) for name in names)
