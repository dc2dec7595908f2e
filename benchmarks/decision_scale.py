"""Time and memory of `breakeven verdict` on large ledgers, against plain joins over the raw rows.

python -m benchmarks.decision_scale [--tasks 1000000 10000000] [--paired 0.1] [--own-tags]
"""

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.synthetic_ledger import write_ledger
from router.server.rollup_upkeep import refresh_in_child
from router.settings.load import load_settings

BREAKEVEN = str(Path(sys.executable).with_name("breakeven"))
REPEATS = 3
# The least that the Decision needs: one candidate's sums by cluster, with no tags, demand or latencies.
PLAIN_JOINS = """
SELECT count(*), sum(a), sum(s), sum(a * s) FROM (
    SELECT count_if(accepted AND endpoint = 'api') AS a, count_if(accepted AND endpoint = 'trial') AS s,
        sum(input_tokens + 4 * output_tokens)
    FROM tasks JOIN attempts USING (task_id) GROUP BY cluster_id)
"""
IN_PROCESS = """
import sys, time, pathlib
from router.evidence.decide import decide_experiment
from router.settings.load import load_settings
settings, started = load_settings(pathlib.Path(sys.argv[1])), time.perf_counter()
decide_experiment(settings)
print(time.perf_counter() - started)
"""


def measure(*arguments: str) -> tuple[float, float]:
    """Seconds from start to exit, and peak MiB."""
    started = time.perf_counter()
    with subprocess.Popen([BREAKEVEN, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"breakeven {arguments[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--paired", type=float, default=0.1)
    parser.add_argument("--own-tags", action="store_true", help="give every task a tag of its own")
    options = parser.parse_args()
    print(
        "| Tasks | Paired | Cold | Rollup current | Without start-up | Against plain joins | Peak memory "
        "| Cold, against plain joins | First after upkeep, against a repeat |"
    )
    for tasks in options.tasks:
        with tempfile.TemporaryDirectory() as folder:
            config = str(write_ledger(Path(folder), tasks, options.paired, own_tags=options.own_tags))
            cold_s, cold_mib = measure("verdict", "--config", config)
            shutil.rmtree(Path(folder) / "ledger" / "cache" / "rollup")
            asyncio.run(refresh_in_child(load_settings(Path(config))))
            first_s, _ = measure("verdict", "--config", config)
            warm_s, warm_mib = min(measure("verdict", "--config", config) for _ in range(REPEATS))
            inside = [sys.executable, "-P", "-c", IN_PROCESS, config]
            decision_s = min(float(subprocess.check_output(inside)) for _ in range(REPEATS))
            peer_s, _ = measure("sql", PLAIN_JOINS, "--config", config)
        print(
            f"| {tasks:,} | {options.paired:.0%} | {cold_s:.1f} s | {warm_s:.1f} s | {decision_s:.1f} s "
            f"| {warm_s / peer_s:.2f}× | {max(cold_mib, warm_mib):.0f} MiB "
            f"| {cold_s / peer_s:.1f}× | {first_s / warm_s:.2f}× |",
            flush=True,
        )


if __name__ == "__main__":
    main()
