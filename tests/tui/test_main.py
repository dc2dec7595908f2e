import subprocess
import sys

import pytest

INTERRUPT_AN_IMPORT = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)

class Interrupting:
    def find_spec(self, name, *_):
        if name == "click":
            {}

    def __set_name__(self, *_):
        signal.raise_signal(signal.SIGINT)

sys.meta_path.insert(0, Interrupting())
runpy.run_module("tui", run_name="__main__")
"""


@pytest.mark.parametrize("how", ["signal.raise_signal(signal.SIGINT)", "type('Class', (), {'field': self})"])
def test_ctrl_c_during_the_first_imports_prints_no_traceback(how):
    command = [sys.executable, "-P", "-c", INTERRUPT_AN_IMPORT.format(how)]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.strip()) == (1, "Aborted!")


@pytest.mark.parametrize(
    ("module", "slow"),
    [("router.ledger.upkeep.child", "pydantic"), ("tui.commands.verdict", "pydantic_settings")],
)
def test_a_process_that_starts_often_imports_no_slow_library_that_it_does_not_use(module, slow):
    command = [sys.executable, "-P", "-c", f"import sys, {module}; print(*sys.modules)"]
    assert slow not in subprocess.check_output(command, text=True).split()
