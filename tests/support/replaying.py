"""A priced baseline and a candidate on real sockets, and the command that replays rows through them."""

from contextlib import ExitStack

from tests.support.configs import write_config
from tests.support.servers.upstream import Upstream
from tests.support.workloads import write_lines


class Replaying(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.ledger = folder, folder / "ledger"
        self.api, self.trial = self.enter_context(Upstream()), self.enter_context(Upstream())

    def command(self, rows, *flags, trial_url=None):
        endpoints = {
            "api": {"base_url": self.api.base_url, "model": "big", "price": {"input": 1, "output": 10}},
            "trial": {"base_url": trial_url or self.trial.base_url, "model": "small"},
        }
        experiment = {"baseline": "api", "candidates": ["trial"], "checks": [{"kind": "contains"}]}
        self.config = write_config(
            self.folder, {"endpoints": endpoints, "experiments": {"support": experiment}}
        )
        return ["replay", write_lines(self.folder / "rows.jsonl", rows), "--config", self.config, *flags]
