"""The first tab: the verdict, what each way of serving costs, and what to do next."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult

from models.decision.results.decision import Decision
from models.decision.results.options import Option, Progress
from models.wording import about, span
from tui.dashboard.break_even import PER, break_even_drawing
from tui.dashboard.data import DashboardData
from tui.dashboard.page import Page, SideBySide
from tui.dashboard.widgets.bars import Bar, Bars
from tui.dashboard.widgets.chart import LineChart
from tui.dashboard.widgets.panel import Panel
from tui.terminal.console import plain
from tui.terminal.figures import usd
from tui.terminal.quotes_view import quotes_caveat, render_quotes
from tui.terminal.summary import plan_facts, risks
from tui.terminal.tables import hanging, labelled_lines
from tui.terminal.verdict_notes import findings, money
from tui.terminal.verdict_view import with_next_step

SHORT_LIST = 4
_METER_COLUMNS = 12
_LONGEST_BAR_OVER_API = 3


class VerdictPage(Page):
    TITLE = "Verdict"
    EXPLANATIONS = {
        "Verdict": "Justified: the whole cost interval is under the API's, the whole quality interval is "
        "within the margin, the SLO holds, and nothing rests on weak evidence. Not justified: a whole "
        "interval is on the wrong side. Otherwise undecided.",
        "Cost per accepted": "Total cost over total accepted outputs. For the API it is metered. For GPUs it "
        "is the fleet that the whole demand needs, not what the trial endpoint happened to serve. A late "
        "answer does not count where an SLO is set.",
        "Bars": "▇ runs to the low end of the interval, ░ spans it, and ┃ is the estimate. ▶ goes off the "
        "scale. Intervals hold however often you look. ✓ justified, × not justified, ? undecided.",
        "Savings": "The cash saved is the API's bill less the running costs, and the cash up front divided "
        "by it is the payback. The net saving also counts the purchase, spread over its term with interest.",
        "Overflow": "The fleet takes the base load, and the API takes the peaks.",
        "Progress": "Independent samples so far, against about how many would settle the verdict.",
        "Break-even": "Cost per 1,000 accepted outputs by daily volume. The teeth are whole nodes being "
        "added.",
        "Evidence": "Measured: seen on real endpoints. Modelled: from the serving model. Emulated: from the "
        "emulator, which proves nothing. Hardware prices are assumed unless you gave a quote.",
    }

    def compose(self) -> ComposeResult:
        yield Panel("", id="sentence")
        with SideBySide():
            yield Panel("Why", id="reasons")
            yield Panel("What could make it wrong", id="warnings")
        with SideBySide():
            yield Panel(f"Cost per {PER:,} accepted outputs", id="costs")
            yield LineChart(id="break-even")
        yield Panel("Quotes", id="quotes")
        yield Panel("Figures", id="figures")
        yield Panel(f"Every option, per {PER:,} accepted outputs", id="options")

    def draw(self, data: DashboardData) -> None:
        decision = data.decision
        sentence = self.query_one("#sentence", Panel)
        sentence.border_title = self.sign(decision.verdict, decision.verdict.replace("_", " ").upper())
        sentence.set_classes(["box", decision.verdict])
        progress = [("Progress", _progress(decision.progress))] * (decision.verdict == "undecided")
        facts = [*plan_facts(decision), *progress]
        sentence.show(
            [plain(decision.sentence, "bold"), with_next_step(facts, decision, data.scope.config_path)]
        )
        for costs in self.query("#costs, #options"):
            costs.border_subtitle = "GPU costs rest on assumed prices" if decision.deployments else ""
        self.query_one("#costs", Panel).show(self._costs(decision))
        self.query_one(LineChart).show(break_even_drawing(decision))
        self.query_one("#reasons", Panel).show(
            [self.signed((each.status, each.text) for each in decision.reasons)]
        )
        doubts = risks(decision, everything=False)
        minor = [("Warning", each) for each in risks(decision) if each not in doubts]
        notes = [*money(decision), *findings(decision, everything=False), *minor]
        self.query_one("#figures", Panel).show([labelled_lines(notes)] if notes else [])
        self.query_one("#quotes", Panel).show(
            [render_quotes(decision.quotes, quotes_caveat(decision))] if decision.quotes else []
        )
        every = [self._option_bar(option) for option in decision.options]
        self.query_one("#options", Panel).show(
            [_bars(decision, every)] if len(every) > SHORT_LIST + 2 else []
        )
        self.query_one("#warnings", Panel).show(
            [hanging((plain("-"), each) for each in doubts)] if doubts else []
        )

    def _costs(self, decision: Decision) -> Iterator[RenderableType]:
        named = ("api", decision.headline_option, decision.best_option)
        others = [each.id for each in decision.options if each.id not in named][:SHORT_LIST]
        shown = [each for each in decision.options if each.id in (*named, *others) or each.kind == "hosted"]
        yield _bars(decision, [self._option_bar(each) for each in shown])

    def _option_bar(self, option: Option) -> Bar:
        cost = option.cost_per_accepted_usd
        note = Text.assemble(
            self.sign(option.verdict) if option.verdict else " ", (f" {option.basis}", "dim")
        )
        return Bar(
            option.label,
            cost,
            _per_thousand(cost.value if cost else None),
            note,
            self.colour(option.kind == "api"),
        )


def _bars(decision: Decision, bars: list[Bar]) -> Bars:
    api = decision.option("api")
    cost = api.cost_per_accepted_usd if api else None
    return Bars(bars, cost.high * _LONGEST_BAR_OVER_API if cost else None)


def _per_thousand(cost_usd: float | None) -> str:
    return usd(None if cost_usd is None else cost_usd * PER)


def _progress(progress: Progress) -> str:
    conditions = f"{progress.conditions_met} of {progress.conditions} conditions met"
    needed, share = progress.clusters_needed, progress.share
    if needed is None or share is None or share >= 1:
        share = progress.conditions_met / max(1, progress.conditions)
        text = f"{conditions}, on {progress.clusters:,} samples"
    else:
        wait = f", in {span(progress.more_hours)}" if progress.more_hours else ""
        text = f"{progress.clusters:,} samples; about {about(needed)} may settle it{wait}"
    filled = int(share * _METER_COLUMNS)
    return f"{'▇' * filled}{'░' * (_METER_COLUMNS - filled)} {text}"
