import gc
import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    """No test sees the developer's overrides, colour choice or proxy."""
    for name in list(os.environ):
        if (
            name.startswith("BREAKEVEN_")
            or name in ("NO_COLOR", "FORCE_COLOR")
            or name.lower().endswith("_proxy")
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def no_sealing(monkeypatch):
    """Commands run in this process leave their rows in journals, which saves each a child process."""
    monkeypatch.setattr("router.ledger.upkeep.process.UpkeepProcess._start", lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Every module is loaded here and stays, so the garbage collector need never walk them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
