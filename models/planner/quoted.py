"""Simulate a layout for every quote, since screening keeps only the layouts that could be cheapest."""

from collections.abc import Iterator

from models.catalogue.catalogue import look_up
from models.economics.quotes import QuotedFleet, QuoteRow, layout_for_quote, rank_quotes
from models.planner.finalists import Finalist, simulate
from models.planner.plan import Choice
from models.planner.question import PlanQuestion
from models.planner.screen import ScreenedLayout, doubts_about, dtypes_on, is_unasked_four_bit
from models.serving.deployment import Deployment


def quoted_finalists(question: PlanQuestion, tried: list[Finalist]) -> Iterator[Finalist]:
    """Yield the simulated layout of each quote that has not been simulated already."""
    catalogue, seen = question.catalogue, {each.screened.replica for each in tried}
    spellings = {name: name for name in catalogue.systems}
    for label, quote in question.costs.quotes.items():
        system = look_up(spellings, quote.system, f"costs.quotes.{label}.system")
        if question.systems and system not in question.systems:
            continue
        gpu = look_up(catalogue.gpus, catalogue.systems[system].gpu, f"catalogue.systems.{system}.gpu")
        # The last of the usual precisions is the narrowest, and so the cheapest to serve.
        *_, dtype = (each for each in dtypes_on(gpu, question) if not is_unasked_four_bit(each, question))
        base = Deployment(model=question.model, system=system, dtype=dtype, kv_dtype=question.kv_dtype)
        replica = layout_for_quote(base, quote, catalogue, question.mix, question.slo)
        if replica and replica not in seen:
            seen.add(replica)
            yield simulate(question, ScreenedLayout(replica, 0, {}, doubts_about(question, replica)))


def quote_rows(
    question: PlanQuestion, finalists: list[Finalist], choices: list[Choice]
) -> tuple[QuoteRow, ...]:
    """Rank the quotes against the API, the cheapest host and rental at list price."""
    fleets = (
        QuotedFleet(each.screened.replica, costing)
        for each in finalists
        if not is_unasked_four_bit(each.screened.replica.deployment.dtype, question)
        for costing in each.costings
    )
    rivals = {
        f'the option "{each.label}"': each.monthly_saving_usd.value
        for each in choices
        if each.monthly_saving_usd
        and each.kind != "owned"
        and not (each.doubts or (each.fleet and each.fleet.quote))
    }
    return rank_quotes(fleets, rivals)
