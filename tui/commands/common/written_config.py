"""The options and advice that `init`, `bill` and `plan` share, since each can write a config."""

import shlex
from pathlib import Path

import click

from router.settings.settings import Settings
from tui.commands.common.options import FiniteRange, stacked

PRICE = FiniteRange(0, 1e6)

api_price_options = stacked(
    [
        click.option(
            "--api-price",
            type=PRICE,
            nargs=2,
            metavar="IN OUT",
            help="The API's price in USD per million tokens. By default, its provider's list price.",
        ),
        click.option(
            "--api-cached-price",
            type=PRICE,
            metavar="USD",
            help="Its price for cached input. By default, the list's share of the input price.",
        ),
        click.option(
            "--api-cache-write-price", type=PRICE, metavar="USD", help="Its price for cache writes."
        ),
        click.option(
            "--api-discount",
            type=FiniteRange(0, 1, max_open=True),
            metavar="SHARE",
            help="Your discount on all of its rates, such as 0.15 for 15%.",
        ),
    ]
)
write_config_options = stacked(
    [
        click.option(
            "--write-config",
            type=click.Path(dir_okay=False, path_type=Path),
            is_flag=False,
            flag_value=Path("breakeven.toml"),
            metavar="[FILE]",
            help="Write a config that tests an open model on this traffic.  [default FILE: breakeven.toml]",
        ),
        click.option("--force", is_flag=True, help="Replace that file if it exists."),
        click.option("--candidate-url", metavar="URL", help="A host of the open model, or your own server."),
        click.option("--candidate-model", metavar="NAME", help="The model's name there."),
        click.option(
            "--candidate-price", type=PRICE, nargs=2, metavar="IN OUT", help="Its price, if none is listed."
        ),
    ]
)


def next_steps(settings: Settings) -> list[str]:
    """List what to do with a config that has just been written."""
    config = "" if settings.path == Path("breakeven.toml") else f" --config {shlex.quote(str(settings.path))}"
    first, *others = list(settings.experiments) or [""]
    experiment = f" --experiment {shlex.quote(first)}" if others else ""
    variables = dict.fromkeys(each.api_key_env for each in settings.endpoints.values() if each.api_key_env)
    return [
        *(
            f"put {name}=... in {settings.path.with_name('.env')}"
            for name in variables
            if not settings.secret(name)
        ),
        f"breakeven check{config}",
        f"breakeven serve{config}, and point your application at http://127.0.0.1:{settings.server.port}/v1",
        f"or, with a file of requests: breakeven replay FILE{experiment}{config}",
    ]
