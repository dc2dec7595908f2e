"""`breakeven verdict`: print the decision."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from tui.commands.common.options import config_option, json_option, one_experiment_option
from tui.terminal.console import console, print_json

_UNIT_HOURS = {"h": 1, "d": 24, "w": 168}


def _ago(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    age = re.fullmatch(r"(\d{1,4}(?:\.\d+)?) ?(h|d|w)(?:ours?|ays?|eeks?)?", text.strip().lower())
    if not (age and float(age[1])):
        raise click.BadParameter(f"{text!r} is not a length of time. Write one like 12h, 7d or 4w.")
    return datetime.now(UTC) - timedelta(hours=float(age[1]) * _UNIT_HOURS[age[2]])


@click.command("verdict")
@config_option
@one_experiment_option
@click.option(
    "--set",
    "overrides",
    metavar="KEY=VALUE",
    multiple=True,
    help="Try a what-if without editing the config, such as demand.requests_per_day=5e6 or "
    "costs.term_years=3. Repeat it for more keys.",
)
@click.option("--all", "everything", is_flag=True, help="Add every option, input and scenario.")
@click.option(
    "--changes",
    "since",
    metavar="AGE",
    callback=_ago,
    help="Say what has changed in this time, and why: such as 12h, 7d or 4w.",
)
@click.option(
    "--compare",
    "rivals",
    metavar="A B",
    nargs=2,
    help="Compare two candidates head to head, on the tasks that both answered.",
)
@json_option
def command(
    config_path: Path,
    experiment: str | None,
    overrides: tuple[str, ...],
    everything: bool,
    since: datetime | None,
    rivals: tuple[str, str] | None,
    as_json: bool,
) -> None:
    """Show the decision: own, rent or stay on the API, with its reasons and the next step.

    With several experiments it gives one answer for the whole bill: what stays, what moves to a host, and
    what shares which fleet. It can read the ledger while the router is writing to it. The exit status is 0
    for any verdict.
    """
    from models.decision.results.decision import Decision
    from router.settings.load import load_settings
    from router.verdicts.changes import changes_since
    from router.verdicts.head_to_head import compare_candidates
    from router.verdicts.whole_bill import decide_named_or_all
    from tui.terminal.comparisons import render_changes, render_head_to_head
    from tui.terminal.verdict_view import print_decision, render_verdict
    from tui.terminal.whole_bill import render_whole_bill

    if since and rivals:
        raise click.UsageError("--changes and --compare answer different questions. Give one of them.")
    settings = load_settings(config_path, overrides)
    if rivals:
        found = compare_candidates(settings, experiment, *rivals, overrides=overrides)
        print_json(found) if as_json else console().print(render_head_to_head(found))
        return
    decision = decide_named_or_all(settings, experiment, overrides=overrides, frontiers=everything or as_json)
    if since:
        changes = changes_since(since, settings, decision, overrides)
        document = dict(decision) | {"changes": changes}
        print_json(document) if as_json else console().print(render_changes(changes, decision.sentence))
    elif as_json:
        print_json(decision)
    elif isinstance(decision, Decision):
        print_decision(render_verdict(decision, everything=everything, config_path=config_path), decision)
    else:
        print_decision(render_whole_bill(decision, everything=everything, config_path=config_path), decision)
