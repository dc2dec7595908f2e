"""How often the verdict is "justified" in generated worlds whose truth is known.

Run: python -m benchmarks.worlds [--results FILE]. It fails if over 1% of the worlds in which owning loses are
justified at any look, or if under 90% of those in which it halves the cost come to be. Each world is written
to a real ledger and judged by the function behind `breakeven verdict`.
"""

import argparse
import json
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.worlds.play import Played, play

MOST_FALSE_SHARE, LEAST_REACHED_SHARE = 0.01, 0.9


def summary(worlds: list[Played]) -> dict:
    def justified(world: Played) -> bool:
        return "justified" in world["verdicts"]

    def tally(some: list[Played]) -> dict:
        return {
            "worlds": len(some),
            "looks": sum(len(each["verdicts"]) for each in some),
            "last_verdict": Counter(each["verdicts"][-1] for each in some),
            "estimates_said_buy": sum(each["tempting"] for each in some),
        }

    winning, losing = (
        [each for each in worlds if (each["outcome"] == "wins") == wins] for wins in (True, False)
    )
    return {
        "losing": tally(losing),
        "losing_narrowly": tally([each for each in losing if each["narrow"]]),
        "losing_portfolios": tally([each for each in losing if each["workloads"] > 1]),
        "losing_on": Counter(each["outcome"] for each in losing),
        "winning": tally(winning),
        "winning_portfolios": tally([each for each in winning if each["workloads"] > 1]),
        "seeds_falsely_justified": [each["seed"] for each in losing if justified(each)],
        "seeds_never_justified": [each["seed"] for each in winning if not justified(each)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--losing", type=int, default=1000)
    parser.add_argument("--winning", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--results", type=Path, help="a file of one line a world, from which a run resumes")
    options = parser.parse_args()
    lines = options.results.read_text().splitlines() if options.results and options.results.exists() else []
    done = {(each["outcome"] == "wins", each["seed"]): each for each in map(json.loads, lines)}
    # The two sorts of world take turns, so that a run that is cut short has its share of both.
    turns = sorted(
        (number / count, wins, options.first_seed + number)
        for wins, count in ((False, options.losing), (True, options.winning))
        for number in range(count)
    )
    for _, wins, seed in turns:
        if (wins, seed) not in done:
            done[wins, seed] = play(seed, wins=wins)
            if options.results:
                with options.results.open("a") as file:
                    print(json.dumps(done[wins, seed]), file=file)
    figures = summary([done[wins, seed] for _, wins, seed in turns])
    print(json.dumps(figures | {"cpu_s": round(time.process_time())}, indent=2))
    sys.exit(
        len(figures["seeds_falsely_justified"]) > MOST_FALSE_SHARE * options.losing
        or options.winning - len(figures["seeds_never_justified"]) < LEAST_REACHED_SHARE * options.winning
    )


if __name__ == "__main__":
    main()
