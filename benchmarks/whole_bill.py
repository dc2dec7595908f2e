"""Time to decide for 20 workloads, 5 models and 5 quotes, from the config and a real ledger.

Run: python -m benchmarks.whole_bill. It fails where a decision takes over 10 s of CPU. The first one also
folds the ledger and simulates capacities, which are then cached, so it is timed apart. The peer is a verdict
on each workload by itself. It also counts how often the search misses the best assignment.
"""

import json
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from models.portfolio.costing import Coster, Stress
from models.portfolio.search import choices_of, enumerated, searched
from router.evidence.decide import decide_experiment
from router.settings.load import load_settings
from router.verdicts.whole_bill import decide_whole_bill
from tests.support.companies import Company, random_portfolio
from tests.support.ledgers import write_rows
from tests.support.worlds import Stream

TARGET_S, WORKLOADS, PAIRS, DECIDED_ALONE, SMALL_PORTFOLIOS = 10, 20, 1000, 2, 100
MODELS = {
    "meta-llama/Llama-3.3-70B-Instruct": 4,
    "Qwen/Qwen3-32B": 2,
    "Qwen/Qwen3-14B": 1,
    "Qwen/Qwen3-8B": 1,
    "meta-llama/Llama-3.1-8B-Instruct": 1,
}
"""Each model's tensor parallelism."""
QUOTES = {
    "first": {"system": "hgx-h100", "purchase_usd": 245_000},
    "second": {"system": "hgx-h100", "purchase_usd": 230_000, "quantity": 3, "lead_time_months": 4},
    "third": {"system": "hgx-h200", "purchase_usd": 300_000},
    "fourth": {"system": "hgx-h100", "reserved_usd_per_gpu_hour": 3.6},
    "fifth": {"system": "hgx-h200", "on_demand_usd_per_gpu_hour": 5.2},
}


def write_company(folder: Path) -> Path:
    """Write swept experiments of three prompt lengths, in each of which some models are too poor."""
    company, arms = Company(folder), [f"model{at}" for at in range(len(MODELS))]
    document = company.document
    trial, deployment = document["endpoints"].pop("trial"), document["deployments"].pop("nvswitch")
    for arm, (model, tp) in zip(arms, MODELS.items(), strict=True):
        document["endpoints"][arm] = trial | {"model": model, "deployment": f"{arm}-h100"}
        document["deployments"][f"{arm}-h100"] = deployment | {"model": model, "tp": tp}
    # No outlook is stated, so the plan is also tested at falling prices.
    document["costs"] = {"quotes": QUOTES}
    for number in range(WORKLOADS):
        reads, good = 1000 * (1 + number % 3), 1 + number % len(arms)
        company.workload(
            f"workload{number}",
            3000 * (1 + number),
            Stream(PAIRS, input_tokens=reads, candidates=tuple(arms[:good])),
            Stream(PAIRS, input_tokens=reads, candidates=tuple(arms[good:]), trial_accepts=0.75),
            requests_per_s=None,
            candidates=arms,
            demand={"peak_to_mean": 1.2 + number % 4 / 2},
        )
        for arm in arms:
            company.swept(7000 / reads, f"{arm}-h100", endpoint=arm, input_tokens=reads)
    write_rows(company.settings, [], sealed=True)
    return company.settings.path


def search_shortfalls() -> list[float]:
    """Return the share of the best gain that the search misses, on each small portfolio where it does."""
    shortfalls = []
    for seed in range(SMALL_PORTFOLIOS):
        coster = Coster(random_portfolio(seed), Stress())
        choices = choices_of(coster, lambda *_: True)
        found, best = (coster.cost(each(coster, choices)).gain_usd for each in (searched, enumerated))
        shortfalls += [1 - found / best] if best - found > 0.01 else []
    return shortfalls


def decide(config: Path, names: list[str]) -> tuple[float, str]:
    """Return the CPU seconds for these experiments one by one, or else for the whole bill, and a sentence."""
    started_s, settings = time.process_time(), load_settings(config)
    decisions = [decide_experiment(settings, name) for name in names] or [decide_whole_bill(settings)]
    return time.process_time() - started_s, decisions[0].sentence


def main() -> None:
    alone = [f"workload{number}" for number in range(DECIDED_ALONE)]
    # Each decision has a new process, as a command has, so that none gains from another's memory.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        config = write_company(Path(folder))
        runs = [pool.submit(decide, config, names).result() for names in ([], [], alone, alone)]
    (first_s, _), (again_s, sentence), _, (alone_s, _) = runs
    figures = {
        "sentence": sentence,
        "first_cpu_s": first_s,
        "whole_bill_cpu_s": again_s,
        "over_deciding_each_alone": again_s / (alone_s / DECIDED_ALONE * WORKLOADS),
        "search_shortfalls": search_shortfalls(),
    }
    print(json.dumps(figures, indent=2))
    sys.exit(again_s > TARGET_S)


if __name__ == "__main__":
    main()
