"""The ledger, and the files that the config names, reduced to one experiment's Evidence."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import reduce
from operator import xor

from models.errors import InputError
from models.evidence.experiment import Evidence
from models.evidence.rules import Rules
from models.evidence.sweep import SweepResult
from models.fabric.acceptance.findings import DrillResult
from models.fabric.readers.gathered import Gathered
from router.evidence.answers import define_answers
from router.evidence.arms import count_sample
from router.evidence.kinds import Kinds
from router.evidence.measurements import read_measurements
from router.evidence.pairs import compare
from router.evidence.routed import feedback_of, routed_of
from router.evidence.scenario import fleet_mates, scenario_of
from router.evidence.spend import metered_over, spend_of
from router.evidence.totals import Group, Totals
from router.evidence.traffic import traffic_of
from router.evidence.unmatched import unmatched_spend
from router.files.fabric_folder import read_fabric_folder
from router.ledger.storage.segments import table_and_day
from router.rollup.calls import Calls
from router.settings.settings import Settings


def gather_evidence(
    calls: Calls, settings: Settings, name: str, compared: tuple[str, ...], totals: Totals | None = None
) -> Evidence:
    """Gather the evidence for the arms in `compared`, and that of the experiments which share their fleet.

    This leaves the experiment's view `answers` in `calls`.
    """
    totals = totals or Totals.of(calls)
    company = {
        other: gather_alone(calls, settings, other, scenario_of(settings, other).compared, totals)
        for other in fleet_mates(settings, name)
    }
    return replace(gather_alone(calls, settings, name, compared, totals), company=company)


def gather_alone(
    calls: Calls, settings: Settings, name: str, compared: tuple[str, ...], totals: Totals
) -> Evidence:
    experiment = settings.experiments[name]
    groups = totals.of_experiment(name)
    tasks = [group for group in groups if group.origin not in ("sweep", "drill")]
    self_hosted = {key for key, each in settings.endpoints.items() if each.deployment and not each.priced}
    define_answers(calls, settings, name)
    sample = count_sample(calls, experiment.baseline, self_hosted)
    traffic = traffic_of(calls, settings, name, totals)
    kinds = Kinds.of(calls, settings, name, traffic)
    candidates = compare(calls, settings, name, compared, kinds)
    sweeps, unread_sweeps = read_measurements(calls, "sweep", name, SweepResult)
    drills, unread_drills = read_measurements(calls, "drill", name, DrillResult)
    any_unmatched = any(group.experiment is None and group.from_clients for group in totals.groups)
    unmatched = unmatched_spend(calls, settings) if any_unmatched else ()
    return Evidence(
        arms=sample.arms,
        candidates=candidates,
        traffic=traffic,
        replayed_tasks=sample.replayed_tasks,
        paired_clusters_per_hour=sample.live_clusters_per_hour,
        spend=spend_of(groups, self_hosted, metered_over(calls, settings, experiment.baseline), unmatched),
        sweeps=sweeps,
        drills=drills,
        fabrics=_fabrics(settings),
        feedback=feedback_of(calls, name, groups),
        routed=routed_of(calls, name, groups, self_hosted, experiment.baseline),
        first_task_at=min((group.first_s for group in tasks), default=None),
        last_task_at=max((group.last_s for group in tasks), default=None),
        changed_settings=sample.changed_settings,
        damaged=tuple(_damaged(calls, experiment)),
        warnings=(*calls.ledger.warnings, *_warnings(totals, name, unread_sweeps + unread_drills)),
        ledger_hash=_hash(groups, sweeps, drills, [each.labels for each in candidates.values()]),
    )


def _damaged(calls: Calls, rules: Rules) -> Iterator[tuple[str, str]]:
    """Yield the damaged segments that bear on the verdict, unless their day is left out of it."""
    since, until = calls.window.since, calls.window.until
    for name in calls.ledger.damaged:
        table, day = table_and_day(name)
        start = datetime.fromisoformat(day).replace(tzinfo=UTC)
        end, reached = start + timedelta(days=1), max(start, since or start)
        for period in sorted(rules.excluded_periods, key=lambda each: each.start):
            reached = max(reached, period.end) if period.start <= reached else reached
        # A period that ends in the day's last minute, as in 23:59, means the whole day.
        if table not in ("texts", "feedback") and reached < min(end, until or end) - timedelta(minutes=1):
            yield name, day


def _fabrics(settings: Settings) -> dict[str, Gathered]:
    fabrics = {}
    for name, deployment in settings.deployments.items():
        if deployment.fabric_evidence:
            try:
                fabrics[name] = read_fabric_folder(settings.folder / deployment.fabric_evidence)
            except InputError as error:
                raise InputError(f"{settings.path}: deployments.{name}.fabric_evidence: {error}") from None
    return fabrics


def _warnings(totals: Totals, name: str, unread_measurements: int) -> Iterator[str]:
    groups = totals.of_experiment(name)
    if not groups and (others := sorted({each.experiment for each in totals.groups if each.experiment})):
        yield f"The ledger has no task of {name}, only of {', '.join(others)}. Was the experiment renamed?"
    if unread_measurements:
        yield f"{unread_measurements:,} stored sweeps or drills could not be read and were left out."


def _hash(groups: list[Group], *other_facts: object) -> str:
    """Hash what the rows say, so that sealing, compacting or copying a ledger does not change it."""
    digest = reduce(xor, (group.digest for group in groups), 0)
    return hashlib.sha256(repr((digest, other_facts)).encode()).hexdigest()[:16]
