"""One picture of each screen. `scripts/test tests/tui/dashboard --snapshot-update` renews them."""

from pathlib import Path

import pytest

from router.evidence.activity import Activity, EndpointActivity, Moment
from router.ledger.schema.rows import TextRow
from tests.support.configs import settings_from
from tests.support.evidence import NOW, decision, evidence
from tests.support.experiments import config, paired
from tests.support.ledgers import NOON, write_rows
from tests.support.screens import press, settle
from tui.dashboard import app
from tui.dashboard.data import DashboardData

ACTIVITY = Activity(
    bin_s=60,
    timeline=tuple(
        Moment(
            NOW - 3600 + 60 * minute, 1500 + 12 * minute, 200 * (minute == 40), [520, 1100 + 9 * minute], None
        )
        for minute in range(60)
    ),
    endpoints=(
        EndpointActivity(
            "api", 111_240, 111_240, 200, 0, 3, 111_040, 1400, [520, 1350], [14, 27], [3600, 12_400], False
        ),
        EndpointActivity("trial", 5560, 0, 4, 12, 3, 5544, 0, [140, 360], [16, 22], [4100, 9800], False),
    ),
    budget_spent_usd=1.8,
)


def fixed_dashboard(folder, monkeypatch, case):
    """The real app on a Decision of a fixed date, so that no price list or clock moves the picture."""
    settings = settings_from(folder, config(budget_usd=50))
    request = '{"messages": [{"role": "user", "content": "What do 3 boxes of 24 hold?"}]}'
    texts = [
        TextRow(task_id="one", written_at=NOON, request_json=request, expected_json="72"),
        TextRow(task_id="one", written_at=NOON, attempt_id="one-api", answer="They hold 72."),
        TextRow(task_id="one", written_at=NOON, attempt_id="one-trial", answer="3 + 24 = 27."),
    ]
    write_rows(settings, [*paired("one", (True, False), tags=["billing"]), *texts])
    monkeypatch.setattr(
        app,
        "read",
        lambda subject, _: DashboardData(subject, settings, evidence(), decision(case), ACTIVITY, None),
    )
    monkeypatch.chdir(folder)  # The next step's command would name a config in any other place.
    return app.Dashboard(Path(settings.path.name), refresh_s=3600)


@pytest.mark.parametrize(
    ("case", "size", "keys"),
    [
        pytest.param("justified", (160, 50), "1", id="verdict"),
        pytest.param("justified", (80, 24), "2", id="traffic"),
        pytest.param("not_justified", (80, 24), "t 3", id="quality"),
        pytest.param("not_justified", (80, 24), "3 enter", id="tasks"),
        pytest.param("not_justified", (80, 24), "3 enter enter", id="answers"),
        pytest.param("justified", (160, 50), "t 4", id="topology"),
        pytest.param("undecided", (80, 24), "5", id="what-if"),
        pytest.param("undecided", (80, 24), "question_mark", id="help"),
    ],
)
def test_screen(snap_compare, tmp_path, monkeypatch, case, size, keys):
    async def press_keys(pilot):
        for key in keys.split():
            await settle(pilot)
            await press(pilot, key)
        await settle(pilot)

    assert snap_compare(
        fixed_dashboard(tmp_path, monkeypatch, case), terminal_size=size, run_before=press_keys
    )
