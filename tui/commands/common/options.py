"""Options that several commands share."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from router.files.numerals import parse_amount
from router.settings.load import load_settings
from router.settings.settings import Settings


def optional_settings(path: Path) -> Settings:
    """Load the config if there is one. A missing file is an error only if --config named it."""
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
one_experiment_option = click.option(
    "--experiment", metavar="NAME", help="One experiment by itself. Without it, several are decided together."
)


class FiniteRange(click.FloatRange):
    """A range of floats that refuses `nan` and `inf`, which Click's own range accepts."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


class Amount(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """An amount from 1 to `most` as people type it, such as 60,000 or 60k."""

    name = "amount"

    def __init__(self, most: float) -> None:
        self._most = most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        if re.fullmatch(r"0[\d,km]+|,[\d,]*|", text):
            self.fail(f"{value!r} looks as if the shell took a $ and a digit. Leave out the $.", param, ctx)
        amount = parse_amount(text)
        # 60.000 is sixty thousand in much of the world.
        if amount is None or amount < 0 or re.fullmatch(r"\$? *[1-9]\d{0,2}\.\d{3}(?: *usd)?", text):
            self.fail(f"{value!r} is not a clear amount. Write it as 60000, 60,000 or 60k.", param, ctx)
        if not 1 <= amount <= self._most:
            self.fail(f"{value} is not between 1 and {self._most:,.0f}.", param, ctx)
        return amount


def stacked(options: Sequence[Callable[[Callback], Callback]]) -> Callable[[Callback], Callback]:
    """Combine several options into one decorator. The help lists them in this order."""

    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
