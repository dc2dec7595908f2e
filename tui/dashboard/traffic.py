"""The second tab: the latest traffic, its latency and faults, and what the experiment has spent."""

from collections.abc import Callable, Iterator

from textual.app import ComposeResult
from textual.binding import Binding

from models.serving.slo import Slo
from models.wording import counted, span
from router.evidence.activity import Activity, EndpointActivity, Moment
from tui.dashboard.data import DashboardData
from tui.dashboard.page import Page, SideBySide
from tui.dashboard.widgets.chart import LineChart
from tui.dashboard.widgets.panel import Panel
from tui.dashboard.widgets.table import Cell, SortableTable, TableRow
from tui.terminal.drawing import ChartLine, Drawing
from tui.terminal.figures import count, marked, percent, usd
from tui.terminal.tables import labelled_lines


class TrafficPage(Page):
    TITLE = "Traffic"
    BINDINGS = [Binding("w", "app.next_span", "Time span")]
    EXPLANATIONS = {
        "Rate": "Requests a second that were answered or failed, replayed ones among them. Sweeps and drills "
        "are left out. Times are UTC.",
        "TTFT, TPOT, Reply": "Time to the first token, per output token, and to the end, as median / 99th "
        "percentile of the calls that succeeded. Only a streamed call has the first two.",
        "In SLO": "The share of successful calls that met every limit. A shadow endpoint is nearly idle, so "
        "this says nothing of its capacity.",
        "Errors": "The endpoint's own errors, timeouts and broken streams, retried or not.",
        "Skipped": "Copies that were not sent, as the endpoint was failing or busy, or the budget was spent.",
        "Ungraded": "Paired calls that say nothing of quality: the judge was down, the client hung up, or "
        "the endpoint was off. They are neither accepted nor rejected.",
        "Budget": "What shadow and judge calls for clients' traffic have cost, against `budget_usd`.",
    }

    def compose(self) -> ComposeResult:
        yield Panel("Summary", id="summary")
        with SideBySide():
            yield SortableTable(
                "Calls", ("Endpoint", "Calls", "Served", "Errors", "Skipped", "Ungraded"), id="calls"
            )
            yield SortableTable(
                "Latency, median/p99", ("Endpoint", "In SLO", "TTFT ms", "TPOT ms", "Reply s"), id="times"
            )
        with SideBySide():
            yield LineChart(id="rate")
            yield LineChart(id="latency")

    def differs(self, shown: DashboardData, data: DashboardData) -> bool:
        return shown is not data

    def draw(self, data: DashboardData) -> None:
        activity, slo = data.activity, data.decision.slo
        self.query_one(Panel).show([labelled_lines(_summary(data))])
        self.query_one("#calls", SortableTable).show([_calls_row(each) for each in activity.endpoints])
        self.query_one("#times", SortableTable).show([_times_row(each, slo) for each in activity.endpoints])
        basis = (
            "emulated" if any(each.emulated and each.served for each in activity.endpoints) else "measured"
        )
        self.query_one("#rate", LineChart).show(_rate(activity, basis))
        self.query_one("#latency", LineChart).show(_latency(activity, slo, basis))


