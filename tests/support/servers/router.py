"""The real router, as `breakeven serve` in a process of its own.

with Router(tmp_path, two_arms(api, trial, sample=1)) as router:
    reply = router.chat("Hello")
    served = router.attempts(reply)[0]
"""

import os
import signal
import subprocess
from contextlib import suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from router.settings.load import load_settings
from tests.support.cli import BREAKEVEN, wait_until
from tests.support.configs import write_config
from tests.support.ledgers import query

PRICE = {"input": 3, "output": 15}


def two_arms(api, trial, **experiment):
    """A config with a priced baseline and a self-hosted candidate, each an Upstream."""
    return {
        "endpoints": {
            "api": {"base_url": api.base_url, "model": "big", "price": PRICE},
            "trial": {"base_url": trial.base_url, "model": "small"},
        },
        "experiments": {"support": {"baseline": "api", "candidates": ["trial"], "sample": 1, **experiment}},
    }


def chat_body(text="Hello", **fields):
    return {"model": "big", "messages": [{"role": "user", "content": text}], **fields}


class Router:
    def __init__(self, folder, config, *arguments, env=None, key=None, **popen_options):
        """`config` is a dict, or the path of a file. `key` is the client key that `http` presents."""
        self.config_path = write_config(folder, config) if isinstance(config, dict) else config
        self.settings = load_settings(self.config_path)
        self._log_path = folder / f"router-{id(self)}.log"
        port = [] if "--port" in arguments else ["--port", "0"]
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen(
                [BREAKEVEN, "serve", "--config", self.config_path, *port, *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | (env or {}),
                text=True,
                **popen_options,
            )
        with self.process.stdout as stdout:
            line = stdout.readline()
        assert line.startswith("Serving at "), self.log
        self.base_url = line.split()[-1]
        self.url = self.base_url.removesuffix("/v1")
        headers = {"authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, timeout=120, headers=headers, trust_env=False)

    @property
    def log(self):
        return self._log_path.read_text()

    def chat(self, text="Hello", headers=None, **fields):
        return self.http.post("/v1/chat/completions", json=chat_body(text, **fields), headers=headers)

    def health(self):
        return self.http.get("/health").json()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def settle(self):
        """Wait until nothing is under way and every row can be read."""

        def is_quiet():
            health = self.health()
            return not (health["open_requests"] or health["shadow_tasks"] or health["ledger"]["rows_queued"])

        wait_until(is_quiet)

    def query(self, sql, *parameters):
        if self.process.poll() is None:
            self.settle()
        return query(self.settings, sql, parameters)

    def task(self, response):
        (row,) = self.query("FROM tasks WHERE task_id = ?", response.headers["x-breakeven-task"])
        return row

    def attempts(self, response):
        """In the order of their start."""
        sql = "FROM attempts WHERE task_id = ? ORDER BY started_at"
        return self.query(sql, response.headers["x-breakeven-task"])

    def reload(self, config):
        before = self.health()["reloads"]
        write_config(self.config_path.parent, config)
        refusals = self.log.count("is refused")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.health()["reloads"] > before or self.log.count("is refused") > refusals)
        return self.health()["reloads"] > before

    def stop(self):
        """SIGTERM. Returns the exit status, once the ledger is complete."""
        self.http.close()
        with suppress(ProcessLookupError):
            self.process.terminate()
        try:
            return self.process.wait(120)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.stop()
        assert failure or "Traceback" not in self.log, self.log


def case(name, **headers):
    """Headers that pick an experiment of tests/router/proxy/conftest.py. `tags` is `x-breakeven-tags`."""
    return {"x-case": name} | {f"x-breakeven-{key}": value for key, value in headers.items()}


def pick(row, names):
    """The values of the columns named, with spaces between them."""
    return tuple(row[name] for name in names.split())
