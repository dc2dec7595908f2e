"""Reconcile the metered spend with an invoice."""

from models.decision.options.workload import Workload
from models.decision.results.notes import Reconciliation
from models.evidence.tolerances import INVOICE_WITHIN


def reconcile(workload: Workload) -> Reconciliation | None:
    invoice, metered = workload.scenario.costs.invoice, workload.evidence.spend.invoice_period_usd
    if invoice is None:
        return None
    gap = None if metered is None else invoice.total_usd - metered
    agrees = gap is not None and abs(gap) <= INVOICE_WITHIN * invoice.total_usd
    days = f"{invoice.start} to {invoice.end}"
    sentence = f"The invoice for {days} is ${invoice.total_usd:,.2f}, and the ledger metered "
    if gap is None:
        sentence += "no cost on those days."
    else:
        sentence += f"${metered:,.2f}: {abs(gap) / invoice.total_usd:.1%} {'less' if gap > 0 else 'more'}."
    if gap and not agrees:
        too_high = " The configured price is too high, which flatters owning: is a discount missing?"
        sentence += " Some traffic bypasses the router, or the price is too low." if gap > 0 else too_high
    return Reconciliation(
        invoice_usd=invoice.total_usd,
        metered_usd=metered,
        unexplained_usd=gap,
        agrees=agrees,
        sentence=sentence,
    )
