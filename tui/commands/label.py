"""`breakeven label`: collect a person's labels, to test the judge against."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from string import ascii_uppercase

import click
from rich.console import Console
from rich.rule import Rule

from models.errors import InputError
from models.evidence.judge import MIN_LABELS, JudgeAudit
from models.wording import points
from router.checks.rubric import shortened
from router.evidence.decide import decide_experiment
from router.ledger.journal import Journal, open_journal
from router.ledger.reader import open_ledger
from router.review.label import BlindPair, unlabelled_pairs
from router.review.label_sheet import read_sheet, write_sheet
from router.settings.load import load_settings
from router.settings.settings import Settings
from tui.commands.common.options import config_option, experiment_option, json_option
from tui.terminal.console import console, plain, print_json, remark
from tui.terminal.figures import count, percent

SHOWN_CONVERSATION_CHARS = 4000
_FILE = click.Path(dir_okay=False, path_type=Path)
_STATES = {
    "unchecked": f"Too few to test the checks: that takes at least {MIN_LABELS}.",
    "inconclusive": "The labels neither confirm nor contradict the checks yet.",
    "agrees": "The labels confirm what the checks say of quality.",
    "contradicts": "The labels contradict the checks, so the verdict is undecided. Fix them and regrade.",
}


@click.command()
@config_option
@experiment_option
@click.option(
    "--count",
    "pairs",
    type=click.IntRange(0, 100_000),
    default=300,
    show_default=True,
    help="The most pairs to show or export. 0 only reports on the labels so far.",
)
@click.option(
    "--export", "export_path", type=_FILE, help="Write blind pairs to this CSV file, to label there."
)
@click.option(
    "--import",
    "import_path",
    type=_FILE,
    help="Read labels from an exported file, or from one with the columns task_id, endpoint and accepted.",
)
@click.option("--labeller", metavar="NAME", help="Who labelled, to store with each label.")
@json_option
def command(
    config_path: Path,
    experiment: str | None,
    pairs: int,
    export_path: Path | None,
    import_path: Path | None,
    labeller: str | None,
    as_json: bool,
) -> None:
    """Label answers, to test the judge.

    It shows random pairs without saying who wrote which answer or how it was graded. Each pair is saved as
    you finish it. It then reports how often the checks agree with you, the corrected difference in
    acceptance, and how many more labels are needed.
    """
    if export_path and import_path:
        raise InputError("Give --export or --import, not both.")
    settings = load_settings(config_path)
    name = settings.pick_experiment(experiment)
    if export_path:
        _export(settings, name, export_path, pairs, as_json)
        return
    added = (
        _import(settings, name, import_path, labeller)
        if import_path
        else _ask(settings, name, pairs, labeller)
    )
    arms = decide_experiment(settings, name).arms
    checked = {arm: arms[arm].judge for arm in settings.experiments[name].candidates if arm in arms}
    if as_json:
        print_json({"labels_added": added, "candidates": checked})
        return
    console().print(f"Labels saved: {count(added)}.")
    for arm, judge in checked.items():
        console().print(
            plain("\n  ".join([f"{arm} against {settings.experiments[name].baseline}", *_lines(judge)]))
        )


def _draw(settings: Settings, name: str, pairs: int) -> list[BlindPair]:
    with open_ledger(settings) as ledger:
        drawn = list(islice(unlabelled_pairs(ledger, settings, name), pairs))
    if pairs and not drawn:
        remark("No pair is left to label. One needs stored text (`storage.text`) and a grade on both sides.")
    return drawn


def _export(settings: Settings, name: str, path: Path, pairs: int, as_json: bool) -> None:
    if not (drawn := _draw(settings, name, pairs)):
        raise InputError(f"{path} was not written: it would be empty.")
    write_sheet(path, drawn)
    if as_json:
        print_json({"file": str(path), "pairs": len(drawn)})
    else:
        steps = "Write yes or no under `accepted`, from the top down, and read it back with --import."
        console().print(plain(f"Wrote {count(len(drawn))} pairs to {path}. {steps}"))


def _import(settings: Settings, name: str, path: Path, labeller: str | None) -> int:
    with open_ledger(settings) as ledger:
        sheet = read_sheet(path, ledger, name, labeller)
    with open_journal(settings, "label") as journal:
        for row in sheet.rows:
            journal.append_waiting(row)
        journal.flush()
    if sheet.blank:
        remark(f"Rows left without a label: {count(sheet.blank)}. A pair counts once both answers have one.")
    return len(sheet.rows)


def _ask(settings: Settings, name: str, pairs: int, labeller: str | None) -> int:
    if not (drawn := _draw(settings, name, pairs)):
        return 0
    with open_journal(settings, "label") as journal:
        return _label_pairs(drawn, journal, labeller)


def _label_pairs(pairs: list[BlindPair], journal: Journal, labeller: str | None) -> int:
    screen, added = console(stderr=True), 0
    for number, pair in enumerate(pairs, 1):
        try:
            accepted = _label_pair(screen, pair, f"Pair {number} of {len(pairs)}") if pair.shown else {}
        except (click.Abort, KeyboardInterrupt):
            screen.print()
            break
        for row in [] if accepted is None else pair.rows(accepted, labeller):
            journal.append_waiting(row)
            added += 1
        journal.flush()
    return added


def _label_pair(screen: Console, pair: BlindPair, title: str) -> dict[str, bool] | None:
    """Ask whether each answer is acceptable. Return None if the user skips the pair."""
    _show(screen, pair, title, shortened(pair.conversation, SHOWN_CONVERSATION_CHARS))
    accepted = {}
    for letter, answer in zip(ascii_uppercase, pair.shown, strict=False):
        question = f"Accept {letter}? [y]es, [n]o, [s]kip the pair, [m]ore of the conversation, [q]uit"
        keys = click.Choice(["y", "n", "s", "m", "q", "yes", "no"], case_sensitive=False)
        while (key := click.prompt(question, type=keys, show_choices=False, err=True)[0]) == "m":
            _show(screen, pair, title, pair.conversation)
        if key == "q":
            raise click.Abort
        if key == "s":
            return None
        accepted[answer.endpoint] = key == "y"
    return accepted


def _show(screen: Console, pair: BlindPair, title: str, conversation: str) -> None:
    parts = [(title, conversation), *([("Expected", pair.expected)] if pair.expected else [])]
    parts += [
        (f"Answer {letter}", each.text or "")
        for letter, each in zip(ascii_uppercase, pair.shown, strict=False)
    ]
    screen.print()
    for heading, text in parts:
        screen.print(Rule(plain(heading, "bold"), align="left"), plain(text))
    screen.print(Rule())


def _lines(judge: JudgeAudit | None) -> Iterable[str]:
    if judge is None or not judge.labelled_pairs:
        yield "No pair is labelled yet."
        return
    yield f"Labelled pairs: {count(judge.labelled_pairs)}. {_STATES[judge.state]}"
    yield f"The checks agree with the labels on {percent(judge.agreement)} of answers."
    if judge.corrected and judge.bias:
        yield f"Corrected difference in acceptance: {points(judge.corrected)}."
        yield f"The checks' bias towards the candidate: {points(judge.bias)}."
    if judge.more_labels is None:
        yield "More labels alone would not settle quality: the paired sample must grow too."
    elif judge.more_labels:
        yield f"About {count(judge.more_labels)} more labelled pairs would settle quality."
