"""Call a function in a short-lived process, so that its imports take no memory in the router."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from models.errors import BreakevenError
from router.processes.child import start_child

LIMIT_S = 120

Result = TypeVar("Result")


def in_child_process(function: Callable[..., Result], *arguments: object) -> Result:
    """Call the function in a child and wait for its result. A BreakevenError is raised again here."""
    try:
        with start_child(__name__, stderr=subprocess.PIPE) as child:
            try:
                output, errors = child.communicate(pickle.dumps((function, arguments)), LIMIT_S)
            finally:
                child.kill()
    except (subprocess.TimeoutExpired, OSError) as error:
        raise BreakevenError(f"A look-up did not finish ({type(error).__name__}). Check the disk.") from None
    if child.returncode:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise BreakevenError(f"A look-up failed: {last_line or f'exit status {child.returncode}'}")
    result: Result | BreakevenError = pickle.loads(output)
    if isinstance(result, BreakevenError):
        raise result
    return result


def _main() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = function(*arguments)
    except BreakevenError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
