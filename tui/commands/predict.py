"""`breakeven predict`: run the serving model on a table of settings."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from models.catalogue.catalogue import Catalogue, load_catalogue
from models.errors import InputError
from models.serving.studies.prediction import Prediction, Range, predict
from router.files.record import Record
from router.files.serving_cases import UnmodelledError, case_of, case_records
from tui.commands.common.options import config_option, json_option, optional_settings
from tui.terminal.console import console, plain, print_json
from tui.terminal.figures import compact
from tui.terminal.tables import figures_table

MAX_ROWS = 100_000


class _PredictedRow(NamedTuple):
    line: int
    setting: str
    prediction: Prediction


@click.command("predict")
@click.argument("cases", type=click.Path(path_type=Path))
@config_option
@json_option
def command(cases: Path, config_path: Path, as_json: bool) -> None:
    """Predict throughput, TTFT and time per output token for each row of the table CASES.

    A row needs model, gpu, input_tokens and output_tokens. It may give fabric, engine, engine_version,
    weight_dtype, kv_dtype, gpus, tp, pp, ep, attention_dp, concurrency, load, request_rate, max_step_tokens,
    nodes and network. For speculation it may give spec_method, draft_tokens and acceptance_length, and for
    pools, mode and prefill_ or decode_ before each of gpus, workers, tp, dp and ep. Other columns are
    ignored. A row that cannot run gets a reason instead of figures. At most 100,000 rows.
    """
    catalogue = load_catalogue(optional_settings(config_path).catalogue)
    answers = [_answer(record, catalogue) for record in _records(cases)]
    if as_json:
        print_json([{"line": answer.line, **answer.prediction.model_dump()} for answer in answers])
        return
    screen = console()
    headers = ("Line", "Setting", "Output tokens/s", "TTFT ms", "TPOT ms")
    screen.print(figures_table(headers, map(_cells, answers), text_columns=2))
    screen.print("\nModelled means. Each range held the measurement on 80% of held-out rows of its kind.")
    for note in _notes(answers):
        screen.print(plain(note))


def _records(path: Path) -> list[Record]:
    records: list[Record] = []
    for record in case_records(path):
        if len(records) == MAX_ROWS:
            raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it.")
        records.append(record)
    if not records:
        raise InputError(f"{path} has a header but no rows. Add a row for each setting.")
    return records


def _answer(record: Record, catalogue: Catalogue) -> _PredictedRow:
    try:
        case = case_of(record)
    except UnmodelledError as error:
        return _PredictedRow(record.line, record.text("model") or "", Prediction(reason=str(error)))
    gpus = case.gpus or (case.prefill.gpus or 0) + (case.decode.gpus or 0) or case.tp * case.pp
    setting = f"{case.model.rpartition('/')[2]}, {gpus} x {case.gpu}"
    return _PredictedRow(record.line, setting, predict(case, catalogue))


def _cells(answer: _PredictedRow) -> tuple[str, ...]:
    found = answer.prediction
    return (
        f"{answer.line}{'*' if found.extrapolated else ''}",
        answer.setting,
        _ranged(found.output_tok_s_total, found.output_tok_s_total_range),
        _ranged(found.ttft_ms, found.ttft_ms_range),
        _ranged(found.tpot_ms, found.tpot_ms_range),
    )


def _ranged(value: float | None, ends: Range | None) -> str:
    return f"{compact(value)}\n{compact(ends[0])}-{compact(ends[1])}" if ends else "cannot run"


def _notes(answers: list[_PredictedRow]) -> Iterator[str]:
    for line, _, found in answers:
        if found.reason:
            yield f"Line {line} cannot run: {found.reason}"
        elif found.extrapolated:
            yield f"* Line {line} is extrapolated, with a wider range: {'; '.join(found.extrapolated)}."
