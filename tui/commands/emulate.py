"""`breakeven emulate`: serve the config's emulated endpoints."""

import asyncio
import signal
from pathlib import Path

import click

from models.errors import InputError
from router.emulator.launch import unserved, with_urls
from router.settings.load import load_settings
from router.settings.settings import Settings
from tui.commands.common.options import config_option, json_option
from tui.terminal.console import console, plain, print_json, remark


@click.command()
@config_option
@json_option
def command(config_path: Path, as_json: bool) -> None:
    """Serve the config's emulated endpoints until Ctrl-C, and print their URLs.

    Other commands start the emulator themselves. Use this one to call it from your own client, or to share
    one emulator between commands: give each endpoint a base_url on this machine, and they will find it there.
    """
    settings = load_settings(config_path)
    if not any(endpoint.emulate for endpoint in settings.endpoints.values()):
        raise InputError(f"{config_path} has no emulated endpoint. Add an [endpoints.NAME.emulate] table.")
    names = unserved(settings)
    if not names:
        raise InputError(
            f"Every emulated endpoint of {config_path} is being served. Stop that emulator first."
        )
    asyncio.run(_serve(settings, names, as_json))


async def _serve(settings: Settings, names: list[str], as_json: bool) -> None:
    from router.emulator.server import serving

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(settings, names) as urls:
        _show(with_urls(settings, urls), as_json)
        remark("These endpoints are emulated: no GPU or provider sets their pace. Press Ctrl-C to stop.")
        await stop.wait()


def _show(settings: Settings, as_json: bool) -> None:
    endpoints = {name: each for name, each in settings.endpoints.items() if each.emulate}
    if as_json:
        fields = {"base_url", "model", "deployment"}
        print_json({"endpoints": {name: each.model_dump(include=fields) for name, each in endpoints.items()}})
        return
    width = max(map(len, endpoints))
    for name, each in endpoints.items():
        plays = f"on deployment {each.deployment}" if each.deployment else "as a managed API"
        console().print(plain(f"{name:{width}}  {each.base_url}  {each.model} {plays}"), soft_wrap=True)