def _summary(data: DashboardData) -> Iterator[tuple[str, str]]:
    activity, decision, spend = data.activity, data.decision, data.decision.spend
    if not activity.timeline:
        yield "Traffic", "None yet. Send requests through `breakeven serve`, or run `breakeven replay FILE`."
        return
    requests = sum(each.requests for each in activity.timeline)
    shown_s = activity.timeline[-1].start_s - activity.timeline[0].start_s + activity.bin_s
    shown = counted(round(shown_s), "second") if shown_s < 90 else span(shown_s / 3600)
    failures = sum(each.failures for each in activity.timeline)
    yield (
        "Traffic",
        f"{counted(requests, 'request')} over {shown}; {failures:,} failed. Policy: {decision.policy}.",
    )
    if replayed := data.evidence.replayed_tasks:
        yield "Replay", f"{counted(replayed, 'task')} replayed so far. They show here, but are never demand."
    if slo := decision.slo:
        limits = {"to the first token": slo.ttft_ms, "a token": slo.tpot_ms, "in all": slo.latency_ms}
        named = ", ".join(f"{limit:,g} ms {name}" for name, limit in limits.items() if limit)
        yield "SLO", f"{named or 'No limit'}, for {slo.attainment * 100:g}% of requests."
    own = f"{usd(spend.shadow_usd)} in trial calls and {usd(spend.judge_usd)} for the judge"
    in_all = f"{usd(spend.served_usd)} serving clients; {own}" if spend.tasks else own
    emulated = any(each.emulated for each in activity.endpoints)
    yield "Spend", f"Since the start: {marked(in_all, emulated=emulated)}."
    budget_usd = data.settings.experiments[decision.experiment].budget_usd
    spent = usd(activity.budget_spent_usd)
    if budget_usd:
        yield (
            "Budget",
            f"{spent} of {usd(budget_usd)} spent ({percent(activity.budget_spent_usd / budget_usd, 0)}).",
        )
    else:
        yield "Budget", f"{spent} spent, of a budget of $0."


def _calls_row(each: EndpointActivity) -> TableRow:
    counts = (each.calls, each.served, each.errors, each.shed, each.ungraded)
    name = Cell(marked(each.endpoint, emulated=each.emulated))
    return TableRow((each.endpoint,), [name, *(Cell(count(number), number) for number in counts)])


def _times_row(each: EndpointActivity, slo: Slo | None) -> TableRow:
    in_slo = 1 - each.late / each.answered if each.answered and slo and slo.has_limits else None
    missed = "× " if slo and in_slo is not None and in_slo < slo.attainment else ""
    cells = [
        Cell(marked(each.endpoint, emulated=each.emulated)),
        Cell("-" if in_slo is None else missed + percent(in_slo), in_slo),
        _times(each.ttft_ms, lambda ms: f"{ms:.0f}"),
        _times(each.tpot_ms, lambda ms: f"{ms:.0f}"),
        _times(each.latency_ms, lambda ms: f"{ms / 1000:.1f}"),
    ]
    return TableRow((each.endpoint,), cells)


def _times(times_ms: list[float] | None, text: Callable[[float], str]) -> Cell:
    return Cell("/".join(map(text, times_ms)), times_ms[1]) if times_ms else Cell("-")


def _rate(activity: Activity, basis: str) -> Drawing:
    first_s = activity.timeline[0].start_s if activity.timeline else 0
    by_bin = {round((each.start_s - first_s) / activity.bin_s): each for each in activity.timeline}

    def line(label: str, counted: Callable[[Moment], int]) -> ChartLine:
        counts = [
            counted(by_bin[index]) if index in by_bin else 0 for index in range(max(by_bin, default=-1) + 1)
        ]
        points = [
            (first_s + index * activity.bin_s, each / activity.bin_s) for index, each in enumerate(counts)
        ]
        return ChartLine(label, points if any(counts) else ())

    lines = [line("all", lambda each: each.requests), line("failed", lambda each: each.failures)]
    return Drawing(f"Requests a second ({basis})", lines, x_is_time=True)


def _latency(activity: Activity, slo: Slo | None, basis: str) -> Drawing:
    streamed = any(each.ttft_ms for each in activity.timeline)
    timed = [
        (each.start_s, ms)
        for each in activity.timeline
        if (ms := each.ttft_ms if streamed else each.latency_ms)
    ]
    lines = [
        ChartLine(label, [(at_s, ms[index]) for at_s, ms in timed])
        for index, label in enumerate(("median", "p99"))
    ]
    if timed and (limit_ms := slo and (slo.ttft_ms if streamed else slo.latency_ms)):
        lines.append(ChartLine("SLO", [(timed[0][0], limit_ms), (timed[-1][0], limit_ms)]))
    what = "first token" if streamed else "end of the reply"
    return Drawing(f"Clients' wait for the {what}, ms ({basis})", lines, x_is_time=True)
