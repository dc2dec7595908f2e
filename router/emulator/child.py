"""The process that `launch.emulated` starts: settings come on stdin, and one line of JSON goes to stdout."""

import asyncio
import json
import pickle
import sys

from models.errors import BreakevenError, InputError
from router.emulator.server import serving
from router.processes.child import exit_with_parent
from router.settings.settings import Settings


async def _serve(settings: Settings, names: list[str]) -> None:
    async with serving(settings, names) as urls:
        print(json.dumps({"urls": urls}), flush=True)
        await asyncio.Event().wait()


def main() -> None:
    settings, names = pickle.load(sys.stdin.buffer)
    exit_with_parent()
    try:
        asyncio.run(_serve(settings, names))
    except BreakevenError as error:
        print(json.dumps({"error": str(error), "bad_input": isinstance(error, InputError)}), flush=True)


if __name__ == "__main__":
    main()
