"""CPU time and memory of `breakeven verdict`, beside a plain join of the raw rows and an earlier release.

Run: python -m benchmarks.decision_scale [--tasks 1000000 10000000] [--paired 0.1] [--release PROGRAM]
Exits 1 if a target is missed.
"""

import argparse
import asyncio
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.scale.commands import BREAKEVEN, run
from benchmarks.synthetic_ledger import DAYS, START_S, write_ledger
from router.server.rollup_upkeep import refresh_in_child
from router.settings.load import load_settings
from tests.support.experiments import paired, served
from tests.support.ledgers import write_rows

REPEATS = 3
NEW_TASKS = 2000
"""What the router writes before upkeep runs, and again after it."""
# The least that the Decision needs: one candidate's sums by cluster, with no tags, demand or latencies.
PLAIN_JOINS = """
SELECT count(*), sum(a), sum(s), sum(a * s) FROM (
    SELECT count_if(accepted AND endpoint = 'api') AS a, count_if(accepted AND endpoint = 'trial') AS s,
        sum(input_tokens + 4 * output_tokens)
    FROM tasks JOIN attempts USING (task_id) GROUP BY cluster_id)
"""

Ratio = tuple[str, float, float]
"""What is compared, its ratio, and the most that it should be."""


def large_ledger(folder: Path, tasks: int, paired_share: float) -> Iterator[Ratio]:
    settings = load_settings(write_ledger(folder, tasks, paired_share))
    cold, join = run("verdict", folder=folder), run("sql", PLAIN_JOINS, folder=folder)
    end_s = START_S + DAYS * 86_400
    for batch in range(2):
        moments = (end_s + batch + number / NEW_TASKS for number in range(NEW_TASKS))
        kinds = (served if number % 10 else paired for number in range(NEW_TASKS))
        new = (kind(f"{int(at * 1000):012x}{at}", at=at) for kind, at in zip(kinds, moments, strict=True))
        write_rows(settings, [row for rows in new for row in rows], sealed=True)
        if not batch:
            shutil.rmtree(folder / "ledger" / "cache" / "rollup")
            asyncio.run(refresh_in_child(settings))
    first = run("verdict", folder=folder)
    repeated = min(run("verdict", folder=folder) for _ in range(REPEATS))
    runs = {"cold": cold, "a plain join": join, "first after writing": first, "repeated": repeated}
    for name, used in runs.items():
        print(f"{tasks:,} tasks, {name}: {used.cpu_s:.1f} s of CPU, {used.peak_mib:.0f} MiB")
    yield "cold over a plain join", cold.cpu_s / join.cpu_s, 2
    yield "first after writing over repeated", first.cpu_s / repeated.cpu_s, 1.5


def demo_ledger(folder: Path, release: Path) -> Iterator[Ratio]:
    """Each program reads the ledger of its own demo. They take turns, and each one's least time counts."""
    programs = {"today": BREAKEVEN, "release": release.absolute()}
    for name, program in programs.items():
        run("demo", "--no-dashboard", "--dir", name, folder=folder, program=program)
    rounds = [
        [run("verdict", folder=folder / name, program=program).cpu_s for name, program in programs.items()]
        for _ in range(2 * REPEATS)
    ]
    today_s, release_s = map(min, zip(*rounds, strict=True))
    print(f"The demo's ledger: {today_s:.2f} s of CPU, and {release_s:.2f} s at the release")
    yield "today over the release", today_s / release_s, 0.5


def report(ratios: Iterator[Ratio]) -> bool:
    all_met = True
    for name, ratio, most in ratios:
        print(f"  {name}: {ratio:.2f} (at most {most}: {'met' if ratio <= most else 'MISSED'})", flush=True)
        all_met &= ratio <= most
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--paired", type=float, default=0.1)
    parser.add_argument("--release", type=Path, help="the `breakeven` program of the release to compare with")
    options, all_met = parser.parse_args(), True
    for tasks in options.tasks:
        with tempfile.TemporaryDirectory() as folder:
            all_met &= report(large_ledger(Path(folder), tasks, options.paired))
    if options.release:
        with tempfile.TemporaryDirectory() as folder:
            all_met &= report(demo_ledger(Path(folder), options.release))
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
