"""One process's share of an experiment's dollar budget."""

from collections import defaultdict


class ShadowBudget:
    """Tracks spend on shadow calls and checks. It lasts as long as the process, so a reload refills
    nothing."""

    def __init__(self) -> None:
        self.reserved_usd = 0.0
        """What the shadow work under way is expected to cost."""
        self.own_usd = 0.0
        self._everyone_usd = 0.0
        self._unread_usd = 0.0
        self._unread_by_second: defaultdict[int, float] = defaultdict(float)

    def charge(self, cost_usd: float, now: float) -> None:
        self.own_usd += cost_usd
        self._unread_usd += cost_usd
        self._unread_by_second[int(now)] += cost_usd

    def take_reading(self, everyone_usd: float, read_at: float) -> None:
        """Take in the total that the ledger held at `read_at`.

        The total never grows by less than this process's own spend, in case the ledger is dropping rows.
        """
        read = [second for second in self._unread_by_second if second < read_at - 2]
        own_read_usd = sum(self._unread_by_second.pop(second) for second in read)
        self._unread_usd -= own_read_usd
        self._everyone_usd = max(everyone_usd, self._everyone_usd + own_read_usd)

    def left_usd(self, budget_usd: float, processes: int) -> float:
        """Return what this process may still spend: an equal part of what is left, capped at its part of
        the whole budget."""
        part_of_rest = (budget_usd - self._everyone_usd) / processes - self._unread_usd
        return min(part_of_rest, budget_usd / processes - self.own_usd) - self.reserved_usd
