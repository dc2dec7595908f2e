"""The objects built from one version of the config. A request keeps the version that it began with."""

from collections import defaultdict

from models.serving.capacity.admission import InFlight
from router.attempts.runner import Runner
from router.ledger.journal import Journal
from router.ledger.storage.budget import copies_budget
from router.policies import POLICIES
from router.proxy.client_auth import ClientAuth
from router.proxy.matching import Matcher
from router.proxy.shadow_queue import ShadowQueue
from router.proxy.worker_config import WorkerConfig


class ActiveConfig:
    def __init__(
        self, worker_config: WorkerConfig, journal: Journal, in_flight: defaultdict[str, InFlight]
    ) -> None:
        """Build them. This reads files and may import the judge's SDK, so call it off the event loop."""
        self.settings = settings = worker_config.settings
        self.revision = worker_config.revision
        self.processes = settings.server.workers * settings.server.routers
        self.auth = ClientAuth(settings)
        self.matcher = Matcher(settings, worker_config.prices.listed)
        self.runner = Runner(settings, journal, worker_config.prices)
        self.runner.connection(self.matcher.default_endpoint)
        for name in settings.experiments:
            self.runner.prepare(name)
            self.runner.budgets[name] = copies_budget(settings, name)
        self.policies = {
            name: POLICIES[each.policy](settings, name, in_flight)
            for name, each in settings.experiments.items()
        }
        serving = {
            name: each for policy in self.policies.values() for name, each in policy.candidates.items()
        }
        self.shadow_queues = {
            (name, endpoint): ShadowQueue(self.runner, name, endpoint, self.processes, serving.get(endpoint))
            for name, experiment in settings.experiments.items()
            for endpoint in experiment.arms
        }
        self.users = 0
        """The number of open requests and unfinished shadow tasks that use this version."""
