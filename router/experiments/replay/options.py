"""How a replay is to be run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from router.workloads.file_pass import Hints

DEFAULT_BUDGET_USD = 100.0
LoggedAnswers = Literal["same-model", "always", "never"]


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    file: Path
    experiment: str
    hints: Hints = field(default_factory=Hints)
    limit: int | None = None
    budget_usd: float = DEFAULT_BUDGET_USD
    """The most to spend on the file's requests, over this run and the earlier ones that it resumes."""
    concurrency: int = 8
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    logged_answers: LoggedAnswers = "same-model"
    stream: bool | None = None
    round: int = 1
