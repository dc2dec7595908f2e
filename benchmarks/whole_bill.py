"""Time to decide for 20 workloads, 5 models and 5 quotes, against deciding for each workload by itself.

Run: python -m benchmarks.whole_bill. It fails where the whole bill takes over 10 s of CPU.
The evidence is made up, so no query is timed. Capacities are simulated once beforehand and timed apart, as
the ledger's cache keeps them between runs. It also counts how often the search misses the best assignment.
"""

import json
import sys
import time
from dataclasses import replace
from functools import cache

from models.decision.decide import decide
from models.decision.options.capacities import size_deployments
from models.decision.options.quoted import with_quoted_deployments
from models.decision.options.workload import Workload
from models.economics.arrivals import Tokens
from models.economics.costs import Costs
from models.economics.demand import Demand
from models.evidence.scenario import EndpointTerms
from models.portfolio.costing import Coster, Stress
from models.portfolio.decide import decide_portfolio
from models.portfolio.from_experiments import MeteredExperiment, workloads_of
from models.portfolio.search import choices_of, enumerated, searched
from models.portfolio.workloads import Portfolio
from models.serving.capacity.search import capacity
from models.serving.deployment import Deployment
from tests.support import evidence as build
from tests.support.companies import random_portfolio

TARGET_S, WORKLOADS, DECIDED_ALONE, SMALL_PORTFOLIOS = 10, 20, 2, 100
MODELS = {
    build.LLAMA: 4,
    "Qwen/Qwen3-32B": 2,
    "Qwen/Qwen3-14B": 1,
    "Qwen/Qwen3-8B": 1,
    "meta-llama/Llama-3.1-8B-Instruct": 1,
}
"""Each model's tensor parallelism."""
COSTS = Costs(
    quotes={
        "first": {"system": "hgx-h100", "purchase_usd": 245_000},
        "second": {"system": "hgx-h100", "purchase_usd": 230_000, "quantity": 3, "lead_time_months": 4},
        "third": {"system": "hgx-h200", "purchase_usd": 300_000},
        "fourth": {"system": "hgx-h100", "reserved_usd_per_gpu_hour": 2.6},
        "fifth": {"system": "hgx-h200", "on_demand_usd_per_gpu_hour": 4.2},
    }
)
simulate = cache(capacity)


def experiment(number: int) -> MeteredExperiment:
    """Make a swept experiment of one of three prompt lengths, in which some of the models are too poor."""
    arms = {f"model{at}": model for at, model in enumerate(MODELS)}
    deployments = {
        arm: Deployment(model=model, system="hgx-h100", dtype="fp8", tp=MODELS[model])
        for arm, model in arms.items()
    }
    reads = build.INPUT_TOKENS * (1 + number % 3)
    candidates = {
        arm: build.pairs(seed=number, candidate_accuracy=0.92 if at <= number % 5 else 0.8)
        for at, arm in enumerate(arms)
    }
    sweeps = tuple(
        build.sweep(8e3 / reads, endpoint=arm, deployment_name=arm, deployment=each, input_tokens=reads)
        for arm, each in deployments.items()
    )
    evidence = replace(
        build.evidence(sweeps=sweeps),
        candidates={arm: replace(each, by_tag={}) for arm, each in candidates.items()},
        arms={arm: build.counts(each, "candidate_accepted") for arm, each in candidates.items()},
        traffic=build.traffic(tokens=Tokens(1, reads, 0, build.OUTPUT_TOKENS)),
    )
    endpoints = {arm: EndpointTerms(model=model, deployment=arm) for arm, model in arms.items()}
    scenario = build.scenario(
        experiment=f"workload{number}",
        candidates=tuple(arms),
        endpoints=endpoints | {"api": EndpointTerms(model="frontier", price=build.API_PRICE)},
        deployments=deployments,
        demand=Demand(requests_per_day=20_000 * (1 + number), peak_to_mean=1.2 + number % 4 / 2),
        costs=COSTS,
        simulate=simulate,
    )
    return MeteredExperiment(evidence, scenario, "api")


def search_shortfalls() -> list[float]:
    """Return the share of the best gain that the search misses, on each small portfolio where it does."""
    shortfalls = []
    for seed in range(SMALL_PORTFOLIOS):
        coster = Coster(random_portfolio(seed), Stress())
        choices = choices_of(coster, lambda *_: True)
        found, best = (coster.cost(each(coster, choices)).gain_usd for each in (searched, enumerated))
        shortfalls += [1 - found / best] if best - found > 0.01 else []
    return shortfalls


def main() -> None:
    experiments = [experiment(number) for number in range(WORKLOADS)]
    started = time.process_time()
    for each in experiments:
        size_deployments(with_quoted_deployments(Workload(each.evidence, each.scenario)))
    simulated = time.process_time()
    decision = decide_portfolio(
        Portfolio(workloads=workloads_of(experiments), costs=COSTS, today=build.TODAY)
    )
    together = time.process_time()
    for each in experiments[:DECIDED_ALONE]:
        decide(each.evidence, each.scenario)
    alone_s = (time.process_time() - together) / DECIDED_ALONE * WORKLOADS
    figures = {
        "sentence": decision.sentence,
        "whole_bill_cpu_s": together - simulated,
        "over_deciding_each_alone": (together - simulated) / alone_s,
        "simulations": simulate.cache_info().currsize,
        "simulations_cpu_s": simulated - started,
        "search_shortfalls": search_shortfalls(),
    }
    print(json.dumps(figures, indent=2))
    sys.exit(together - simulated > TARGET_S)


if __name__ == "__main__":
    main()
