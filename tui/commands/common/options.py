"""Options that several commands share."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from router.settings.load import load_settings
from router.settings.settings import Settings


def optional_settings(path: Path) -> Settings:
    """Only a config that was asked for with --config can be missing."""
    asked = click.get_current_context().get_parameter_source("config_path") != ParameterSource.DEFAULT
    return load_settings(path) if asked or path.exists() else Settings()


Callback = Callable[..., None]

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    default="breakeven.toml",
    show_default=True,
    help="The config file.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document and nothing else."
)
experiment_option = click.option(
    "--experiment", metavar="NAME", help="The experiment. Needed only when the config has several."
)


class FiniteRange(click.FloatRange):
    """Click's own range lets `nan` and `inf` through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def stacked(options: Sequence[Callable[[Callback], Callback]]) -> Callable[[Callback], Callback]:
    """Several options as one decorator. Help lists them in this order."""

    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
