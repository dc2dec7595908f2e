"""`overflow` against one replica alone, on an Azure trace, and its cost against the Decision's prediction.

Run: python -m benchmarks.overflow code    (or conv; in real time, so 10 minutes)
Exits 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.support.servers.traces import play_trace, read_trace

CASES = {
    "code": {"tp": 4, "slo": {"ttft_ms": 2000, "tpot_ms": 100, "attainment": 0.99}},
    "conv": {"tp": 2, "slo": {"ttft_ms": 2000, "tpot_ms": 60, "attainment": 0.99}},
}
MOST_COST_ERROR = 0.15


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", choices=CASES)
    parser.add_argument("--minutes", type=float, default=10, help="from the start of the trace")
    parser.add_argument("--keep", type=Path, help="an empty folder for the config and the ledger")
    options = parser.parse_args()
    case, arrivals = CASES[options.trace], read_trace(options.trace, seconds=options.minutes * 60)
    with tempfile.TemporaryDirectory() as folder:
        served, decision = play_trace(options.keep or Path(folder), arrivals, **case)
    for name, each in served.items():
        print(f"{name}: {each.in_time:.2%} of {each.tasks:,} requests within the SLO; {each.reasons}")
    real = decision.realised
    error = real.cost_usd / real.predicted_cost_usd - 1
    print(f"self-hosted: {real.self_hosted_share:.1%}, predicted {real.predicted_self_hosted_share:.1%}")
    print(f"API bill: ${real.api_usd:.2f}, predicted ${real.predicted_cost_usd - real.fixed_usd:.2f}")
    print(f"with the fleet: ${real.cost_usd:.2f}, predicted ${real.predicted_cost_usd:.2f} ({error:+.1%})")
    print(f"API only: ${real.api_only_usd:.2f}")
    held = served["alone"].in_time < case["slo"]["attainment"] <= served["overflow"].in_time
    return 0 if held and abs(error) <= MOST_COST_ERROR else 1


if __name__ == "__main__":
    sys.exit(main())
