"""The folder that the demo fills: a config, a workload to try other commands on, and the ledger."""

import json
import tomllib
from importlib.resources import files
from pathlib import Path

from models.errors import InputError
from router.emulator.answers.demo_tasks import demo_tasks
from router.ledger.reader import open_ledger
from router.ledger.storage.location import EmptyLedgerError
from router.settings.endpoint import Endpoint
from router.settings.load import load_settings
from router.settings.settings import Settings

WORKLOAD = "tasks.jsonl"
_WORKLOAD_TASKS = 300
_FIRST_WORKLOAD_CASE = 10**9


def prepare_folder(folder: Path, *, company: bool) -> Settings:
    """Create the demo's files, or keep those of an earlier demo. A folder with other contents is refused."""
    config = folder / "breakeven.toml"
    template = files("configs").joinpath("demo-company.toml" if company else "demo.toml").read_text()
    elsewhere = "Name a new or empty folder with --dir."
    if not config.exists():
        if taken := [name for name in ("ledger", "report.html") if (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} is in the way. {elsewhere}")
        folder.mkdir(parents=True, exist_ok=True)
        config.write_text(template)
    settings = load_settings(config)
    missing = tomllib.loads(template)["experiments"].keys() - settings.experiments.keys()
    if missing or not all(map(_is_synthetic, settings.endpoints.values())):
        raise InputError(f"{config} is not this demo's config, or it names a real endpoint. {elsewhere}")
    if settings.ledger != settings.folder / "ledger":
        raise InputError(
            f"The demo's synthetic rows must not go to {settings.ledger}. Unset BREAKEVEN_LEDGER."
        )
    if not (folder / WORKLOAD).exists():
        tasks = demo_tasks(_WORKLOAD_TASKS, _FIRST_WORKLOAD_CASE)
        rows = ({"messages": task.messages, "expected": task.expected, "tags": [task.tag]} for task in tasks)
        (folder / WORKLOAD).write_text("".join(json.dumps(row) + "\n" for row in rows))
    _copy_sample_bills(folder / "bills")
    return settings


def _copy_sample_bills(folder: Path) -> None:
    """Add the invented exports that the manual tries `bill` and `plan --bill` on."""
    if not folder.exists():
        folder.mkdir()
        for sample in files("configs").joinpath("bills").iterdir():
            (folder / sample.name).write_bytes(sample.read_bytes())


def tasks_so_far(settings: Settings) -> int:
    try:
        with open_ledger(settings) as ledger:
            return int(ledger.connection.execute("SELECT count(*) FROM tasks").fetchall()[0][0])
    except EmptyLedgerError:
        return 0


def _is_synthetic(endpoint: Endpoint) -> bool:
    return endpoint.emulate is not None and endpoint.emulate.answers_from is None
