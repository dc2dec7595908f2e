"""Do the intervals hold when people look at every turn?

Run: python -m benchmarks.interval_coverage [RUNS]
"""

import sys

from tests.support.simulations import judge_coverage, watch

# A live bill is counted, so the spread of its costs does not matter.
CASES = [("live", "heavy", 2.5), ("replay", "light", 2.5), ("replay", "heavy", 1), ("replay", "heavy", 2.5)]


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    print(f"{runs:,} runs, with a look every 200 samples from 200 to 5,000")
    print("| Sample | Conversations | Sigma of cost | Ratio held | Difference held | Half width at 5,000 |")
    print("|---|---|--:|--:|--:|--:|")
    for draw, sizes, sigma in CASES:
        ratio, difference, width = watch(runs, draw, sizes=sizes, sigma=sigma)
        print(
            f"| {draw} | {sizes} | {sigma} | {ratio:.1%} | {difference:.1%} | {width * 100:.1f} points |",
            flush=True,
        )
    print("\nA biased judge, 3,000 pairs and 300 labels: the share of runs whose interval holds the truth")
    for name, share in judge_coverage(runs).items():
        print(f"{name}: {share:.1%}")


if __name__ == "__main__":
    main()
