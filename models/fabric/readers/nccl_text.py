"""Read nccl-tests and rccl-tests logs. Every pattern is searched for, so no launcher's prefix matters."""

import re
from dataclasses import dataclass, field
from typing import Any

from models.errors import InputError
from models.fabric.readers.nccl_run import COLLECTIVES, ONE_RANK, NcclRun, Point
from models.fabric.readers.nccl_shape import Rank, Shape, shape_of
from models.fabric.readers.nccl_table import ROW_HEAD, NcclRow, infer_ranks, possible_collectives, read_row
from models.fabric.readers.pasted import pasted_lines

MAX_RUNS = 1000
_NAMED = re.compile(r"Collective test (starting|concluded): (?:\S*/)?(\w+?)_perf")
_COMMAND = re.compile(r"(?<![a-z_])([a-z_]{4,20})_perf")
_SETTINGS = re.compile(r"nThreads?:? \d+ nGpus")
_COLUMNS = re.compile(r"\b(?:size count|(bytes N)) type\b( redop)?")
_RANK = re.compile(
    r"\bRank (\d{1,6})(?: Group (\d{1,6}))?(?: Pid \d+)?(?: on (\S+)| uses)"
    r" device (\d{1,3}) \[([^\]]*)\] ?(.*)"
)
_DEBUG = re.compile(r"(?<![A-Za-z_])[A-Za-z][\w.-]{0,80}:\d+:\d+ \[\d+\] .*|[NR]CCL version.*")
_VERSION = re.compile(r"[NR]CCL version ?:? (\d[\w.+-]*)|nccl-library=(\d{1,2}?)(\d\d)(\d\d)\b")
_TRANSPORT = re.compile(r"NCCL INFO Using network (.{1,40})")
# Inside a rack (MNNVL 1) NCCL counts NVLink domains as nodes.
_COMMUNICATOR = re.compile(r"NCCL INFO comm .* nRanks ([1-9]\d{0,5}) nNodes ([1-9]\d{0,5}) (?!.*MNNVL 1)")
_FAILURE = re.compile(
    r"Test (?:NCCL|CUDA|HIP) failure.*|Test (?:failure|timeout).*|Out of bounds values ?: \d+ FAILED"
    r"|Segmentation fault.*|exited on signal.*|Avg bus bandwidth.*FAILED"
)
_ROW_TAIL = re.compile(r"(?:^|(?<=[ :]))(?:(?:\d[\d.e+-]{0,15}|N/A) ){3,7}(?:\d[\d.e+-]{0,15}|N/A)$")


@dataclass
class _Draft:
    line: int
    command: str | None = None
    named: str | None = None
    stage: int = 0
    """How far the log has come: 1 name, 2 settings, 3 ranks, 4 column heads, 5 rows, 6 summary."""
    ranks: dict[int, Rank] = field(default_factory=dict)
    copies: int = 1
    """Programs that print into the log at once, each with a rank 0 of its own."""
    summaries: int = 0
    communicator: Shape | None = None
    rows: list[NcclRow] = field(default_factory=list)
    redop_column: bool | None = None
    in_milliseconds: bool = False
    version: str | None = None
    transport: str | None = None
    failure: str | None = None
    unread_lines: list[int] = field(default_factory=list)


def _without_inner_prefixes(line: str) -> str:
    """A row is printed in three writes, and some launchers put their prefix before each write."""
    head = ROW_HEAD.search(line)
    prefix = line[: head.start()].strip() if head else ""
    if not head or not prefix or re.fullmatch(r"[\d. -]+", prefix):
        return line
    return f"{prefix} {' '.join(line[head.start() :].replace(prefix, ' ').split())}"


