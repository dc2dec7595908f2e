"""Where the `breakeven` program starts. It imports nothing slow until it can catch a Ctrl-C."""

import gc
import os

_ALLOCATIONS_PER_COLLECTION = 50_000
"""At Python's default of 700, the garbage collector spends a tenth of a command walking its imports."""


def run() -> None:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # The arrays are too small to share out, and each idle thread of numpy's spins and reserves memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        from tui.main import main

        main(prog_name="breakeven")
    except (KeyboardInterrupt, ImportError, RuntimeError) as error:
        # A compiled module, or a class that is being defined, wraps the interruption in one of the others.
        if not any(isinstance(each, KeyboardInterrupt) for each in (error, error.__cause__)):
            raise
        raise SystemExit("\nAborted!") from None
    finally:
        gc.freeze()  # Python would otherwise walk every object again as it exits.


if __name__ == "__main__":
    run()
