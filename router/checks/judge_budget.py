"""What a judge has spent, in a file that every process on this ledger shares.

A call's worst cost is set aside before it is made and corrected afterwards, so neither calls in flight nor a
crash can carry the total past the budget.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from router.files.disk import make_private_folder, open_private

RECORD_BYTES = 80


class JudgeBudgetError(Exception):
    """The budget allows no further call, or cannot be recorded."""


@dataclass
class JudgeSpend:
    calls: int = 0
    usd: float = 0


@dataclass(frozen=True)
class JudgeBudget:
    path: Path
    budget_usd: float
    max_calls: int
    machines: int
    """The number of machines that keep a file of their own. Each gets an equal share of both limits."""

    def reserve(self, worst_usd: float) -> None:
        whose = f"this machine's 1/{self.machines} of the judge's" if self.machines > 1 else "the judge's"
        with self._locked() as spend:
            if spend.calls >= self.max_calls // self.machines:
                raise JudgeBudgetError(f"{whose} {self.max_calls:,} calls are used up. Raise its max_calls")
            if spend.usd + worst_usd > self.budget_usd / self.machines:
                raise JudgeBudgetError(f"{whose} ${self.budget_usd:g} is spent. Raise its budget_usd")
            spend.calls += 1
            spend.usd += worst_usd

    def settle(self, reserved_usd: float, spent_usd: float, *, counted: bool = True) -> None:
        with self._locked() as spend:
            spend.calls -= not counted
            spend.usd = max(0, spend.usd + spent_usd - reserved_usd)

    @contextmanager
    def _locked(self) -> Iterator[JudgeSpend]:
        try:
            make_private_folder(self.path.parent)
            with os.fdopen(open_private(self.path, os.O_RDWR), "r+b", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                spend = JudgeSpend(**json.loads(file.read() or "{}"))
                yield spend
                # One write of a fixed length, so that a kill leaves the old record or the new.
                os.pwrite(file.fileno(), json.dumps(asdict(spend)).ljust(RECORD_BYTES).encode(), 0)
        except OSError as error:
            raise JudgeBudgetError(
                f"the judge's spend cannot be recorded: {self.path}: {error.strerror}"
            ) from None
        except (ValueError, TypeError):
            raise JudgeBudgetError(f"{self.path} is damaged. Delete it to start the budget again") from None
