"""Does a sweep's range hold the rate at which a long run of Poisson traffic meets the SLO?

Run: python -m benchmarks.sweep_coverage [SWEEPS]. All of it is simulated, and takes about ten minutes.
"""

import math
import statistics
import sys

from models.serving.capacity.search import capacity
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from tests.support.replicas import LLAMA_8B, QWEN_MOE, replica
from tests.support.virtual_sweep import holds_in_the_long_run, lognormal_mix, virtual_sweep

LONG_RUN_REQUESTS = 50_000
CASES = {
    "8B, one H100": (replica(LLAMA_8B, tp=1), lognormal_mix(1500, 150, 0.8), Slo(ttft_ms=800, tpot_ms=30)),
    "70B, NVSwitch": (replica(tp=8), lognormal_mix(2500, 250, 0.6), Slo(ttft_ms=2000, tpot_ms=50)),
    "70B, PCIe": (replica(system="pcie-8x-h100", tp=4), lognormal_mix(600, 100, 0.5), Slo(latency_ms=20_000)),
    "235B, 90%": (replica(QWEN_MOE, tp=8), lognormal_mix(3000, 100, 0.7), Slo(ttft_ms=1000, attainment=0.9)),
    "70B, 99.9%": (replica(tp=4), lognormal_mix(400, 50, 0.4), Slo(ttft_ms=700, attainment=0.999)),
}


def long_run_rate(served: Replica, mix: RequestLengths, slo: Slo) -> float:
    modelled = capacity(served, mix, slo).requests_per_s
    low, high = modelled / 2, modelled * 1.3
    while high > low * 1.01:
        rate = math.sqrt(low * high)
        low, high = (
            (rate, high) if holds_in_the_long_run(served, mix, slo, rate, LONG_RUN_REQUESTS) else (low, rate)
        )
    return math.sqrt(low * high)


def main() -> None:
    sweeps = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    print(
        "| Case | --duration | Result / long run: least, median, most | Low end too high | High end too low |"
    )
    for name, case in CASES.items():
        truth = long_run_rate(*case)
        print(f"| {name} | the model | {capacity(*case).requests_per_s / truth:.2f} | | |")
        for duration_s in (60, 5):
            found = [virtual_sweep(*case, duration_s=duration_s, seed=seed) for seed in range(sweeps)]
            ratios = [each.requests_per_s / truth for each in found]
            spread = ", ".join(f"{pick(ratios):.2f}" for pick in (min, statistics.median, max))
            print(
                f"| {name} | {duration_s} | {spread} "
                f"| {sum(each.low_requests_per_s > truth for each in found)} of {sweeps} "
                f"| {sum(each.high_requests_per_s < truth for each in found)} of {sweeps} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
