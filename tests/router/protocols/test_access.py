import pytest

from models.errors import InputError
from router.protocols.access import Access
from tests.support.configs import settings_from


def access(folder, base_url, **keys):
    endpoint = {"model": "m", "base_url": base_url, **keys}
    return Access(settings_from(folder, {"endpoints": {"api": endpoint}}), "api")


@pytest.mark.parametrize(
    ("base_url", "proxy"),
    [
        ("https://api.example.com/v1", "http://proxy.example.com:3128"),
        ("https://gpu.corp.example/v1", None),
        ("https://127.0.0.1:8000/v1", None),
        ("http://api.example.com/v1", None),
    ],
)
def test_the_environments_proxy(tmp_path, monkeypatch, base_url, proxy):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example.com:3128")
    monkeypatch.setenv("NO_PROXY", ".corp.example")
    assert access(tmp_path, base_url).proxy == proxy


def test_a_key_that_was_copied_badly_is_not_repeated(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2\nhunter3")
    with pytest.raises(InputError, match="Copy the key again") as raised:
        access(tmp_path, "http://127.0.0.1:1/v1", api_key_env="KEY")
    assert "hunter" not in str(raised.value)
