import json
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from models.errors import InputError
from router.emulator.launch import emulated, unserved
from router.settings.load import load_settings
from tests.support.cli import BREAKEVEN, free_port, run, wait_until
from tests.support.configs import settings_from, write_config
from tests.support.servers.emulator import INSTANT, Emulated


def config(emulate=INSTANT, **keys):
    return {"endpoints": {"api": {"model": "m", "emulate": emulate, **keys}}}


def python(code, path, **options):
    opening = (
        "import pathlib, sys; from router.emulator.launch import emulated; "
        "from router.settings.load import load_settings\n"
        "with emulated(load_settings(pathlib.Path(sys.argv[1]))) as settings: "
    )
    return subprocess.Popen(
        [sys.executable, "-P", "-c", opening + code, path], stdout=subprocess.PIPE, **options
    )


def test_one_child_serves_all_even_beside_a_users_models_py(tmp_path, monkeypatch):
    (tmp_path / "models.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    endpoints = {name: {"model": name, "emulate": INSTANT} for name in "ab"}
    before = set(psutil.Process().children())
    with emulated(settings_from(tmp_path, {"endpoints": endpoints})) as settings:
        assert [Emulated(each).chat().model for each in settings.endpoints.values()] == ["a", "b"]
        (child,) = set(psutil.Process().children()) - before
    assert not child.is_running()


def test_nothing_is_started_or_imported_without_an_emulated_endpoint(tmp_path):
    path = write_config(tmp_path, {"endpoints": {"api": {"model": "m", "base_url": "http://127.0.0.1:1/v1"}}})
    with python("print('aiohttp' in sys.modules)", path) as process:
        assert process.stdout.read() == b"False\n"
    assert "has no emulated endpoint" in run("emulate", "--config", path).stderr


def test_the_child_dies_with_a_killed_parent(tmp_path):
    path = write_config(tmp_path, config(base_url=f"http://127.0.0.1:{free_port()}/v1"))
    with python("print(flush=True); input()", path, stdin=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert unserved(load_settings(path)) == []
        parent.kill()
    wait_until(lambda: unserved(load_settings(path)) == ["api"])


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (config({"answers": "missing.csv"}), r"endpoints\.api\.emulate: .*missing\.csv"),
        (config({"accuracy_by_tag": {"log": 0.5}}), "Did you mean 'logs'"),
        (config(base_url="https://127.0.0.1:1/v1"), "plain http"),
    ],
)
def test_start_up_errors_come_back(tmp_path, document, words):
    with pytest.raises(InputError, match=words), emulated(settings_from(tmp_path, document)):
        pass


def test_a_busy_port_is_named(tmp_path):
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        result = run(
            "emulate", "--config", write_config(tmp_path, config(base_url=f"http://127.0.0.1:{port}/v1"))
        )
    assert result.exit_code == 2
    assert f"cannot listen on 127.0.0.1:{port} (Address already in use)" in result.stderr


def test_other_commands_find_the_emulate_command_at_its_address(tmp_path):
    url = f"http://127.0.0.1:{free_port()}/v1"
    path = write_config(tmp_path, config(base_url=url))
    settings = load_settings(path)
    with subprocess.Popen(
        [BREAKEVEN, "emulate", "--config", path, "--json"], stdout=subprocess.PIPE
    ) as process:
        try:
            wait_until(lambda: not unserved(settings))
            with emulated(settings) as found:
                assert found is settings
            assert Emulated(found.endpoints["api"]).chat().model == "m"
            assert "is being served" in run("emulate", "--config", path).stderr
        finally:
            process.send_signal(signal.SIGTERM)
        assert json.load(process.stdout)["endpoints"]["api"]["base_url"] == url
    assert process.returncode == 0
