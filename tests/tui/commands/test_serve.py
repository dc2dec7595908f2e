"""Each reason why the router cannot start is one message with its remedy."""

import logging
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.cli import run
from tests.support.configs import write_config

API = {"base_url": "http://127.0.0.1:1/v1", "model": "big"}
EXPERIMENTS = {"support": {"baseline": "api"}}


@pytest.fixture(autouse=True)
def as_found(monkeypatch):
    """The command takes over logging and SIGHUP."""
    monkeypatch.setattr(logging.root, "handlers", [])
    handler = signal.getsignal(signal.SIGHUP)
    yield
    signal.signal(signal.SIGHUP, handler)


@pytest.mark.parametrize(
    ("changes", "flags", "said"),
    [
        ({"endpoints": {"api": API | {"api_key_env": "NO_SUCH_KEY"}}}, [], "write NO_SUCH_KEY=..."),
        ({"endpoints": {"api": API | {"ca_file": "missing.pem"}}}, [], "endpoints.api.ca_file"),
        ({"endpoints": {"api": API | {"provider": "opnai"}}}, [], "Did you mean 'openai'?"),
        ({"experiments": {}}, [], "Add an [experiments.NAME] table"),
        ({"server": {"default_endpoint": "apl"}}, [], "Did you mean 'api'?"),
        ({"server": {"client_keys_env": "NO_SUCH_KEYS"}}, [], "server.client_keys_env names NO_SUCH_KEYS"),
        ({}, ["--host", "0.0.0.0"], "set server.client_keys_env"),
        ({"ledger": "breakeven.toml"}, ["--port", 0], "a ledger is a folder"),
    ],
)
def test_bad_input(tmp_path, changes, flags, said):
    config = write_config(tmp_path, {"endpoints": {"api": API}, "experiments": EXPERIMENTS} | changes)
    result = run("serve", "--config", config, *flags)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert said in result.stderr


def test_a_busy_port(tmp_path):
    config = write_config(tmp_path, {"endpoints": {"api": API}, "experiments": EXPERIMENTS})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", "--config", config, "--port", taken.getsockname()[1])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "already in use" in result.stderr
    assert "--port" in result.stderr
    assert not (tmp_path / "ledger").exists()


def test_the_serving_process_imports_nothing_heavy():
    heavy = ("duckdb", "numpy", "openai", "genai_prices", "jsonschema", "textual")
    program = f"import sys, tui.commands.serve, router.server.service; print([*sys.modules.keys() & {heavy}])"
    assert subprocess.check_output([sys.executable, "-P", "-c", program], text=True) == "[]\n"
