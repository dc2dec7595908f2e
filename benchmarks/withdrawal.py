"""How many pairs `cheapest` needs to withdraw a candidate, and how often it withdraws a good one. Simulated.

Run: python -m benchmarks.withdrawal
"""

from statistics import median

from models.statistics.standing import falls
from tests.support.pairs import drawn

MARGIN, ALPHA, RUNS, GOOD_PAIRS = 0.02, 0.05, 100, 5000


def main() -> None:
    for accuracy in (0.5, 0.7, 0.8, 0.85, 0.9):
        samples = (drawn((GOOD_PAIRS, 0.9), (20_000, accuracy), seed=seed) for seed in range(RUNS))
        ends = [fall[1] for pairs in samples if (fall := next(falls(pairs, MARGIN, ALPHA), None))]
        after = f", after a median of {median(ends) - GOOD_PAIRS:,.0f} pairs" if ends else ""
        print(f"from 90% to {accuracy:.0%}: withdrawn in {len(ends)} of {RUNS} runs{after}")


if __name__ == "__main__":
    main()
