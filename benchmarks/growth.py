"""Each command that reads a file or a ledger, at a usual size and at ten times that size.

Run: python -m benchmarks.growth [WORD]    (only the cases that hold WORD; all take about ten minutes)
Exits 1 if time grows faster than the input, or if memory passes what a command may take.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.relay.targets import mock_endpoint
from benchmarks.scale import inputs
from benchmarks.scale.commands import Used, run
from benchmarks.synthetic_ledger import MODEL

FACTOR = 10
MOST_CPU_GROWTH = 1.2 * FACTOR
MOST_MIB = 1024


class Input(NamedTuple):
    write: Callable[[Path, int], None]
    usual_size: int
    unit: str
    commands: tuple[str, ...]
    """They run in this order, in one folder."""


INPUTS = (
    Input(inputs.chat_requests, 10_000, "requests of 2 kB", ("workload input", "replay input --dry-run")),
    Input(inputs.chat_requests, 500, "requests of 2 kB", ("replay input --yes --no-stream --budget 1000",)),
    Input(inputs.conversations, 200, "turns to a conversation, in the same bytes", ("workload input",)),
    Input(
        inputs.timed_log,
        50_000,
        "rows of a log",
        ("workload input", f"plan --workload input --api-model gpt-4.1 --model {MODEL}"),
    ),
    Input(inputs.usage_export, 20_000, "rows of a usage export", ("bill input",)),
    Input(inputs.serving_cases, 100, "cases", ("predict input",)),
    Input(
        inputs.figures,
        100_000,
        "tasks",
        (
            "verdict",
            "verdict --changes 1w",
            "report -o report.html",
            "bill",
            "workload ledger",
            "ledger export -o export.duckdb",
            "ledger export -o export --format csv",
            "ledger compact",
        ),
    ),
    Input(inputs.figures_with_own_tags, 100_000, "tasks, each with its own tag", ("verdict",)),
    Input(inputs.experiments, 4, "experiments", ("verdict",)),
    Input(inputs.restarts, 400, "restarts of the router", ("verdict",)),
    Input(
        inputs.stored_pairs,
        3750,
        "pairs with prompts of 16 kB",
        (
            "ledger export -o export.duckdb",
            "ledger export -o export --format parquet",
            "workload ledger",
            "label --export labels.csv",
            "grade",
            "report -o report.html",
            "ledger compact",
            "ledger prune --text-days 0",
        ),
    ),
)


def measure(source: Input, size: int, commands: list[str]) -> list[Used]:
    with tempfile.TemporaryDirectory() as name, mock_endpoint(Path(name)) as mock:
        inputs.write_config(Path(name), mock.base_url)
        source.write(Path(name), size)
        return [run(*command.split(), folder=Path(name)) for command in commands]


def main() -> int:
    word, all_met = " ".join(sys.argv[1:]), True
    print(f"| Command | Usual size | CPU s | At {FACTOR} times | Peak MiB | At {FACTOR} times |")
    for source in INPUTS:
        commands = [each for each in source.commands if word in f"{each} {source.unit}"]
        sizes = (source.usual_size, FACTOR * source.usual_size) if commands else ()
        for command, usual, large in zip(
            commands, *(measure(source, size, commands) for size in sizes), strict=True
        ):
            met = large.cpu_s <= MOST_CPU_GROWTH * usual.cpu_s and large.peak_mib <= MOST_MIB
            all_met &= met
            print(
                f"| `{command}` | {source.usual_size:,} {source.unit} |",
                f"{usual.cpu_s:.1f} | {large.cpu_s:.1f} | {usual.peak_mib:.0f} | {large.peak_mib:.0f} |",
                "" if met else "MISSED",
                flush=True,
            )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
