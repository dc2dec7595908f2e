"""A real llama.cpp server, installed by scripts/install-engine. Slow: keep to a few dozen short requests."""

import subprocess
import tempfile
import urllib.request

import pytest

from tests.support.cli import free_port, wait_until
from tests.support.outside import TOOLS, program


class Engine:
    """`with Engine("135m") as engine:` serves `engine.model` at `engine.base_url`. The other size is "360m".

    `engine.command` starts the same server from a shell, and `engine.pid` is the running one's process.
    """

    def __init__(self, size="135m", slots=2):
        self.model = f"smollm2-{size}"
        weights = TOOLS / "models" / f"{self.model}.gguf"
        if not weights.exists():
            pytest.skip(f"needs the model {self.model}, which scripts/install-engine installs")
        self.port = free_port()
        self.base_url = f"http://127.0.0.1:{self.port}/v1"
        self.command = [
            *(program("llama-server"), "-m", str(weights), "--alias", self.model),
            *f"--host 127.0.0.1 --port {self.port} -c {2048 * slots} -np {slots} -t 1".split(),
            *("--cache-ram", "0", "--metrics", "--offline", "--no-ui"),
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        """Returns once the model is loaded. After `kill`, this restarts it on the same port."""
        with tempfile.TemporaryFile() as log:
            self._process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            try:
                wait_until(lambda: self._process.poll() is not None or self.healthy(), timeout_s=180)
                if self._process.poll() is not None:
                    log.seek(0)
                    pytest.fail(f"llama-server stopped:\n{log.read().decode(errors='replace')[-2000:]}")
            except BaseException:
                self.kill()
                raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def healthy(self):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/health", timeout=5):
                return True
        except OSError:
            return False
