"""A candidate serves while it has room, and the baseline beyond. Quality is taken on trust."""

from router.attempts.task import Task
from router.policies.policy import Policy, Route


class Overflow(Policy):
    reads_ledger = True

    def choose(self, task: Task) -> Route:
        names = tuple(self.candidates)
        if isinstance(why_not := self.reading(), str):
            names = tuple(name for name in names if not self.candidates[name].needs_reading)
            if not names:
                return self.baseline(why_not)
        return self.first_with_room(task, names, "within_capacity")
