"""Budgets, each in a small file that every process on this ledger shares and that `prune` never touches.

A call's worst cost is reserved before it is made and corrected afterwards, so neither calls in flight nor a
crash can carry the total past the budget. The file is overwritten in place, which works on a full disk.
"""

import asyncio
import fcntl
import json
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING

from models.economics.prices.billed_usage import BilledUsage
from models.errors import BreakevenError
from router.files.disk import make_private_folder, open_private
from router.ledger.storage.location import Location, locate

# The child that seals journals imports this module, and these would double the time it takes to start.
if TYPE_CHECKING:
    from models.economics.prices.price import Price
    from router.settings.settings import Settings

RECORD_BYTES = 128
_RETRY_AFTER_S = 0.02

# One thread keeps the disk off the event loop, and settles each call before the next is reserved.
_DISK = ThreadPoolExecutor(1, thread_name_prefix="budget")


class BudgetError(BreakevenError):
    """The budget allows no further call, or cannot be recorded."""


@dataclass
class RecordedSpend:
    calls: int = 0
    usd: float = 0
    """What has been spent or is reserved."""
    ledger_usd: float = 0
    """The most that the ledger has shown as spent by all machines, in case this file is younger than it."""


@dataclass(frozen=True)
class Reservation:
    usd: float
    budget: "Budget"
    open_call: FileIO
    """Holds a shared lock while the call is open. A killed process's lock goes, and its money stays spent."""

    def settle(self, spent_usd: float, *, counted: bool = True) -> None:
        """Replace the reserved amount by what was spent, without waiting for the disk."""
        _DISK.submit(self.budget.record_settlement, self, spent_usd, counted)


class Budget:
    def __init__(
        self, path: Path, budget_usd: float, *, owner: str, max_calls: int | None = None, machines: int = 1
    ) -> None:
        """`owner` names it in messages. Each of `machines` has its own file, and an equal share of
        the limits."""
        self.path = path
        self._budget_usd, self._max_calls, self._machines = budget_usd, max_calls, machines
        self._whose = f"this machine's 1/{machines} of {owner}'s" if machines > 1 else f"{owner}'s"
        self._turn = asyncio.Lock()
        spend = RecordedSpend()
        with suppress(OSError, ValueError, TypeError):
            spend = RecordedSpend(**json.loads(path.read_bytes()))
        self.left_usd = self._left_usd(spend)
        """What this machine could still spend when this process last looked."""

    async def reserve(self, worst_usd: float, least_usd: float | None = None) -> Reservation:
        """Reserve a call's worst cost, waiting for open calls to settle if it does not fit beside them.

        A caller that can make its call cheaper gives `least_usd`. It then gets all that is left, if no other
        call is open and that is at least so much. Raises BudgetError.
        """
        async with self._turn:
            while True:
                trying = _DISK.submit(self._try, worst_usd, worst_usd if least_usd is None else least_usd)
                if reservation := await asyncio.wrap_future(trying):
                    return reservation
                await asyncio.sleep(_RETRY_AFTER_S)

    def record_settlement(self, reservation: Reservation, spent_usd: float, counted: bool) -> None:
        with reservation.open_call, suppress(BudgetError), _locked(self.path) as spend:
            spend.calls -= not counted
            spend.usd = max(0, spend.usd + spent_usd - reservation.usd)
            self.left_usd = self._left_usd(spend)

    def _left_usd(self, spend: RecordedSpend) -> float:
        return max(0, self._budget_usd / self._machines - max(spend.usd, spend.ledger_usd / self._machines))

    def _try(self, worst_usd: float, least_usd: float) -> Reservation | None:
        with _locked(self.path) as spend:
            if self._max_calls is not None and spend.calls >= self._max_calls // self._machines:
                raise BudgetError(f"{self._whose} {self._max_calls:,} calls are used up. Raise its max_calls")
            open_call = FileIO(open_private(self.path.with_suffix(".open"), os.O_RDONLY))
            left_usd = self.left_usd = self._left_usd(spend)
            if left_usd < worst_usd:
                try:
                    fcntl.flock(open_call, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    open_call.close()
                    return None
                if left_usd < least_usd:
                    open_call.close()
                    raise BudgetError(f"{self._whose} ${self._budget_usd:g} is spent. Raise its budget_usd")
            fcntl.flock(open_call, fcntl.LOCK_SH)
            reservation = Reservation(min(worst_usd, left_usd), self, open_call)
            spend.calls += 1
            spend.usd = max(spend.usd, spend.ledger_usd / self._machines) + reservation.usd
        return reservation


def worst_cost_usd(price: "Price", input_tokens: int, output_tokens: int) -> float:
    """Price a call at the costliest rates that its tokens could be billed at."""
    usages = (
        BilledUsage(input_tokens, output_tokens, cache_write_tokens=written, reasoning_tokens=reasoning)
        for written in (0, input_tokens if price.cache_write else 0)
        for reasoning in (0, output_tokens)
    )
    return max(price.charge(usage, time.time()).high_usd for usage in usages)


def budget_file(location: Location, name: str) -> Path:
    return location.folder / "budgets" / f"{name}.json"


def machines_sharing(settings: "Settings") -> int:
    """Count the machines that spend from one budget and cannot share its file."""
    return settings.server.routers if locate(settings).url else 1


def copies_budget(settings: "Settings", experiment: str) -> Budget:
    """Return the budget for an experiment's shadow calls and for the judging of its live traffic."""
    return Budget(
        budget_file(locate(settings), f"{experiment}.copies"),
        settings.experiments[experiment].budget_usd,
        owner="the experiment",
        machines=machines_sharing(settings),
    )


def note_ledger_spend(location: Location, experiment: str, ledger_usd: float) -> None:
    """Count what the ledger shows an experiment's copies to have cost, so that it outlasts those rows."""
    with _locked(budget_file(location, f"{experiment}.copies")) as spend:
        spend.ledger_usd = max(spend.ledger_usd, ledger_usd)


@contextmanager
def _locked(path: Path) -> Iterator[RecordedSpend]:
    try:
        make_private_folder(path.parent)
        with FileIO(open_private(path, os.O_RDWR), "r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            spend = RecordedSpend(**json.loads(file.read() or "{}"))
            yield spend
            # One write of a fixed length, so that a kill leaves the old record or the new.
            os.pwrite(file.fileno(), json.dumps(asdict(spend)).ljust(RECORD_BYTES).encode(), 0)
    except OSError as error:
        raise BudgetError(f"spending cannot be recorded in {path} ({error.strerror})") from None
    except (ValueError, TypeError):
        raise BudgetError(f"{path} is damaged. Delete it to start the budget again") from None
