"""`breakeven report`: write the decision to files."""

from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path

import click

from models.errors import InputError
from models.text import printable
from tui.commands.common.options import config_option, json_option, one_experiment_option
from tui.terminal.console import print_json, remark

MOST_EXAMPLES = 100


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is not a time. Write 2026-03-14 or 2026-03-14T09:30.") from None


@click.command()
@config_option
@one_experiment_option
@click.option(
    "-o",
    "--output",
    "outputs",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    required=True,
    help="The file to write or replace: .html, .pdf, .md, .json, .csv or .xlsx. Repeat it to write "
    "several formats from the same data.",
)
@click.option(
    "--since",
    metavar="TIME",
    callback=_moment,
    help="Count only tasks from this time on, such as 2026-03-14 or 2026-03-14T09:30. In UTC, unless it "
    "names an offset.",
)
@click.option("--until", metavar="TIME", callback=_moment, help="Count only tasks before this time.")
@click.option(
    "--set",
    "overrides",
    metavar="KEY=VALUE",
    multiple=True,
    help="Report on a scenario, such as demand.requests_per_day=5e6. Page one names it. "
    "Repeat it for more keys.",
)
@click.option(
    "--examples",
    "most_examples",
    metavar="[N]",
    type=click.IntRange(0, MOST_EXAMPLES),
    is_flag=False,
    flag_value=5,
    default=0,
    help="Add the prompts and answers of N tasks (5 if N is left out), first those on which the endpoints "
    "disagree. Without it, the report holds none.",
)
@json_option
def command(
    config_path: Path,
    experiment: str | None,
    outputs: tuple[Path, ...],
    since: datetime | None,
    until: datetime | None,
    overrides: tuple[str, ...],
    most_examples: int,
    as_json: bool,
) -> None:
    """Export the decision as HTML, PDF, Markdown, JSON, CSV or XLSX.

    The first page is a complete summary for whoever approves the spending. In the workbook, the ownership
    and cash-flow sheets are live formulas. With several experiments, the report is on the whole bill.
    """
    from models.decision.results.decision import Decision
    from router.evidence.examples import disputed_examples
    from router.rollup.calls import Window
    from router.settings.load import load_settings
    from router.verdicts.whole_bill import decide_each, decide_named_or_all
    from tui.report.charts.spec import can_draw
    from tui.report.page import NO_CHARTS
    from tui.report.write import check_destination, write_report

    for path in outputs:
        check_destination(path, with_examples=bool(most_examples))
    if since and until and until <= since:
        raise InputError("--until must be later than --since. A date alone means its first moment.")
    settings, window = load_settings(config_path, overrides), Window(since, until)
    decision = decide_named_or_all(settings, experiment, overrides=overrides, window=window)
    if isinstance(decision, Decision):
        experiments = {decision.experiment: decision}
    else:
        experiments = decide_each(settings, overrides=overrides, window=window)
    if (since or until) and not any(each.first_task_at for each in experiments.values()):
        raise InputError(
            f"There is no task in that window for {', '.join(experiments)}. Widen --since and --until; "
            "times are in UTC."
        )
    if since or until:
        whole = decide_named_or_all(settings, experiment, overrides=overrides)
        decision = decision.model_copy(update={"verdict_on_all_tasks": whole.verdict})
    disputed = [
        disputed_examples(settings, name, window, most_examples) for name in experiments if most_examples
    ]
    examples = [each for in_turn in zip_longest(*disputed) for each in in_turn if each][:most_examples]
    if most_examples and not examples:
        remark("There are no examples to add: the ledger holds no text of a paired task.")
    if not can_draw() and any(path.suffix.lower() in (".html", ".htm", ".pdf") for path in outputs):
        remark(NO_CHARTS)
    if not as_json:
        click.echo(printable(decision.sentence))
    for path in outputs:
        write_report(decision, path, examples, experiments)
        if not as_json:
            click.echo(printable(f"Wrote {path}"))
    if as_json:
        hashes = {"ledger_hash": decision.ledger_hash, "config_hash": decision.config_hash}
        print_json({"files": outputs, "verdict": decision.verdict, **hashes})
