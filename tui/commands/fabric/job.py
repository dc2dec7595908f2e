"""The job that a fabric is judged on. It comes from the flags, the experiment or an example, in that
order."""

from dataclasses import dataclass, replace
from typing import Any

import click

from models.decision.fabrics.job import FabricJob
from models.decision.options.capacities import size_deployments
from models.decision.options.faults import drills_of
from models.decision.options.sweep_match import mean_lengths
from models.decision.options.workload import Workload
from models.economics.demand import Demand
from models.economics.load import plan_load
from models.evidence.experiment import Evidence
from models.fabric.acceptance.findings import DrillResult
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from tui.commands.common.options import FiniteRange, experiment_option, stacked
from tui.commands.fabric.subject import ChosenDeployment
from tui.terminal.figures import count

_EXAMPLE_TOKENS = 1000, 250
_EXAMPLE_SLO = Slo(ttft_ms=1500, tpot_ms=50)
_TOKENS, _POSITIVE = click.IntRange(1, 2_000_000), FiniteRange(0, 1e12, min_open=True)
_OPTIONS = (
    experiment_option,
    click.option("--input-tokens", type=_TOKENS, metavar="N", help="Override the length of a prompt."),
    click.option("--output-tokens", type=_TOKENS, metavar="N", help="Override the length of an answer."),
    click.option(
        "--ttft-ms", type=_POSITIVE, metavar="MS", help="Override the limit on the time to first token."
    ),
    click.option("--tpot-ms", type=_POSITIVE, metavar="MS", help="Override the limit on the time per token."),
)
demand_option = click.option(
    "--requests-per-day", type=_POSITIVE, metavar="N", help="Override the experiment's demand."
)
job_options = stacked(_OPTIONS)


@dataclass(frozen=True)
class Work:
    """A fabric's job, with the evidence that the ledger holds about it."""

    job: FabricJob
    evidence: Evidence
    drills: list[DrillResult]
    in_words: str


def work_of(subject: ChosenDeployment, given: dict[str, Any]) -> Work:
    workload = _workload(subject, given["experiment"])
    capacity = size_deployments(workload) if workload else []
    seen = next((each.mix for each in capacity if each.name == subject.name), None)
    tokens = given["input_tokens"], given["output_tokens"]
    read, wrote = mean_lengths(seen) if seen else _EXAMPLE_TOKENS
    mix = seen if seen and not any(tokens) else RequestLengths.of([(tokens[0] or read, tokens[1] or wrote)])
    limits = {key: given[key] for key in ("ttft_ms", "tpot_ms") if given[key]}
    slo = ((workload.scenario.slo or Slo()) if workload else _EXAMPLE_SLO).model_copy(update=limits)
    load = replace(workload.load, requests_per_s=workload.requests_per_s) if workload else plan_load(None)
    if per_day := given.get("requests_per_day"):
        load = replace(load, requests_per_s=plan_load(Demand(requests_per_day=per_day)).requests_per_s)
    job = FabricJob(
        name=subject.name,
        deployment=subject.deployment,
        catalogue=subject.catalogue,
        mix=mix,
        slo=slo,
        load=load,
        costs=subject.settings.costs,
    )
    origin = "as given" if all(tokens) else "from the experiment" if seen else "assumed"
    words = f"Modelled for {subject.deployment.in_words}, {_lengths(mix)} ({origin}), and {_limits(slo)}."
    if workload is None:
        return Work(job, Evidence(), [], words)
    return Work(
        replace(job, simulate=workload.scenario.simulate),
        workload.evidence,
        drills_of(workload, subject.name),
        words,
    )


def _workload(subject: ChosenDeployment, experiment: str | None) -> Workload | None:
    settings = subject.settings
    if not (subject.configured and settings.experiments):
        return None
    from router.evidence.gather import gather_evidence
    from router.evidence.scenario import scenario_of
    from router.ledger.storage.location import EmptyLedgerError
    from router.rollup.calls import open_calls

    name = settings.pick_experiment(experiment)
    scenario = scenario_of(settings, name, ())
    # Each command reads the evidence folder that it needs. Another deployment's may not exist yet.
    bare = {
        key: each.model_copy(update={"fabric_evidence": None}) for key, each in settings.deployments.items()
    }
    try:
        with open_calls(settings) as calls:
            without_folders = settings.model_copy(update={"deployments": bare})
            return Workload(gather_evidence(calls, without_folders, name, scenario.compared), scenario)
    except EmptyLedgerError:
        return Workload(Evidence(), scenario)


def _lengths(mix: RequestLengths) -> str:
    read, wrote = mean_lengths(mix)
    return f"{count(read)} tokens in and {count(wrote)} out"


def _limits(slo: Slo) -> str:
    limits = {"TTFT": slo.ttft_ms, "TPOT": slo.tpot_ms, "latency": slo.latency_ms}
    return ", ".join(f"{name} {ms:g} ms" for name, ms in limits.items() if ms) or "no latency limit"
