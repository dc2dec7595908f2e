"""Sets of batch numbers, as sorted, disjoint, inclusive spans.

A batch is one journal file. Each row keeps its batch number through sealing and compaction, and each segment
lists the batches that it holds. A reader takes every batch from exactly one file, so no crash or race that
leaves a row in two files can show it twice. A writer counts up from a random start, which keeps spans few.
"""

from collections.abc import Iterable

Batches = tuple[tuple[int, int], ...]


def union(sets: Iterable[Batches]) -> Batches:
    spans: list[tuple[int, int]] = []
    for first, last in sorted(span for batches in sets for span in batches):
        if spans and first <= spans[-1][1] + 1:
            spans[-1] = (spans[-1][0], max(spans[-1][1], last))
        else:
            spans.append((first, last))
    return tuple(spans)


def without(batches: Batches, taken: Batches) -> Batches:
    spans = []
    for first, last in batches:
        for taken_first, taken_last in taken:
            if taken_first <= last and taken_last >= first:
                if taken_first > first:
                    spans.append((first, taken_first - 1))
                first = taken_last + 1
        if first <= last:
            spans.append((first, last))
    return tuple(spans)


def count(batches: Batches) -> int:
    return sum(last - first + 1 for first, last in batches)


def sql_condition(batches: Batches) -> str:
    return " OR ".join(f"batch BETWEEN {first} AND {last}" for first, last in batches) or "false"
