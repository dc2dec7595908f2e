"""Turn evidence and a scenario into a Decision. This reads no files, so a what-if needs no query."""

import datetime
from collections import Counter

from models.decision.fabrics.frontiers import system_frontiers
from models.decision.fabrics.proof import fabric_proofs
from models.decision.fabrics.worth import fabric_worth
from models.decision.figures.arms import describe_arms
from models.decision.figures.cautions import cautions
from models.decision.figures.coverage import coverage_of
from models.decision.figures.finance import break_even_of, finance_of
from models.decision.figures.inputs import list_inputs
from models.decision.figures.invoice import reconcile
from models.decision.figures.options import API_ID, best_verdict, ranked_options
from models.decision.figures.overview import demand_figures, deployment_figures, progress_of
from models.decision.figures.quotes import quote_rows
from models.decision.figures.routing import canary_arms, realised_saving
from models.decision.options.capacities import size_deployments
from models.decision.options.costed import list_costed_options
from models.decision.options.quoted import with_quoted_deployments
from models.decision.options.shared_bill import billed_once_in_company
from models.decision.options.workload import Workload
from models.decision.results.decision import Decision
from models.decision.sensitivity.flip_points import sensitivity_of
from models.decision.sensitivity.reversals import reversals_of
from models.decision.sensitivity.what_ifs import standard_scenarios
from models.decision.verdict.company import judges_of, one_purchase, rule_in_company, sharing_cautions
from models.decision.verdict.headline import nothing_to_own, owning_answer
from models.decision.verdict.rivals import best_owned, rivals_of
from models.decision.verdict.tags import tag_verdicts
from models.evidence.experiment import Evidence
from models.evidence.rules import Rules
from models.evidence.scenario import Scenario


def decide(
    evidence: Evidence, scenario: Scenario, *, other_fabrics: bool = True, frontiers: bool = True
) -> Decision:
    """Judge every option, and gather the figures that explain the verdict.

    A caller that will not show them can skip the two slow comparisons, with `other_fabrics` and with other
    systems' `frontiers`. Neither changes the verdict.
    Raises InputError if a deployment cannot run, or if a quote names no system of the catalogue.
    """
    scenario = billed_once_in_company(evidence, scenario)
    workload, rules = with_quoted_deployments(Workload(evidence, scenario)), scenario.rules
    judges = judges_of(workload)
    deployments = size_deployments(workload)
    option_verdicts = rule_in_company(workload, list(list_costed_options(workload, deployments)), judges)
    costed_options = [each.costed for each in option_verdicts]
    headline, best, proven = (
        best_owned(one_purchase(option_verdicts)),
        best_verdict(workload, option_verdicts),
        best_verdict(workload, option_verdicts, proven=True),
    )
    own = headline.costed if headline else None
    pairs, judge = (own.pairs, judges.get(own.arm)) if own else (workload.fullest_comparison, None)
    judged = bool(pairs.judged) and not (judge and judge.state == "agrees")
    fleet_share = own.costing.share if own and own.costing else 1
    break_even = break_even_of(own) if own else None
    rivals = rivals_of(option_verdicts)
    sensitivity = sensitivity_of(own, rivals) if own else ()
    tags = tag_verdicts(workload, option_verdicts, judges)
    quotes = quote_rows(option_verdicts, own)
    if headline:
        answer = owning_answer(headline, best, break_even, tags, quotes, judged=judged)
    else:
        answer = nothing_to_own(workload, best, deployed=bool(deployments))
    worths = tuple(fabric_worth(workload, deployments, costed_options)) if other_fabrics else ()
    lead = own.capacity.name if own and own.capacity else None
    inputs = list_inputs(workload, deployments)
    return Decision(
        experiment=scenario.experiment,
        **answer._asdict(),
        reversals=reversals_of(headline, sensitivity, rivals) if headline else (),
        if_judge_is_right=judged,
        emulated=any(each.basis == "emulated" for each in inputs),
        headline_option=own.id if own else None,
        best_option=best.costed.id if best else API_ID,
        proven_option=proven.costed.id if proven else None if rules.api_excluded else API_ID,
        progress=progress_of(workload, pairs.sums.clusters, answer.reasons),
        baseline=scenario.baseline,
        arms=describe_arms(workload, costed_options, judges),
        options=ranked_options(workload, option_verdicts),
        quotes=quotes,
        tags=tags,
        demand=demand_figures(workload, fleet_share),
        coverage=coverage_of(workload, own.arm if own else workload.arm_of(pairs), pairs)
        if pairs.tasks
        else None,
        break_even=break_even,
        finance=finance_of(own) if own else None,
        sensitivity=sensitivity,
        scenarios=standard_scenarios(own) if own else (),
        deployments=tuple(map(deployment_figures, deployments)),
        fabric_worth=worths,
        frontiers=system_frontiers(workload, deployments, lead) if frontiers else None,
        fabrics=fabric_proofs(
            workload, deployments, api_first=answer.verdict == "not_justified" and not best
        ),
        drills=evidence.drills,
        spend=evidence.spend,
        reconciliation=reconcile(workload),
        realised=realised_saving(workload, deployments, fleet_share),
        canary=canary_arms(workload),
        warnings=(*cautions(workload, deployments, judges, worths, option_verdicts), *sharing_cautions(own)),
        inputs=inputs,
        provenance=Counter(each.basis for each in inputs if each.value is not None),
        rules=Rules(**{key: getattr(rules, key) for key in Rules.model_fields}),
        slo=scenario.slo,
        policy=scenario.policy,
        overrides=scenario.overrides,
        date=scenario.today,
        first_task_at=_moment(evidence.first_task_at),
        last_task_at=_moment(evidence.last_task_at),
        config_hash=scenario.config_hash,
        ledger_hash=evidence.ledger_hash,
    )


def _moment(seconds: float | None) -> datetime.datetime | None:
    return None if seconds is None else datetime.datetime.fromtimestamp(seconds, datetime.UTC)
