"""Log the problems that need a person's attention, each at most once in five minutes."""

import logging
import time

from models.text import printable
from router.ledger.schema.rows import AttemptRow
from router.ledger.scrubbing import MAX_SCRUBBED_CHARACTERS
from router.privacy.scrubber import Scrubber

REPEAT_AFTER_S = 300

log = logging.getLogger(__name__)


class _Formatter(logging.Formatter):
    scrubber = Scrubber()

    def format(self, record: logging.LogRecord) -> str:
        lines = (line[:MAX_SCRUBBED_CHARACTERS] for line in super().format(record).split("\n"))
        message = "\n".join(map(self.scrubber.message, lines))
        return printable(f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {message}")


def scrub_log_with(scrubber: Scrubber) -> None:
    _Formatter.scrubber = scrubber


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    # Below this level, httpx and aiohttp log whole URLs, including any key in the query.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("router").setLevel(logging.INFO)


class Notices:
    def __init__(self) -> None:
        self._next_at: dict[tuple[str, str], float] = {}

    def warn(self, topic: str, subject: str, message: str) -> None:
        if time.monotonic() >= self._next_at.get((topic, subject), 0):
            self._next_at[topic, subject] = time.monotonic() + REPEAT_AFTER_S
            log.warning("%s", message)

    def unreachable(self, endpoint: str, why: str) -> None:
        remedy = f"Start it, or correct endpoints.{endpoint}.base_url."
        self.warn("unreachable", endpoint, f"Endpoint {endpoint} gives no answer: {why}. {remedy}")

    def note_attempt(self, row: AttemptRow) -> None:
        name = row.endpoint
        if row.excuse == "budget":
            why = (
                row.error
                if row.outcome == "shed"
                else "the budget covers only short answers. Raise its budget_usd"
            )
            message = f"Copies for experiments.{row.experiment} are not made: {why}."
            self.warn("budget", row.experiment or "", message)
        elif row.excuse == "misconfigured" and row.experiment is not None:
            keys = "api_key_env" if row.http_status == 401 else "model and base_url"
            message = (
                f"Endpoint {name} answers HTTP {row.http_status}. Check its {keys} with `breakeven check`."
            )
            self.warn("misconfigured", name, message)
        elif row.outcome == "error" and row.http_status is None and not row.recorded:
            self.unreachable(name, row.error or "no reply")
