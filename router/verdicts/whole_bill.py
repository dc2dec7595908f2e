"""From a config and its ledger to the decision for the whole bill."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from models.decision.decide import decide
from models.decision.options.api_bill import DAYS_PER_MONTH, monthly_usd_of
from models.decision.results.decision import Decision
from models.decision.results.options import Reason
from models.economics.arrivals import DAY_S
from models.economics.case import MONTH_S, CostedDemand
from models.economics.costs import Commitment
from models.economics.shape import bursty_shape, daily_curve
from models.evidence.experiment import Evidence, ModelSpend
from models.evidence.tolerances import INVOICE_WITHIN
from models.portfolio.decide import decide_portfolio
from models.portfolio.from_experiments import MeteredExperiment, workloads_of
from models.portfolio.results import PortfolioDecision
from models.portfolio.workloads import Portfolio, PortfolioWorkload
from router.evidence.decide import decide_experiment
from router.evidence.gather import gather_alone
from router.evidence.scenario import scenario_of
from router.evidence.totals import Totals
from router.rollup.calls import ALL_TIME, Calls, Window, open_calls
from router.settings.settings import Settings

_SHARED_COMMITMENT = ""
"""The key of `costs.api_commitment`, which names no provider."""


def decide_whole_bill(
    settings: Settings, *, overrides: Sequence[str] = (), window: Window = ALL_TIME
) -> PortfolioDecision:
    """Decide for every experiment at once. `overrides` are those that `settings` was loaded with."""
    with open_calls(settings, window) as calls:
        return decide_portfolio(read_portfolio(calls, settings, overrides))


def decide_each(
    settings: Settings, *, overrides: Sequence[str] = (), window: Window = ALL_TIME
) -> dict[str, Decision]:
    """Decide for each experiment by itself, for the evidence that a report on the whole bill shows."""
    scenarios = {
        name: replace(scenario_of(settings, name, overrides), company=()) for name in settings.experiments
    }
    with open_calls(settings, window) as calls:
        totals = Totals.of(calls)
        found = {
            name: gather_alone(calls, settings, name, each.compared, totals)
            for name, each in scenarios.items()
        }
    return {
        name: decide(found[name], each, other_fabrics=False, frontiers=False)
        for name, each in scenarios.items()
    }


def decide_named_or_all(
    settings: Settings,
    name: str | None,
    *,
    overrides: Sequence[str] = (),
    window: Window = ALL_TIME,
    frontiers: bool = True,
) -> Decision | PortfolioDecision:
    """Decide for the whole bill if there are several experiments and none is named."""
    if name is None and len(settings.experiments) > 1:
        return decide_whole_bill(settings, overrides=overrides, window=window)
    return decide_experiment(settings, name, overrides=overrides, window=window, frontiers=frontiers)


def read_portfolio(calls: Calls, settings: Settings, overrides: Sequence[str] = ()) -> Portfolio:
    totals, experiments = Totals.of(calls), []
    for name, each in settings.experiments.items():
        scenario = scenario_of(settings, name, overrides)
        evidence = gather_alone(calls, settings, name, scenario.compared, totals)
        billing = settings.provider_of(each.baseline), _commitment_key(settings, each.baseline)
        experiments.append(MeteredExperiment(evidence, scenario, *billing))
    workloads = workloads_of(experiments)
    workloads |= dict(_unmatched(settings, totals, experiments[0].evidence.spend.unmatched))
    workloads |= dict(_only_invoiced(settings, workloads))
    commitments: dict[str, Commitment] = dict(settings.costs.api_commitments)
    if settings.costs.api_commitment:
        commitments[_SHARED_COMMITMENT] = settings.costs.api_commitment
    hashes = sorted(each.evidence.ledger_hash for each in experiments)
    return Portfolio(
        workloads=workloads,
        costs=settings.costs.on_quoted_term(),
        today=experiments[0].scenario.today,
        commitments=commitments,
        emulated=any(_is_emulated(each.evidence) for each in experiments),
        overrides=tuple(overrides),
        config_hash=settings.fingerprint(),
        ledger_hash=hashlib.sha256(repr(hashes).encode()).hexdigest()[:16],
    )


def _is_emulated(evidence: Evidence) -> bool:
    return any(each.emulated for each in evidence.arms.values()) or any(
        each.emulated for each in evidence.sweeps
    )


def _commitment_key(settings: Settings, endpoint: str) -> str:
    return settings.billing_key(endpoint, settings.costs.api_commitments) or _SHARED_COMMITMENT


def _unmatched(
    settings: Settings, totals: Totals, spends: Sequence[ModelSpend]
) -> Iterator[tuple[str, PortfolioWorkload]]:
    """Yield the spend that the router metered outside the experiments, by model."""
    served = [each for each in totals.groups if each.from_clients and each.role == "served"]
    days = (max((g.last_s for g in served), default=0) - min((g.first_s for g in served), default=0)) / DAY_S
    for each in (each for each in spends if each.endpoint in settings.endpoints):
        # Less than a day of traffic says too little of a month.
        monthly_usd = each.usd * DAYS_PER_MONTH / days if each.usd and days >= 1 else None
        provider, key = settings.provider_of(each.endpoint), _commitment_key(settings, each.endpoint)
        workload = _not_covered(provider, key, monthly_usd, "These requests matched no experiment.")
        yield (
            f"({each.model or 'other calls'} at {each.endpoint})",
            replace(workload, api_model=each.model or ""),
        )


def _only_invoiced(
    settings: Settings, known: Mapping[str, PortfolioWorkload]
) -> Iterator[tuple[str, PortfolioWorkload]]:
    """Yield the part of each invoice that no workload accounts for."""
    invoices, commitments = settings.costs.invoices, settings.costs.api_commitments

    def invoice_key(each: PortfolioWorkload) -> str | None:
        if each.experiment:
            return settings.billing_key(settings.experiments[each.experiment].baseline, invoices)
        return next((key for key in invoices if key.lower() == each.provider), None)

    for key, invoice in [*invoices.items(), (None, settings.costs.invoice)]:
        billed = [each for each in known.values() if invoice_key(each) == key]
        if invoice is None or any(each.experiment and not each.bill for each in billed):
            continue
        monthly_usd = monthly_usd_of(invoice)
        rest_usd = monthly_usd - sum(each.bill.usd_per_month for each in billed if each.bill)
        if rest_usd > INVOICE_WITHIN * monthly_usd:
            provider = next((each.provider for each in billed), key or "the API")
            named = next(
                (each for each in commitments if each.lower() == provider.lower()), _SHARED_COMMITMENT
            )
            commitment = next((each.commitment for each in billed), named)
            why = "It is on the invoice, but no experiment has seen it."
            yield (
                f"(rest of the {key or provider} invoice)",
                _not_covered(provider, commitment, rest_usd, why),
            )


def _not_covered(
    provider: str, commitment: str | None, monthly_usd: float | None, why: str
) -> PortfolioWorkload:
    step = "Run `breakeven bill` on the provider's export to see what it is, and start an experiment for it."
    blank = PortfolioWorkload(
        experiment=None,
        provider=provider,
        api_model="",
        bill=None,
        obstacle=Reason(topic="setup", status="unsure", text=why, next_step=step),
        commitment=commitment,
    )
    if monthly_usd is None:
        return blank
    flat = bursty_shape(daily_curve(1), 1)
    return replace(
        blank, bill=CostedDemand(requests_per_s=1, shape=flat, api_usd_per_task=monthly_usd / MONTH_S)
    )