class _Reader:
    def __init__(self) -> None:
        self.drafts = [_Draft(1)]
        self.number = 0
        self.command: str | None = None
        self.version: str | None = None
        self.communicator: Shape | None = None
        self.broken_row = ""

    def reach(self, stage: int, *, repeats: bool = False) -> _Draft:
        """The run to which a line of this stage belongs. A step back in the order starts a new one."""
        draft = self.drafts[-1]
        if draft.copies > max(1, draft.summaries) and (stage > 2 or not draft.rows):
            return draft
        if not draft.stage or draft.stage > stage or (draft.stage == stage and not repeats):
            self.drafts.append(draft := _Draft(self.number, self.command, version=self.version))
            self.command, self.version, self.broken_row = None, None, ""
        draft.stage = stage
        return draft

    def read(self, line: str) -> None:
        self.number += 1
        self._read_aside(line)
        # A debug line can land in the middle of a row, whose figures then follow on a line of their own.
        if debug := _DEBUG.search(line):
            line = line[: debug.start()].rstrip()
        if not self._read_head(line):
            self._read_table(_without_inner_prefixes(line))

    def _read_aside(self, line: str) -> None:
        draft = self.drafts[-1]
        if version := _VERSION.search(line):
            if version[1] and draft.stage:
                draft.version = version[1]
            else:
                self.version = version[1] or ".".join(str(int(part)) for part in version.groups()[1:])
        if transport := _TRANSPORT.search(line):
            draft.transport = transport[1]
        if counted := _COMMUNICATOR.search(line):
            self.communicator = Shape(int(counted[1]), int(counted[2]), "INFO lines")
        if not draft.failure and draft.stage < 6 and (failure := _FAILURE.search(line)):
            draft.failure = failure[0][:200]

    def _read_head(self, line: str) -> bool:
        if named := _NAMED.search(line):
            (self.reach(1) if named[1] == "starting" else self.drafts[-1]).named = named[2]
        elif _SETTINGS.search(line):
            self.reach(2)
        elif rank := _RANK.search(line):
            self._list(int(rank[1]), Rank(int(rank[2] or 0), rank[3] or "", int(rank[4]), rank[5], rank[6]))
        elif columns := _COLUMNS.search(line):
            draft = self.reach(4)
            draft.in_milliseconds, draft.redop_column = bool(columns[1]), bool(columns[2])
        elif "Avg bus bandwidth" in line:
            self.drafts[-1].stage = 6 if self.drafts[-1].stage else 0
            self.drafts[-1].summaries += 1
        elif command := _COMMAND.search(line):
            self.command = command[1]
            return False
        else:
            return False
        return True

    def _list(self, number: int, rank: Rank) -> None:
        draft = self.reach(3, repeats=True)
        if number == 0 and 0 in draft.ranks:
            draft.copies += 1
            # This copy's opening lines looked like a run that had stopped.
            while (earlier := self.drafts[-2]).stage in (1, 2) and not earlier.failure:
                del self.drafts[-2]
        draft.ranks.setdefault(number, rank)

    def _read_table(self, line: str) -> None:
        row = read_row(line)
        if not row and (head := ROW_HEAD.search(line)):
            self.broken_row = head[0]
            self.drafts[-1].unread_lines.append(self.number)
        elif not row and self.broken_row:
            tail = _ROW_TAIL.search(line)
            if tail and (row := read_row(f"{self.broken_row} {tail[0]}")):
                self.drafts[-1].unread_lines.pop()
        if row:
            draft = self.reach(5, repeats=True)
            draft.rows.append(row)
            draft.communicator = draft.communicator or self.communicator
            self.broken_row, self.communicator = "", None


def read_runs(text: str, place: str) -> tuple[NcclRun, ...]:
    """Every run in the text, aborted ones included. `place` is the file's name."""
    reader = _Reader()
    for line in pasted_lines(text):
        reader.read(line)
        if len(reader.drafts) > MAX_RUNS + 1:
            raise InputError(f"{place} holds more than {MAX_RUNS} tests. Split it, or keep the latest.")
    return tuple(_run(draft, place) for draft in reader.drafts if draft.stage)


def _run(draft: _Draft, place: str) -> NcclRun:
    name = place.rpartition("/")[2]
    ranks, nodes, nodes_from = shape_of(draft.ranks, infer_ranks(draft.rows), draft.communicator, name)
    scale = 1000 if draft.in_milliseconds else 1
    wrong = "it computed wrong values" if any(row.has_wrong_values for row in draft.rows) else None
    return NcclRun(
        source=f"{place}:{draft.line}",
        **_identify(draft, ranks, name),
        ranks=ranks,
        nodes=nodes,
        nodes_from=nodes_from,
        gpu_names=tuple(sorted({rank.gpu_name for rank in draft.ranks.values() if rank.gpu_name})),
        library_version=draft.version,
        transport=draft.transport,
        points=tuple(
            Point(size_bytes=row.size_bytes, time_us=row.time * scale, busbw_gbyte_s=row.busbw)
            for row in draft.rows
        ),
        failure=draft.failure or wrong or (None if draft.rows else "it stopped before its first result"),
        invalid=_why_invalid(draft, ranks),
        remarks=tuple(_remarks(draft)),
    )


def _identify(draft: _Draft, ranks: int | None, file_name: str) -> dict[str, Any]:
    if draft.named:
        return {"collective": _canonical(draft.named), "collective_from": "log"}
    possible = possible_collectives(draft.rows, ranks, redop_column=draft.redop_column)
    if len(possible) == 1:
        return {"collective": possible[0], "collective_from": "columns"}
    for hint, origin in ((draft.command or "", "command"), (file_name, "file name")):
        letters = re.sub("[^a-z]", "", hint.lower())
        named = [name for name in possible or COLLECTIVES if name.replace("_", "") in letters]
        if named:
            return {"collective": max(named, key=len), "collective_from": origin}
    return {"collective": None, "collective_from": None, "could_be": possible}


def _canonical(name: str) -> str:
    return next((known for known in COLLECTIVES if known.replace("_", "") == name.replace("_", "")), name)


def _why_invalid(draft: _Draft, ranks: int | None) -> str | None:
    if draft.copies > 1:
        return f"{draft.copies} copies ran apart, each with its own rank 0, as when built without MPI=1"
    if ranks == 1:
        return ONE_RANK
    # A short address such as [0x01] repeats across PCI domains, so only a full one names a GPU.
    placed = [(rank.host, rank.address) for rank in draft.ranks.values() if rank.address.count(":") >= 2]
    if len(set(placed)) < len(placed):
        return "two of its ranks share one GPU"
    return None


def _remarks(draft: _Draft) -> list[str]:
    remarks = []
    if draft.unread_lines:
        shown = ", ".join(map(str, draft.unread_lines[:5]))
        remarks.append(f"Rows that are cut short or damaged were left out, at line {shown}.")
    if draft.stage == 5 and not draft.failure:
        remarks.append("The log ends before its summary: the run or the paste may have been cut short.")
    if len({rank.group for rank in draft.ranks.values()}) > 1:
        remarks.append("The ranks were split into groups that ran at once; this is the first group's shape.")
    return remarks
