"""Budgets, each in a small file that every process on this ledger shares and that `prune` never touches.

A call's worst cost is reserved before it is made and corrected afterwards, so neither calls in flight nor a
crash can carry the total past the budget. The file is overwritten in place, which works on a full disk.
"""

import asyncio
import fcntl
import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from io import FileIO
from pathlib import Path

from router.files.disk import make_private_folder, open_private
from router.ledger.storage.location import Location, locate
from router.settings.settings import Settings

RECORD_BYTES = 128
_RETRY_AFTER_S = 0.02

# One thread keeps the disk off the event loop, and settles each call before the next is reserved.
_DISK = ThreadPoolExecutor(1, thread_name_prefix="budget")


class BudgetError(Exception):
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
    path: Path
    open_call: FileIO
    """Holds a shared lock while the call is open. A killed process's lock goes, and its money stays spent."""

    def settle(self, spent_usd: float, *, counted: bool = True) -> None:
        """Replace the reserved amount by what was spent, without waiting for the disk."""
        _DISK.submit(self._settle, spent_usd, counted)

    def _settle(self, spent_usd: float, counted: bool) -> None:
        with self.open_call, suppress(BudgetError), _locked(self.path) as spend:
            spend.calls -= not counted
            spend.usd = max(0, spend.usd + spent_usd - self.usd)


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

    def left_usd(self) -> float:
        """Read what this machine may still spend. It takes no lock, so it is only for display."""
        spend = RecordedSpend()
        with suppress(OSError, ValueError, TypeError):
            spend = RecordedSpend(**json.loads(self.path.read_bytes()))
        return max(0, self._left_usd(spend))

    def _left_usd(self, spend: RecordedSpend) -> float:
        return self._budget_usd / self._machines - max(spend.usd, spend.ledger_usd / self._machines)

    def _try(self, worst_usd: float, least_usd: float) -> Reservation | None:
        with _locked(self.path) as spend:
            if self._max_calls is not None and spend.calls >= self._max_calls // self._machines:
                raise BudgetError(f"{self._whose} {self._max_calls:,} calls are used up. Raise its max_calls")
            open_call = FileIO(open_private(self.path.with_suffix(".open"), os.O_RDONLY))
            if (left_usd := self._left_usd(spend)) < worst_usd:
                try:
                    fcntl.flock(open_call, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    open_call.close()
                    return None
                if left_usd < least_usd:
                    open_call.close()
                    raise BudgetError(f"{self._whose} ${self._budget_usd:g} is spent. Raise its budget_usd")
            fcntl.flock(open_call, fcntl.LOCK_SH)
            reservation = Reservation(min(worst_usd, left_usd), self.path, open_call)
            spend.calls += 1
            spend.usd = max(spend.usd, spend.ledger_usd / self._machines) + reservation.usd
        return reservation


def budget_file(location: Location, name: str) -> Path:
    return location.folder / "budgets" / f"{name}.json"


def machines_sharing(settings: Settings) -> int:
    """Count the machines that spend from one budget and cannot share its file."""
    return settings.server.routers if locate(settings).url else 1


def copies_budget(settings: Settings, experiment: str) -> Budget:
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
