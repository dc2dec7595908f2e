"""One process's share of an experiment's dollar budget."""

from collections import defaultdict


class ShadowBudget:
    """Lives as long as the process, so that a reload refills nothing."""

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
        """What the ledger held at `read_at`. One that is dropping rows holds too little, and is overruled."""
        read = [second for second in self._unread_by_second if second < read_at - 2]
        own_read_usd = sum(self._unread_by_second.pop(second) for second in read)
        self._unread_usd -= own_read_usd
        self._everyone_usd = max(everyone_usd, self._everyone_usd + own_read_usd)

    def left_usd(self, budget_usd: float, processes: int) -> float:
        """Of what all have left, an equal part; and in its whole life, no more than its part of the whole."""
        part_of_rest = (budget_usd - self._everyone_usd) / processes - self._unread_usd
        return min(part_of_rest, budget_usd / processes - self.own_usd) - self.reserved_usd
