"""The top line: which experiment, how fresh its data is, and whether any of it is emulated."""

import time
from collections.abc import Sequence

from rich.text import Text

from tui.dashboard.data import DashboardData

LIVE_WITHIN_S = 60


def status_line(
    experiment: str, experiments: Sequence[str], data: DashboardData | None, paused: bool
) -> Text:
    parts = [Text("Breakeven", "bold"), Text(experiment, "bold")]
    if len(experiments) > 1 and experiment in experiments:
        parts[-1].append(f" ({experiments.index(experiment) + 1} of {len(experiments)})", "not bold")
    if paused:
        parts.append(Text(" PAUSED ", "reverse"))
    if data and data.decision.emulated:
        parts.append(Text(" EMULATED ", "reverse"))
    if data and (last := data.decision.last_task_at):
        live = not paused and abs(time.time() - last.timestamp()) < LIVE_WITHIN_S
        parts.append(
            Text(f"live, last task {last:%H:%M:%S} UTC" if live else f"last task {last:%Y-%m-%d %H:%M} UTC")
        )
    return Text("  ", no_wrap=True, overflow="ellipsis").join(parts)
