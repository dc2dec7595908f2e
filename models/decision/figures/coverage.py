"""The share of the bill that a verdict covers, and the requests that stay on the API."""

from models.decision.options.workload import Workload
from models.decision.results.notes import Coverage, StayingRequests
from models.decision.verdict.bills import movable_bill_share
from models.decision.verdict.scope_gaps import requests_named, step_to_move
from models.economics.case import MONTH_S
from models.evidence.experiment import PairedSample


def coverage_of(workload: Workload, arm: str, pairs: PairedSample) -> Coverage:
    scope, usd, rate = pairs.scope, workload.mean_api_usd, workload.requests_per_s
    tasks, bill = 1 - workload.unmirrorable_share, movable_bill_share(workload)
    return Coverage(
        bill_share=0 if scope.is_empty else bill * scope.usd_share,
        task_share=0 if scope.is_empty else tasks * scope.task_share,
        staying=tuple(
            StayingRequests(
                requests=requests_named(each),
                cause=each.cause,
                task_share=tasks * each.task_share,
                bill_share=bill * each.usd_share,
                monthly_usd=usd * rate * MONTH_S * each.usd_share if usd is not None and rate else None,
                next_step=step_to_move(each, arm).text,
            )
            for each in scope.left_behind
        ),
    )
