"""`breakeven replay`: send a file of requests to every endpoint of an experiment."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from models.errors import BreakevenError
from router.experiments.replay.options import DEFAULT_BUDGET_USD, LoggedAnswers, ReplayOptions
from tui.commands.common.options import FiniteRange, config_option, experiment_option, json_option
from tui.commands.common.workload_options import workload_options
from tui.terminal.console import console, plain, print_json, remark
from tui.terminal.figures import count, marked, percent, usd
from tui.terminal.long_run import run_interruptibly, someone_can_answer

if TYPE_CHECKING:
    from router.experiments.replay.plan import ReplayPlan
    from router.experiments.replay.run import Replay

ASK_ABOVE_USD = 1.0
PROGRESS_LINE_EVERY_S = 10
_POSITIVE = FiniteRange(min=0, min_open=True)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@config_option
@experiment_option
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Replay only the first N requests.")
@click.option(
    "--budget",
    "budget_usd",
    type=FiniteRange(min=0),
    metavar="USD",
    default=DEFAULT_BUDGET_USD,
    show_default=True,
    help="The most to spend on this file, counting the judge and earlier runs.",
)
@click.option(
    "--concurrency", type=click.IntRange(1, 1000), default=8, show_default=True, help="Requests in flight."
)
@click.option("--rpm", "requests_per_minute", type=_POSITIVE, help="Requests a minute to each endpoint.")
@click.option("--tpm", "tokens_per_minute", type=_POSITIVE, help="Tokens a minute to each endpoint.")
@click.option(
    "--logged-answers",
    type=click.Choice(get_args(LoggedAnswers)),
    default="same-model",
    show_default=True,
    help="When to use an answer in the file in place of a call to the baseline.",
)
@click.option(
    "--stream/--no-stream",
    default=None,
    help="Stream the replies. By default, follow the file, or stream if the SLO limits TTFT or TPOT.",
)
@click.option(
    "--round", type=click.IntRange(1, 10**6), default=1, help="Raise this to send every request again."
)
@click.option("--dry-run", is_flag=True, help="Check the file and estimate the spend. Send nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before spending.")
@workload_options
@json_option
def command(
    config_path: Path, experiment: str | None, dry_run: bool, yes: bool, as_json: bool, **given: Any
) -> None:
    """Send every request in FILE to the baseline and to each candidate, and grade the answers.

    FILE is anything that `breakeven workload` reads and that holds prompts. It is checked to the end before
    the first call. Run the same command again to resume: no answer in the ledger is paid for twice.
    """
    from router.emulator.launch import emulated
    from router.experiments.replay.plan import plan_replay
    from router.experiments.replay.run import Replay, only_replay
    from router.ledger.journal import open_journal
    from router.settings.load import load_settings

    settings = load_settings(config_path)
    options = ReplayOptions(experiment=settings.pick_experiment(experiment), **given)
    replay = None
    with only_replay(settings, options.experiment):
        plan = plan_replay(settings, options)
        _announce(plan, options)
        if plan.to_send and not dry_run:
            if not yes and plan.estimated_usd > ASK_ABOVE_USD and someone_can_answer():
                click.confirm("Go on?", abort=True, err=True)
            with emulated(settings) as served, open_journal(served, "replay") as journal:
                replay = Replay(served, options, plan, journal)
                with _progress(plan.to_send) as show:
                    run_interruptibly(lambda stop: replay.run(stop, show), patient=True)
                journal.flush()
    outcome = _outcome(plan, options, replay)
    if as_json:
        print_json(outcome)
    elif not dry_run and (not replay or replay.finished):
        _print(plan, outcome)
    if replay:
        _explain_end(replay, options, outcome["unfinished"])


def _announce(plan: "ReplayPlan", options: ReplayOptions) -> None:
    if done := plan.requests - plan.to_send:
        anew = "" if plan.to_send else f" To send them anew, pass --round {options.round + 1}."
        remark(f"{count(done)} of {count(plan.requests)} requests are in the ledger already.{anew}")
    if plan.to_send:
        logged = f" The file has the baseline's answer to {count(plan.logged_answers)}."
        remark(
            f"{count(plan.to_send)} request{'s' * (plan.to_send != 1)} to send to {', '.join(plan.arms)}."
            f"{logged if plan.logged_answers else ''} Estimated spend: {usd(plan.estimated_usd)}, "
            f"with {usd(max(0, options.budget_usd - plan.spent_before_usd))} left in the budget."
        )
    for note in plan.notes:
        remark(note)


@contextmanager
def _progress(total: int) -> Iterator[Callable[["Replay"], None]]:
    stderr, shown_at = console(stderr=True), time.monotonic()
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        bar = progress.add_task("", total=total)

        def show(replay: "Replay") -> None:
            nonlocal shown_at
            spent = f"{usd(replay.budget.spent_usd)} spent"
            progress.update(bar, completed=replay.finished, description=spent)
            if not stderr.is_terminal and time.monotonic() - shown_at > PROGRESS_LINE_EVERY_S:
                shown_at = time.monotonic()
                remark(f"{count(replay.finished)} of {count(total)} requests, {spent}")

        yield show


def _outcome(plan: "ReplayPlan", options: ReplayOptions, replay: "Replay | None") -> dict[str, Any]:
    sent = replay.finished if replay else 0
    return {
        "experiment": options.experiment,
        "requests": plan.requests,
        "already_done": plan.requests - plan.to_send,
        "sent": sent,
        "unfinished": plan.to_send - sent,
        "left_out": plan.left_out,
        "estimated_usd": plan.estimated_usd,
        "spent_usd": replay.budget.spent_usd if replay else 0.0,
        "spent_before_usd": plan.spent_before_usd,
        "unpriced": plan.unpriced,
        "budget_usd": options.budget_usd,
        "stopped": replay.stopped if replay else None,
        "arms": plan.tally.arms,
        "notes": plan.notes,
    }


def _print(plan: "ReplayPlan", outcome: dict[str, Any]) -> None:
    table = Table("Endpoint", box=None, pad_edge=False)
    for heading in ("Tasks", "Accepted", "Share", "Errors", "Ungraded"):
        table.add_column(heading, justify="right")
    for name, arm in plan.tally.arms.items():
        graded = arm.tasks - arm.ungraded
        share = percent(arm.accepted / graded if graded else None)
        cells = count(arm.tasks), count(arm.accepted), share, count(arm.errors), count(arm.ungraded)
        table.add_row(plain(marked(name, emulated=arm.emulated)), *cells)
    out = console()
    out.print(table)
    for name, arm in plan.tally.arms.items():
        if arm.last_error:
            out.print(plain(f"The last error of {name}: {arm.last_error}", "yellow"))
        if arm.last_ungraded:
            remedy = "Once that is fixed, `breakeven grade` grades the stored answers."
            out.print(plain(f"An answer of {name} is ungraded by {arm.last_ungraded}. {remedy}", "yellow"))
    unknown = f", and an unknown amount at {', '.join(plan.unpriced)}" if plan.unpriced else ""
    next_step = "" if outcome["unfinished"] else " Next: breakeven verdict"
    out.print(f"This run spent {usd(outcome['spent_usd'])}{unknown}.{next_step}")


def _explain_end(replay: "Replay", options: ReplayOptions, unfinished: int) -> None:
    left = f"Requests left: {count(unfinished)}."
    if replay.stopped == "budget":
        remark(f"Stopped to keep within {usd(options.budget_usd)}. {left} Raise --budget to resume.")
    elif replay.stopped:
        raise BreakevenError(
            f"{replay.failure if replay.stopped == 'failure' else 'Interrupted.'} "
            f"{left} The same command resumes."
        )
