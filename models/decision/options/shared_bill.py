"""Keep experiments that are costed together from each counting the same dollars."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from models.decision.options.api_bill import has_what_if_volume, monthly_usd_of
from models.decision.options.workload import Workload
from models.errors import InputError
from models.evidence.experiment import Evidence
from models.evidence.scenario import Scenario

_LEAST_INVOICE_SHARE = 0.001
"""A demand must stay above zero, even where the metered traffic explains the whole invoice."""


def billed_once(workloads: Sequence[Workload]) -> list[Scenario]:
    """Return each one's scenario, with the part of its invoice that it may claim beside the others.

    Raises InputError if two of them take the same requests from a file.
    """
    for first, second in combinations(workloads, 2):
        if (file := _whole_file(first)) and file == _whole_file(second):
            raise InputError(
                f"The experiments {first.scenario.experiment} and {second.scenario.experiment} take the same "
                f"requests from {first.evidence.traffic.file}, so they would be counted twice. Give each its "
                "own `demand.file`, or its own `demand.requests_per_day` beside the file."
            )
    return [_with_invoice_share(each, workloads) for each in workloads]


def billed_once_in_company(evidence: Evidence, scenario: Scenario) -> Scenario:
    """Do the same for one experiment and those that share its fleet."""
    company = [each for each in scenario.company if each.experiment in evidence.company]
    if not company:
        return scenario
    mates = (Workload(evidence.company[each.experiment], each) for each in company)
    own, *others = billed_once([Workload(evidence, scenario), *mates])
    return replace(own, company=tuple(others))


def _whole_file(workload: Workload) -> object:
    traffic = workload.evidence.traffic
    return traffic.file and not workload.demand.requests_per_day and (traffic.file, traffic.tokens)


def _with_invoice_share(own: Workload, workloads: Sequence[Workload]) -> Scenario:
    """Split what the metered traffic leaves of an invoice between the demands that are only claimed."""
    scenario, invoice = own.scenario, own.scenario.costs.invoice
    if invoice is None or has_what_if_volume(scenario) or not (_is_claimed(own) and own.whole_bill):
        return scenario
    claimed_usd = metered_usd = 0.0
    for each in workloads:
        billed_alike = each.scenario.invoice_key == scenario.invoice_key
        if billed_alike and each.whole_bill and not has_what_if_volume(each.scenario):
            claimed_usd += each.whole_bill.usd_per_month * _is_claimed(each)
            metered_usd += each.whole_bill.usd_per_month * (not _is_claimed(each))
    left = max(_LEAST_INVOICE_SHARE, 1 - metered_usd / monthly_usd_of(invoice))
    return replace(scenario, claimable_invoice_share=left * own.whole_bill.usd_per_month / claimed_usd)


def _is_claimed(workload: Workload) -> bool:
    """Say whether the volume is declared or read from a file, and so is not the router's own count."""
    return bool(workload.demand.requests_per_day or workload.evidence.traffic.file)
