"""Refit the constants, and print the accuracy tables."""

from pathlib import Path

import click
import tomli_w

from models.errors import BreakevenError
from scripts.calibration import collective_fit, serving_fit, tables
from scripts.calibration.accuracy import ranges
from scripts.calibration.serving_rows import Table, read_rows

_FITTED = Path(__file__).resolve().parents[2] / "configs" / "fitted"
_CREDIT = "# Written by scripts/calibrate. docs/model-accuracy.md names the measurements and their authors.\n"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--write", is_flag=True, help="Replace the files in configs/fitted.")
@click.option("--quick", is_flag=True, help="Hold out folds only, not GPU families and sources as well.")
def calibrate(data: Path, write: bool, quick: bool) -> None:
    """DATA holds collectives.csv, and serving/{measurements,measurements_2026,fabric_studies}.csv."""
    try:
        sweeps, rows = collective_fit.read_sweeps(data), read_rows(data)
    except BreakevenError as error:
        raise click.UsageError(str(error)) from None
    wires = collective_fit.fit(sweeps)
    constants = serving_fit.fit(rows, wires)
    click.echo(f"Fitted {len(constants)} constants. Refitting with each fold held out.", err=True)
    by_fold = serving_fit.held_out(rows, wires, lambda row: row.fold)
    if write:
        for name, table in (
            ("constants", dict(sorted(constants.items()))),
            ("ranges", ranges(rows, by_fold)),
        ):
            (_FITTED / f"{name}.toml").write_text(_CREDIT + tomli_w.dumps(table))
    predictions = {"Fitted on every row": Table(rows).predicted(constants), "Each fold held out": by_fold}
    if not quick:
        # These many fits begin at the full one, to save time.
        predictions["Each GPU family held out"] = serving_fit.held_out(
            rows, wires, lambda row: row.replica.gpu.family, constants
        )
        predictions["Each source held out"] = serving_fit.held_out(
            rows, wires, lambda row: row.source, constants
        )
    printed = (
        tables.by_selection(rows, by_fold),
        tables.by_condition(rows, predictions),
        tables.range_coverage(rows, by_fold),
        tables.collectives(sweeps, constants),
    )
    click.echo("\n\n".join(printed))


if __name__ == "__main__":
    calibrate(prog_name="scripts/calibrate")
