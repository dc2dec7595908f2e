"""Amounts as people type them."""

import re
from typing import Any

import click

_AMOUNT = re.compile(r"\$? *((?:\d{1,3}(?:[,_ ]\d{3})+|\d+)(?:\.\d+)?(?:e\d{1,2})?) *([kmb]?)(?: *usd)?")
_SUFFIXES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}


class Amount(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "amount"

    def __init__(self, most: float) -> None:
        self._most = most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        match = _AMOUNT.fullmatch(text)
        if re.fullmatch(r"0[\d,km]+|,[\d,]*|", text):
            self.fail(f"{value!r} looks as if the shell took a $ and a digit. Leave out the $.", param, ctx)
        # 60.000 is sixty thousand in much of the world.
        if match is None or re.fullmatch(r"\$? *[1-9]\d{0,2}\.\d{3}(?: *usd)?", text):
            self.fail(f"{value!r} is not a clear amount. Write it as 60000, 60,000 or 60k.", param, ctx)
        amount = float(re.sub(r"[,_ ]", "", match[1])) * _SUFFIXES[match[2]]
        if not 1 <= amount <= self._most:
            self.fail(f"{value} is not between 1 and {self._most:,.0f}.", param, ctx)
        return amount
