"""Every input with its source, how the verdict follows from them, and how to get this report again."""

import datetime
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import get_args

from models.decision.results.decision import Decision
from models.decision.results.notes import Input
from models.provenance import Basis
from models.serving.slo import Slo
from tui.report.content import cells
from tui.report.document import Bullets, Cell, Paragraph, Table, Topic
from tui.terminal import figures

BASES = (
    "Measured figures were counted or timed on real endpoints. Modelled ones come from a formula or a "
    "simulation. Emulated ones come from the emulator, and prove nothing. Assumed ones are list prices, "
    "defaults and what the config declares: replace them with your own quotes."
)
METHOD = (
    "Quality comes from the paired sample, demand from all traffic or from what was declared, and capacity "
    "from a load sweep or the serving model. None is inferred from another.",
    "Cost per accepted output is total cost over accepted answers. Self-hosted cost is that of the whole "
    "fleet which the demand needs: capital with interest, power, space, maintenance, network, licences and "
    "people.",
    "Intervals allow for a few long conversations, and stay valid however often the result is looked at. "
    "Those of cost are widened by the ranges of capacity, demand and the bill. The sensitivity shows what "
    "other prices would do.",
    "Owning is justified when the whole interval is cheaper than the API, quality is within the margin, the "
    "SLO holds, and no rental or host does better. Only requests of the kinds that were tested count, and "
    "a purchase must survive falling prices. Weak evidence can refuse a purchase, but never support one.",
)


def method_topics(decision: Decision) -> Iterator[Topic]:
    if decision.inputs:
        yield Topic("Inputs", (Paragraph(BASES), input_table(decision.inputs)))
    yield Topic("Method", (Bullets(METHOD),))
    again = "The same ledger and config give the same report, for as long as the date changes no price."
    yield Topic("This report", (_particulars(decision), Paragraph(again, aside=True)))


def input_table(inputs: Iterable[Input]) -> Table:
    ranked = sorted(inputs, key=lambda each: get_args(Basis).index(each.basis))
    return cells.table(("Input", "Value", "Unit", "Basis", "Source"), map(_input_row, ranked))


def period(first: datetime.datetime | None, last: datetime.datetime | None) -> str:
    if not (first and last):
        return "none yet"
    start, end = (f"{each.astimezone(datetime.UTC):%Y-%m-%d %H:%M}" for each in (first, last))
    return f"{start} to {end.removeprefix(start[:11])} UTC"


def _input_row(each: Input) -> tuple[Cell, ...]:
    source = f"{each.source}, {each.date}" if each.date else each.source
    if isinstance(each.value, str):
        return each.name, each.value, each.unit, cells.basis(each.basis), source
    value = cells.quantity(each.value, each.unit)
    return each.name, value, cells.unit_words(each.unit), cells.basis(each.basis), source


def _particulars(decision: Decision) -> Table:
    rules = decision.rules
    hosts = "All" if "*" in rules.ruled_out_hosts else ", ".join(rules.ruled_out_hosts)
    rows: list[tuple[str, Cell]] = [
        ("Experiment", f"{decision.experiment}, with the policy {decision.policy}"),
        ("Tasks", period(decision.first_task_at, decision.last_task_at)),
        *(
            ("Left out", f"{period(each.start, each.end)}. {each.reason}".strip())
            for each in rules.excluded_periods
        ),
        *(("Scenario", change) for change in decision.overrides),
        ("SLO", _slo(decision.slo)),
        ("Quality margin", f"{rules.quality_margin * 100:g} points of acceptance"),
        ("Required saving", cells.share(rules.required_saving)),
        ("Confidence of intervals", f"{(1 - rules.alpha) * 100:g}%"),
        *((("APIs", "Excluded by the config"),) if rules.api_excluded else ()),
        *((("Hosts ruled out", hosts),) if rules.ruled_out_hosts else ()),
        ("Prices as of", decision.date.isoformat()),
        ("Ledger hash", decision.ledger_hash),
        ("Config hash", decision.config_hash),
    ]
    return replace(cells.table(("Item", "Value"), rows), numeric=(False, False))


def _slo(slo: Slo | None) -> str:
    if slo is None or not slo.has_limits:
        return "None"
    limits = ((slo.ttft_ms, "to the first token"), (slo.tpot_ms, "per token"), (slo.latency_ms, "in all"))
    words = ", ".join(f"{figures.duration(limit)} {what}" for limit, what in limits if limit)
    return f"{words}, for {slo.attainment * 100:g}% of requests"
