"""Files and ledgers of any size. Each function fills a folder, and a file of requests is named `input`."""

import json
import random
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import tomli_w
from msgspec.structs import replace

from benchmarks.synthetic_ledger import CONFIG, START_S, write_ledger
from router.ledger.schema.rows import RunRow, TextRow
from router.settings.load import load_settings
from tests.support.experiments import paired
from tests.support.ledgers import write_rows

_WORDS = [random.Random(number).randbytes(3).hex() for number in range(5000)]
_WEEK_S = 7 * 86_400
PROMPT_BYTES = 16_000


def _text(number: int, size: int = 2000) -> str:
    return " ".join(random.Random(number).choices(_WORDS, k=size // 7))


def _request(number: int, size: int = 2000) -> dict[str, object]:
    return {"messages": [{"role": "user", "content": _text(number, size)}]}


def _write(folder: Path, opening: str, rows: Iterable[str], closing: str = "") -> None:
    with (folder / "input").open("w") as file:
        file.write(opening)
        file.writelines(rows)
        file.write(closing)


def write_config(folder: Path, base_url: str = "http://127.0.0.1:1/v1") -> None:
    endpoints = {name: each | {"base_url": base_url} for name, each in CONFIG["endpoints"].items()}
    experiment = CONFIG["experiments"]["support"] | {"checks": [{"kind": "regex", "pattern": "word"}]}
    document = CONFIG | {"endpoints": endpoints, "experiments": {"support": experiment}}
    (folder / "breakeven.toml").write_text(tomli_w.dumps(document))


def chat_requests(folder: Path, rows: int) -> None:
    _write(folder, "", (json.dumps(_request(number)) + "\n" for number in range(rows)))


def conversations(folder: Path, turns: int) -> None:
    """Write 100,000 turns as one line of ShareGPT's JSON, in conversations of this length."""

    def conversation(first: int) -> str:
        said = [
            {"from": ("human", "gpt")[n % 2], "value": _text(n, 200)} for n in range(first, first + turns)
        ]
        return "," * (first > 0) + json.dumps({"conversations": said})

    _write(folder, "[", map(conversation, range(0, 100_000, turns)), "]")


def timed_log(folder: Path, rows: int) -> None:
    times = (datetime.fromtimestamp(START_S + n * _WEEK_S / rows, UTC).isoformat() for n in range(rows))
    lines = (f"{at},{600 + n % 5000},{1 + n % 900}\n" for n, at in enumerate(times))
    _write(folder, "timestamp,input_tokens,output_tokens\n", lines)


def usage_export(folder: Path, rows: int) -> None:
    """Write OpenAI's hourly usage over four weeks, for as many projects as it takes."""
    header = "start_time,end_time,project_id,model,num_model_requests,input_tokens,output_tokens\n"
    hours = ((START_S + 3600 * (n % 672), n // 672) for n in range(rows))
    _write(folder, header, (f"{at},{at + 3600},p{project},gpt-4.1,90,90000,9000\n" for at, project in hours))


def serving_cases(folder: Path, rows: int) -> None:
    model = CONFIG["deployments"]["nvswitch"]["model"]
    lines = (f"{model},h100-sxm,4,{1 + n % 64},{500 + n},200\n" for n in range(rows))
    _write(folder, "model,gpu,tp,concurrency,input_tokens,output_tokens\n", lines)


def figures(folder: Path, tasks: int) -> None:
    write_ledger(folder, tasks, 0.1)


def figures_with_own_tags(folder: Path, tasks: int) -> None:
    write_ledger(folder, tasks, 0.1, own_tags=True)


def experiments(folder: Path, count: int) -> None:
    """Write a week of each experiment's traffic, as 200 pairs."""
    document = CONFIG | {"experiments": {f"e{n}": CONFIG["experiments"]["support"] for n in range(count)}}
    (folder / "breakeven.toml").write_text(tomli_w.dumps(document))
    for name in document["experiments"]:
        moments = (START_S + n * _WEEK_S / 199 for n in range(200))
        rows = [row for at in moments for row in paired(f"{at:.0f}{name}", at=at)]
        named = [replace(row, experiment=name) if hasattr(row, "experiment") else row for row in rows]
        write_rows(folder / "ledger", named, sealed=True)


def restarts(folder: Path, count: int) -> None:
    """Write one pair in each of many runs of the router, half of them with a model that has since changed."""
    settings, rows = load_settings(folder / "breakeven.toml").public_json(), []
    for n in range(count):
        then = settings.replace('"big"', '"bigger"') if n < count / 2 else settings
        facts = {"command": "serve", "version": "", "settings_hash": "", "settings_json": then}
        rows.append(RunRow(run_id=str(n), started_at=START_S + 3600 * n, **facts))
        rows += paired(f"{n:08}", at=START_S + 3600 * n + 1, run_id=str(n))
    write_rows(folder / "ledger", rows, sealed=True)


def stored_pairs(folder: Path, pairs: int) -> None:
    for first in range(0, pairs, 500):
        rows = []
        for number in range(first, min(pairs, first + 500)):
            task_id, at = f"{number:08}", START_S + number
            request = json.dumps(_request(number, PROMPT_BYTES))
            rows += paired(task_id, (True, number % 10 > 0), at=at)
            rows.append(TextRow(task_id=task_id, written_at=at, request_json=request))
            rows += [
                TextRow(task_id=task_id, written_at=at, attempt_id=f"{task_id}-{arm}", answer=f"word {arm}")
                for arm in ("api", "trial")
            ]
        write_rows(folder / "ledger", rows, sealed=True)
