"""The rows of an nccl-tests table, and what they give away when the log's head is missing.

Bus bandwidth is algorithm bandwidth times 2(n-1)/n for all-reduce, (n-1)/n for the collectives that split
the buffer between n ranks, and 1 for the rest.
"""

import math
import re
from dataclasses import dataclass

_TYPE = r"(?:u?int(?:8|32|64)?|char|half|(?:b?float|bf|fp?)(?:8|16|32|64)?(?:_?e\dm\d)?|double)"
_NUMBER = r"\d{1,12}(?:\.\d{1,6})?(?:e[+-]\d\d)?"
_DECIMAL = r"\d{1,12}\.\d{1,6}"
_HEAD = (
    rf"(?<![\d.])(?P<size>\d{{1,15}}) (?P<count>\d{{1,15}}) (?P<type>{_TYPE})"
    r"(?: (?P<op>sum|prod|m(?:ax|in|ulsum)|avg|none))?"
)
ROW_HEAD = re.compile(rf"{_HEAD}(?: -?\d{{1,6}})?(?: [\d.e+N/A-]{{1,16}}){{0,4}}")
_LAYOUTS = [
    re.compile(
        rf"{_HEAD}(?: (?P<root>-?\d{{1,6}})){optional} (?P<time>{_NUMBER}) (?P<algbw>{rate}) "
        rf"(?P<busbw>{rate}) (?P<rest>(?:N/A|\d(?:\.\d+(?=e\+))?[\de+-]*\*?(?: |$)).*)"
    )
    # Bandwidths have decimals, which tells a time from a root. Only huge ones, in new layouts, have none.
    for optional, rate in (("?", _DECIMAL), ("", _NUMBER))
]
# A count of wrong values, which from a million up has an exponent, or an error that rccl-tests has starred.
_WRONG = re.compile(r"0*[1-9]\d*|[\d.]+e\+(?:0[6-9]|[1-9]\d)|.*\*")
_ROUNDING = 0.0051
_SPLITTING = ("all_gather", "alltoall")


@dataclass(frozen=True)
class NcclRow:
    size_bytes: int
    count: int
    element_bytes: int
    reduces: bool
    root: int | None
    time: float
    algbw: float
    busbw: float
    errors: tuple[str, ...]
    """The #wrong or error cells: out of place, then in place."""

    @property
    def has_wrong_values(self) -> bool:
        return any(map(_WRONG.fullmatch, self.errors))


def read_row(line: str) -> NcclRow | None:
    if not (found := _LAYOUTS[0].search(line) or _LAYOUTS[1].search(line)):
        return None
    rest = found["rest"].split()
    # Timing each iteration adds four columns to each half.
    in_place = 8 if len(rest) >= 13 else 4
    return NcclRow(
        size_bytes=int(found["size"]),
        count=int(found["count"]),
        element_bytes=_element_bytes(found["type"]),
        reduces=found["op"] not in (None, "none"),
        root=None if found["root"] is None else int(found["root"]),
        time=float(found["time"]),
        algbw=float(found["algbw"]),
        busbw=float(found["busbw"]),
        errors=tuple(rest[: in_place + 1 : in_place]),
    )


def _element_bytes(name: str) -> int:
    if bits := re.search("8|16|32|64", name):
        return int(bits[0]) // 8
    return {"char": 1, "half": 2, "double": 8}.get(name, 4)


def _factor_range(rows: list[NcclRow]) -> tuple[float, float]:
    """Bus over algorithm bandwidth, as closely as the printed digits allow."""
    row = max(rows, key=lambda row: row.algbw)
    slack = _ROUNDING if max(row.algbw, row.busbw) < 1000 else 0.51
    if row.algbw <= slack:
        return 0.0, 2.0
    return (row.busbw - slack) / (row.algbw + slack), (row.busbw + slack) / (row.algbw - slack)


def _pieces(rows: list[NcclRow]) -> float:
    """How many times the count column fits in the size: the rank count, where the buffer is split."""
    row = max(rows, key=lambda row: row.size_bytes)
    return row.size_bytes / (row.count * row.element_bytes) if row.count else 1


def infer_ranks(rows: list[NcclRow]) -> int | None:
    """The rank count, if only one fits the table."""
    if not rows:
        return None
    if (pieces := _pieces(rows)) > 1 and pieces == int(pieces):
        return int(pieces)
    low, high = _factor_range(rows)
    if high < 0.4:
        return 1
    if low <= 1 or high >= 2:
        return None
    fewest, most = math.ceil(2 / (2 - low)), math.floor(2 / (2 - high))
    return fewest if fewest == most else None


def possible_collectives(
    rows: list[NcclRow], ranks: int | None, *, redop_column: bool | None
) -> tuple[str, ...]:
    """The collectives that print a table like this one."""
    if not any(row.size_bytes for row in rows):
        return ()
    last = max(rows, key=lambda row: row.size_bytes)
    low, high = _factor_range(rows)
    split = _pieces(rows) > 1 or 0.4 < high < 1
    if last.root is not None and last.root >= 0:
        return ("reduce",) if last.reduces else ("gather", "scatter") if split else ("broadcast",)
    # All-to-all and send-receive have no in-place form, so only their out-of-place results are checked.
    checked = tuple(cell != "N/A" for cell in last.errors)
    if split:
        return ("reduce_scatter",) if last.reduces else _splitting(last, checked, redop_column)
    if not last.reduces or checked == (True, False):
        return ("sendrecv",)
    if low > 1 or high < 1 or checked == (True, True) or last.root is None:
        return ("all_reduce",)
    return ("sendrecv",) if (ranks or 0) > 2 and high < 1.3 else ("all_reduce", "sendrecv")


def _splitting(row: NcclRow, checked: tuple[bool, ...], redop_column: bool | None) -> tuple[str, ...]:
    if checked == (True, False):
        return ("alltoall",)
    if row.root is None and redop_column is not None:
        # In the old layout all-to-all alone heads a redop column that it leaves blank.
        return ("alltoall",) if redop_column else ("all_gather",)
    return ("all_gather",) if checked == (True, True) and row.root is not None else _SPLITTING
