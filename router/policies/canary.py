"""A fixed share of conversations is served by a candidate, so that feedback can be compared."""

from router.attempts.task import Task, uniform
from router.policies.policy import Policy, Route


class Canary(Policy):
    def choose(self, task: Task) -> Route:
        """Route by the drawn arm. A task keeps that arm whoever serves it, so the arms stay comparable."""
        arm = self._arm(task.cluster_id)
        if arm not in self.candidates:
            return self.baseline("control")._replace(canary_arm=arm)
        return self.first_with_room(task, (arm,), "canary")._replace(canary_arm=arm)

    def _arm(self, cluster_id: str) -> str:
        """Draw the arm, independently of pairs. Raising the share moves no conversation off its candidate."""
        if uniform(f"canary\n{self.name}\n{cluster_id}") >= self.experiment.canary_share:
            return self.experiment.baseline
        names = list(self.candidates)
        return names[int(uniform(f"arm\n{self.name}\n{cluster_id}") * len(names))]
