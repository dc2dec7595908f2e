"""The baseline serves everything. Candidates only see copies."""

from router.attempts.task import Task
from router.policies.policy import Policy, Route


class Shadow(Policy):
    def choose(self, task: Task) -> Route:
        return self.baseline("baseline")
