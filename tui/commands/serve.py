"""`breakeven serve`: the router."""

from contextlib import ExitStack, suppress
from pathlib import Path

import click

from router.emulator.launch import emulated, with_urls
from router.settings.load import load_settings
from router.settings.settings import Settings
from tui.commands.common.options import config_option
from tui.terminal.console import remark
from tui.terminal.figures import marked, percent


class _Loader:
    """Loads the config and starts its emulated endpoints. A reload restarts them only if they changed."""

    def __init__(self, path: Path, flags: dict[str, object], emulators: ExitStack) -> None:
        self._path, self._flags, self._emulators = path, flags, emulators
        self._played: object = None
        self._urls: dict[str, str] = {}

    def __call__(self) -> Settings:
        settings = load_settings(self._path)
        settings = settings.model_copy(update={"server": settings.server.model_copy(update=self._flags)})
        endpoints = {name: endpoint for name, endpoint in settings.endpoints.items() if endpoint.emulate}
        if (played := (endpoints, settings.deployments)) != self._played:
            running = self._emulators.enter_context(emulated(settings))
            self._played = played
            self._urls = {name: running.endpoints[name].base_url or "" for name in endpoints}
        return with_urls(settings, self._urls)


@click.command()
@config_option
@click.option("--host", help="The address to listen on.  [default: server.host, or 127.0.0.1]")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="The port; 0 picks a free one.  [default: server.port, or 8400]",
)
@click.option(
    "--workers", type=click.IntRange(1, 256), help="Serving processes.  [default: server.workers, or 1]"
)
def command(config_path: Path, host: str | None, port: int | None, workers: int | None) -> None:
    """Run the router. Give your OpenAI client the base URL that it prints.

    The baseline answers each request, and a sample also goes to the candidates. SIGHUP reloads the config.
    SIGTERM or Ctrl-C lets open requests finish, and then stops.
    """
    from router.proxy.monitoring.notices import log_to_stderr
    from router.server.service import serve

    flags = {"host": host, "port": port, "workers": workers}
    given: dict[str, object] = {key: value for key, value in flags.items() if value is not None}
    log_to_stderr()
    with ExitStack() as emulators:
        serve(_Loader(config_path, given, emulators), _announce)


def _announce(base_url: str, settings: Settings) -> None:
    def named(endpoint: str) -> str:
        return marked(endpoint, emulated=bool(settings.endpoints[endpoint].emulate))

    # The output may go to a file on a full disk, which must not keep the router from serving.
    with suppress(OSError):
        for name, experiment in settings.experiments.items():
            candidates = ", ".join(map(named, experiment.candidates)) or "none"
            remark(
                f"{name}: baseline {named(experiment.baseline)}, candidates {candidates}; "
                f"policy {experiment.policy}; "
                f"{percent(experiment.sample)} of {experiment.sampled_units} are sampled."
            )
    with suppress(OSError):
        click.echo(f"Serving at {base_url}")
