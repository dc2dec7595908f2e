import pytest
from textual.widgets import Input

from models.interval import Interval
from router.ledger.schema.rows import TextRow
from tests.support.cli import run, run_json
from tests.support.configs import settings_from, write_config
from tests.support.experiments import config, paired
from tests.support.ledgers import NOON, write_rows
from tests.support.screens import dashboard, press, screen_text, see, settle
from tui.dashboard.widgets.bars import draw
from tui.terminal.drawing import ChartLine, ChartMark, Drawing, plot_rows

HOSTILE = "[bold red]x[/] \x1b[2J"


def rows(numbers):
    """The candidate fails every fourth task, and those are tagged `hard`."""
    for number in numbers:
        name, hard = f"task{number:03}", number % 4 == 0
        timing = {"ttft_ms": 400, "tpot_ms": 20, "latency_ms": 5000}
        yield from paired(
            name, (True, not hard), at=NOON + number, tags=["hard" if hard else HOSTILE], api=timing
        )
        request = f'{{"messages": [{{"role": "user", "content": "Question {number}"}}]}}'
        yield TextRow(task_id=name, written_at=NOON, request_json=request)
        for arm in ("api", "trial"):
            yield TextRow(
                task_id=name, written_at=NOON, attempt_id=f"{name}-{arm}", answer=f"{arm} said {HOSTILE}"
            )


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    document = config(demand={"requests_per_day": 2_000_000}, slo={"ttft_ms": 1500}, budget_usd=50)
    document["experiments"]["idle"] = {"baseline": "api", "candidates": ["trial"]}
    settings = settings_from(tmp_path_factory.mktemp("experiment"), document)
    write_rows(settings, rows(range(240)), sealed=True)
    return settings.path


async def test_it_opens_on_the_verdict_that_the_command_gives(path):
    async with dashboard(path) as pilot:
        await see(pilot, "Whole bill")
        await press(pilot, "1")
        shown = await see(pilot, "Cost per 1,000 accepted outputs")
        assert "NOT JUSTIFIED" in shown
        decision = pilot.app.data.decision.model_dump(mode="json")
        assert "$2.00" in shown and "today 2M" in shown
        await press(pilot, "question_mark")
        await see(pilot, "Total cost over total accepted outputs")
        await press(pilot, "escape", "2")
        shown = await see(pilot, "240 requests")
        assert "400/400" in shown and "of $50.00 spent" in shown
        await pilot.click("Tabs", offset=(56, 0))
        await see(pilot, "Communication")
        await press(pilot, "x", "1")
        await see(pilot, "UNDECIDED")
        assert pilot.app.data.decision.experiment == "idle"
    assert decision == run_json("verdict", "--config", path, "--experiment", "support")


async def test_a_reason_opens_its_tasks_and_their_answers_as_plain_text(path):
    async with dashboard(path) as pilot:
        await press(pilot, "3", "tab", "enter")
        await see(pilot, "The latest 60 tasks")
        await press(pilot, "slash", *"n 232", "enter", "enter")
        shown = await see(pilot, r"trial said [bold red]x[/] \x1b[2J")
        assert all(text in shown for text in ("api said", "✓ accepted", "× rejected", "Question 232"))
        await press(pilot, "escape", "escape")
        await see(pilot, "Rejections")


async def test_tables_are_filtered_and_sorted_and_keep_their_row_over_a_refresh(path):
    async with dashboard(path) as pilot:
        table = pilot.app.query_one("#acceptance")
        await press(pilot, "3", "slash", *"HARD")
        await see(pilot, "2 of 6 match")
        await press(pilot, "escape", "down", *"s" * 8)
        assert [row.cells[3].order for row in table.shown] == [0, 0.75, 1, 1, 1, 1]
        await press(pilot, "r")
        await settle(pilot)
        assert table.chosen.key == ("trial", "hard", None)


async def test_a_what_if_moves_the_verdict_and_is_exported(path):
    async with dashboard(path) as pilot:
        await press(pilot, "5", "tab", "1", ",", "5")
        await see(pilot, "'1,5' is not a number")
        await press(pilot, "backspace", "backspace", "M")
        pilot.app.query_one("#other", Input).value = "quality_margin=0.5"
        pilot.app.query_one("#input", Input).value = "10"
        await see(pilot, "? Undecided")
        await see(pilot, "price.input=10")
        tried = pilot.app.page.tried
        await press(pilot, "escape", "e")
        await see(pilot, "Wrote")
    changes = [word for change in tried.overrides for word in ("--set", change)]
    assert tried.model_dump(mode="json") == run_json(
        "verdict", "--config", path, "--experiment", "support", *changes
    )
    assert tried.demand.requests_per_day == 1e6
    [report] = path.parent.glob("support-what-if-*.html")
    assert "quality_margin=0.5" in report.read_text()


async def test_it_waits_for_traffic_follows_it_pauses_and_survives_a_broken_config(tmp_path):
    document = config()
    del document["deployments"], document["endpoints"]["trial"]["deployment"]
    settings = settings_from(tmp_path, document)
    async with dashboard(settings.path, (80, 24), refresh_s=0.2) as pilot:
        await see(pilot, "Waiting for traffic")
        write_rows(settings, rows(range(1)))
        await see(pilot, "UNDECIDED")
        for tab, text in (("3", "Acceptance"), ("4", "None to show"), ("5", "Outcome"), ("2", "1 request ")):
            await press(pilot, tab)
            await see(pilot, text)
        await press(pilot, "p")
        await settle(pilot)
        write_rows(settings, rows(range(1, 9)))
        pilot.app._due_at = 0
        pilot.app._tick()
        await settle(pilot)
        assert "PAUSED" in screen_text(pilot) and "9 requests" not in screen_text(pilot)
        await press(pilot, "p")
        await see(pilot, "9 requests")
        write_config(tmp_path, document | {"ledgr": "x"})
        assert "9 requests" in await see(pilot, "ledgr is not a known key")


def test_without_a_terminal_it_points_to_the_other_commands(path):
    result = run("dashboard", "--config", path)
    assert (result.exit_code, "breakeven verdict" in result.stderr) == (2, True)


def test_a_mark_stands_on_the_row_of_a_line_at_its_height():
    for height in range(1, 20):
        lines = [
            ChartLine("flat", [(0, height), (5, height), (9, height)]),
            ChartLine("top", [(0, 20), (9, 20)]),
        ]
        [row] = (
            row
            for row in plot_rows(Drawing("", lines, [ChartMark("", "X", 5, height)]), 30, 12)
            if "X" in row
        )
        assert sum("\u2800" < cell <= "\u28ff" for cell in row) > 20, height


def test_times_are_ticked_on_the_clock():
    hour = Drawing("", [ChartLine("", [(NOON + 200, 1), (NOON + 3800, 2)])], x_is_time=True)
    assert plot_rows(hour, 70, 8)[-1].split() == ["12:15", "12:30", "12:45", "13:00"]


def test_a_bar_shows_its_interval_and_says_when_it_runs_off_the_scale():
    assert draw(Interval(value=5, low=3, high=7), 10, 10) == "▇▇▇░┃░░   "
    assert draw(Interval(value=50, low=8, high=70), 10, 10) == "▇▇▇▇▇▇▇▇░▶"
