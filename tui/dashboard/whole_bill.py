"""The tab that leads when there are several experiments: one decision for the whole bill."""

from textual.app import ComposeResult
from textual.message import Message

from models.portfolio.results import Allocation, PlacedWorkload
from tui.dashboard.data import DashboardData
from tui.dashboard.page import Page, SideBySide
from tui.dashboard.widgets.panel import Panel
from tui.dashboard.widgets.table import Cell, SortableTable, TableRow
from tui.terminal import whole_bill as words
from tui.terminal.console import plain
from tui.terminal.figures import whole_usd
from tui.terminal.quotes_view import quotes_caveat, render_quotes
from tui.terminal.tables import hanging, labelled_lines
from tui.terminal.verdict_view import with_next_step

_HEADERS = ("Workload (API model)", "Action", "Today", "After")


class WholeBillPage(Page):
    TITLE = "Whole bill"
    EXPLANATIONS = {
        "Workload": "An experiment, or one tag of it if quality holds for only some tags. Rows in brackets "
        "are spend that no experiment covers.",
        "Action": "Stay on the API, move to a host, or move to a fleet. Workloads on a fleet share its nodes "
        "and its people. While a purchase is undecided, the table shows the plan if it is confirmed.",
        "After": "The workload's share of its fleet by GPU time, or its host's charge, plus what it still "
        "pays its API. Purchases are spread over their term. The rows add up to the total.",
        "Enter": "Opens the row's experiment. Its verdict there is for that experiment alone, with a fleet "
        "of its own. 0 comes back here.",
    }

    class Opened(Message):
        """A workload's row was chosen."""

        def __init__(self, experiment: str) -> None:
            super().__init__()
            self.experiment = experiment

    def compose(self) -> ComposeResult:
        yield Panel("", id="headline")
        yield SortableTable("", _HEADERS, id="placements", text_columns=2)
        with SideBySide():
            yield Panel("Plan", id="plan")
            yield Panel("Why", id="conditions")
        with SideBySide():
            yield Panel("What could make it wrong", id="risks")
            yield Panel("Why the rest stay", id="staying")
        yield Panel("Quotes", id="offers")

    def differs(self, shown: DashboardData, data: DashboardData) -> bool:
        return shown.whole_bill is not data.whole_bill

    def draw(self, data: DashboardData) -> None:
        if (decision := data.whole_bill) is None:
            return
        plan, sentence = decision.leading, self.query_one("#headline", Panel)
        sentence.border_title = self.sign(decision.verdict, decision.verdict.replace("_", " ").upper())
        sentence.set_classes(["box", decision.verdict])
        sentence.show(
            [plain(decision.sentence, "bold"), with_next_step([], decision, data.scope.config_path)]
        )
        table = self.query_one(SortableTable)
        table.border_title = (
            f"Dollars a month{'' if plan is decision else ', if confirmed'}. Enter opens a workload"
        )
        rows = [_row(each.experiment, name, _action(each, plan), each) for name, each in words.by_bill(plan)]
        headers = (*_HEADERS[:2], words.before_header(decision), _HEADERS[3])
        table.show([*rows, _row(None, words.TOTAL, "", plan)], headers)
        texts = {"#risks": decision.risks, "#staying": words.why_they_stay(plan)}
        for panel, lines in texts.items():
            self.query_one(panel, Panel).show(
                [hanging((plain("-"), each) for each in lines)] if lines else []
            )
        self.query_one("#plan", Panel).show([labelled_lines(words.plan_notes(decision))])
        self.query_one("#conditions", Panel).show(
            [self.signed((each.status, each.text) for each in decision.reasons)]
        )
        self.query_one("#offers", Panel).show(
            [render_quotes(decision.quotes, quotes_caveat(decision))] if decision.quotes else []
        )

    def on_data_table_row_selected(self) -> None:
        if (row := self.query_one(SortableTable).chosen) and row.key[0]:
            self.post_message(self.Opened(row.key[0]))


def _action(workload: PlacedWorkload, plan: Allocation) -> str:
    return words.action_words(workload, plan).replace("-Instruct", "")


def _row(experiment: str | None, name: str, action: str, bills: PlacedWorkload | Allocation) -> TableRow:
    amounts = (Cell(whole_usd(usd), usd) for usd in (bills.monthly_api_usd, bills.monthly_usd))
    model = f" ({bills.api_model})" if isinstance(bills, PlacedWorkload) and bills.api_model else ""
    cells = [Cell(name + model, style="bold" * (not action)), Cell(action), *amounts]
    return TableRow((experiment, name), cells)
