"""`breakeven ledger`: compact, prune and export."""

from dataclasses import asdict
from pathlib import Path

import click
from rich.filesize import decimal
from rich.progress import Progress

from models.errors import InputError
from router.ledger.export import FORMATS, export_ledger
from router.ledger.reader import open_ledger
from router.ledger.schema.views import VIEWS
from router.ledger.storage.location import locate
from router.ledger.upkeep.compact import compact_ledger
from router.ledger.upkeep.prune import Retention, prune_ledger
from router.settings.load import load_settings
from router.settings.storage import MAX_KEEP_DAYS
from tui.commands.common.options import config_option, json_option
from tui.terminal.console import console, plain, print_json, remark

_DAYS = click.IntRange(0, MAX_KEEP_DAYS)


@click.group("ledger")
def command() -> None:
    """Maintain the ledger. These commands are safe to interrupt, and to run while a router is running."""


@command.command()
@config_option
@json_option
def compact(config_path: Path, as_json: bool) -> None:
    """Seal finished journals and merge small segments.

    Writers do this as they go. Run it to finish a killed router's work, or to merge the segments that
    several machines have put in one store.
    """
    location, stderr = locate(load_settings(config_path)), console(stderr=True)
    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        bar = progress.add_task("Compacting", total=None)
        done = compact_ledger(
            location, lambda merged, total: progress.update(bar, completed=merged, total=total)
        )
    for name in done.damaged:
        remark(f"Warning: segments/{name} is damaged. Restore it from a backup, or delete it.")
    if as_json:
        print_json(done)
    else:
        click.echo(
            f"Journals sealed: {done.journals_sealed:,}. "
            f"Segments: {done.segments_before:,} ({decimal(done.bytes_before)}) before, "
            f"{done.segments_after:,} ({decimal(done.bytes_after)}) now."
        )


@command.command()
@config_option
@click.option("--text-days", type=_DAYS, help="Days of prompts and answers to keep. Default: keep_text_days.")
@click.option("--figures-days", type=_DAYS, help="Days of everything to keep. Default: keep_figures_days.")
@click.option("--dry-run", is_flag=True, help="Say what would be deleted, and delete nothing.")
@json_option
def prune(
    config_path: Path, text_days: int | None, figures_days: int | None, dry_run: bool, as_json: bool
) -> None:
    """Permanently delete old text, or old text and figures.

    N days keeps today and the N whole UTC days before it. 0 keeps nothing that is sealed.
    Sweeps, drills and the record of runs always stay. What errors, reasons and feedback quote of a prompt
    or an answer goes with the text.
    """
    settings = load_settings(config_path)
    retention = Retention(
        settings.storage.keep_text_days if text_days is None else text_days,
        settings.storage.keep_figures_days if figures_days is None else figures_days,
    )
    if retention == Retention():
        raise InputError(
            "Nothing says what to keep. Give --text-days or --figures-days, "
            f"or set keep_text_days or keep_figures_days under [storage] in {settings.path}."
        )
    done = prune_ledger(locate(settings), retention, dry_run=dry_run)
    if done.segments_still_quoting:
        remark(
            f"Warning: errors or reasons in {done.segments_still_quoting:,} segments still quote old text, "
            "because there is no room to rewrite them. Free a little space, and run this command again."
        )
    if done.journals_left:
        remark(f"Journals not sealed yet, and so not pruned: {done.journals_left:,}.")
    if as_json:
        print_json(asdict(done) | {"dry_run": dry_run})
    elif tables := [f"{count:,} of {table}" for table, count in done.segments_deleted.items() if count]:
        verb = "Would delete" if dry_run else "Deleted"
        click.echo(f"{verb} {decimal(done.bytes_deleted)} in segments: {', '.join(tables)}.")
    elif not (done.segments_cleared or done.segments_still_quoting):
        click.echo("Nothing is old enough to delete.")
    if done.segments_cleared and not as_json:
        verb = "Would clear" if dry_run else "Cleared"
        click.echo(f"{verb} quoted text from {done.segments_cleared:,} segments of figures.")


@command.command()
@config_option
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="A .duckdb file. For Parquet or CSV, a folder with a file per view, or with one --view a file.",
)
@click.option("--format", "file_format", type=click.Choice(FORMATS), help="Default: the output's suffix.")
@click.option("--view", "chosen", type=click.Choice(VIEWS), multiple=True, help="Only this view. Repeatable.")
@click.option(
    "--no-text",
    is_flag=True,
    help="Leave out prompts, answers, and the reasons and errors that may quote them.",
)
@click.option("--force", is_flag=True, help="Replace an earlier export.")
@json_option
def export(
    config_path: Path,
    output: Path,
    file_format: str | None,
    chosen: tuple[str, ...],
    no_text: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Copy the ledger's views, live rows included, to DuckDB, Parquet or CSV.

    In CSV, text that a spreadsheet would take for a formula gets an apostrophe in front.
    """
    file_format = file_format or output.suffix.lower().removeprefix(".")
    if file_format not in FORMATS:
        raise InputError(f"{output}: its name does not give the format. Add --format duckdb, parquet or csv.")
    views = [view for view in dict.fromkeys(chosen or VIEWS) if not (no_text and view == "texts")]
    if not views:
        raise InputError("--no-text leaves nothing of --view texts. Drop one of them.")
    with open_ledger(load_settings(config_path)) as ledger, console(stderr=True).status("Exporting"):
        rows = export_ledger(ledger, output, file_format, views, text=not no_text, overwrite=force)
    for warning in ledger.warnings:
        remark(f"Warning: {warning}")
    if as_json:
        print_json({"output": output, "format": file_format, "rows": rows, "warnings": ledger.warnings})
    else:
        counts = ", ".join(f"{view} {count:,}" for view, count in rows.items())
        console().print(
            plain(f"Wrote {output}{'/' if output.is_dir() else ''}. Rows: {counts}."), soft_wrap=True
        )
