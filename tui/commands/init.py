"""`breakeven init`: write a first config from flags or an interview."""

import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, get_args

import click
from pydantic import ValidationError

from models.catalogue.catalogue import load_catalogue
from models.economics.prices.price_list import providers_of
from models.errors import InputError, suggest
from models.serving.deployment import Dtype
from router.settings.endpoint import Endpoint
from router.settings.load import load_settings
from router.setup.first_experiment import (
    CHECK_KINDS,
    InitAnswers,
    first_experiment,
    in_catalogue,
)
from router.setup.more_experiments import add_experiment
from router.setup.starter import write_config
from tui.commands.common.options import Amount, FiniteRange, config_option, json_option
from tui.commands.common.written_config import PRICE, api_price_options, next_steps
from tui.terminal.console import console, plain, print_json, remark

POSITIVE = FiniteRange(0, 1e12, min_open=True)
DEFAULTS = InitAnswers()


@click.command()
@config_option
@click.option(
    "--experiment",
    metavar="NAME",
    help=f"The experiment's name. If the config exists, it is added to it.  [default: {DEFAULTS.experiment}]",
)
@click.option("--api-url", metavar="URL", help="The API that you use today.  [default: its provider's]")
@click.option("--api-provider", metavar="NAME", help="Who runs that API.  [default: the model's maker]")
@click.option("--api-model", metavar="NAME", help=f"The API's model.  [default: {DEFAULTS.api_model}]")
@click.option("--api-key-env", metavar="NAME", help="The environment variable that holds its key.")
@api_price_options
@click.option(
    "--candidate-url", metavar="URL", help=f"The server on trial.  [default: {DEFAULTS.candidate_url}]"
)
@click.option(
    "--candidate-model", metavar="NAME", help=f"The server's model.  [default: {DEFAULTS.candidate_model}]"
)
@click.option("--candidate-key-env", metavar="NAME", help="The environment variable that holds its key.")
@click.option(
    "--candidate-price",
    type=(PRICE, PRICE),
    metavar="IN OUT",
    help="Its price, if it is a managed host of the open model. A known host is priced from its list.",
)
@click.option(
    "--weights",
    metavar="NAME",
    help="The candidate's model in the catalogue, if it is served by another name.",
)
@click.option(
    "--system", metavar="NAME", help=f"The system that you might buy.  [default: {DEFAULTS.system}]"
)
@click.option(
    "--dtype",
    type=click.Choice(get_args(Dtype)),
    help=f"The weights' precision.  [default: {DEFAULTS.dtype}]",
)
@click.option(
    "--tp", type=click.IntRange(1, 1024), help="GPUs in one replica. By default, enough to hold it well."
)
@click.option(
    "--check",
    "checks",
    type=click.Choice(CHECK_KINDS),
    multiple=True,
    help="A check that answers must pass. Repeatable.  [default: judge]",
)
@click.option("--sample", type=FiniteRange(0, 1), help="The share of requests to compare.  [default: 0.05]")
@click.option("--ttft-ms", type=POSITIVE, metavar="MS", help="The longest time to the first token.")
@click.option("--tpot-ms", type=POSITIVE, metavar="MS", help="The longest time per output token.")
@click.option(
    "--requests-per-day", type=Amount(1e12), metavar="N", help="The volume. By default, what is observed."
)
@click.option("--monthly-spend", type=Amount(1e10), metavar="USD", help="The API's monthly bill for it.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing: take the default for whatever no flag gives.")
@click.option("--force", is_flag=True, help="Replace an existing config.")
@json_option
def command(config_path: Path, yes: bool, force: bool, as_json: bool, **flags: Any) -> None:
    """Write a short config, or add an experiment to one.

    In a terminal, it asks for whatever the flags do not give. It calls no endpoint and reads no key.
    """
    existing = config_path.exists() and not force
    if existing and not flags["experiment"]:
        raise InputError(
            f"{config_path} exists. Add an experiment to it with --experiment NAME, name another file with "
            "--config, or replace it with --force."
        )
    before = load_settings(config_path) if existing else None
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    if not yes and (sys.stdin.isatty() or not given):
        _interview(given)
    if before:
        settings = add_experiment(before, InitAnswers(**given))
    else:
        settings = write_config(config_path, first_experiment(InitAnswers(**given)), overwrite=force)
    if as_json:
        print_json({"config": str(config_path), "next_steps": next_steps(settings)})
    else:
        console().print(
            plain("\n  ".join([f"Wrote {config_path}. Next:", *next_steps(settings)])), soft_wrap=True
        )


def _interview(given: dict[str, Any]) -> None:
    def ask(name: str, question: str, default: Any = None, read: Callable[[str], str] | None = None) -> Any:
        if name not in given:
            default = getattr(DEFAULTS, name) if default is None else default
            given[name] = click.prompt(question, default=default, value_proc=read, err=True)
        return given[name]

    try:
        usual = InitAnswers(**given).url
        ask("api_url", "The address of the API that you use today", usual, _address)
        model = ask("api_model", "Its model")
        question = "The environment variable that holds its key, if it needs one (not the key)"
        ask("api_key_env", question, InitAnswers(**given).api_key, _variable)
        if "api_price" not in given and InitAnswers(**given).provider not in providers_of(model):
            given["api_price"] = _ask_price()
        question = "The address of the server to try: your own, or a host of the open model"
        ask("candidate_url", question, read=_address)
        served = ask("candidate_model", "Its model")
        catalogue = load_catalogue()
        if not in_catalogue(given.get("weights", served)):
            question = "That name is not in the catalogue. The nearest model that is (? lists them)"
            ask("weights", question, DEFAULTS.candidate_model, _one_of(catalogue.models))
        ask("system", "The system that you might buy (? lists them)", read=_one_of(catalogue.systems))
        ask("dtype", "The precision of the weights (? lists them)", read=_one_of(get_args(Dtype)))
        if "checks" not in given:
            remark("A judge suits live traffic. It is your API's model, within $10. Other checks are free.")
            given["checks"] = (click.prompt("The check", "judge", type=click.Choice(CHECK_KINDS), err=True),)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        remark("\nThere are no more answers, so the rest are defaults.")


def _address(answer: str) -> str:
    _require_valid(base_url=answer)
    return answer.strip()


def _variable(answer: str) -> str:
    _require_valid(api_key_env=answer.strip() or None)
    return answer.strip()


def _require_valid(**keys: str | None) -> None:
    """Validate one answer at once, so that a typing mistake does not cost the user every other answer."""
    try:
        Endpoint.model_validate({"base_url": DEFAULTS.candidate_url, "model": DEFAULTS.api_model} | keys)
    except ValidationError as error:
        raise click.UsageError(f"{error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def _one_of(names: Collection[str]) -> Callable[[str], str]:
    """Make a reader that accepts one of `names` in any case, or a part that only one name contains."""

    def read(answer: str) -> str:
        typed = answer.strip().lower()
        holding = [name for name in names if typed == "?" or typed in name.lower()]
        meant = [name for name in holding if name.lower() == typed] or holding
        if len(meant) == 1:
            return meant[0]
        listed = "\n  ".join(["type one of these, or enough of it:", *meant])
        raise click.UsageError(listed if meant else f"that is not in the list. {suggest(typed, names)}")

    return read


def _ask_price() -> tuple[float, float]:
    remark("No price is listed for that model at that address.")
    return (
        click.prompt("USD per million input tokens", type=PRICE, err=True),
        click.prompt("USD per million output tokens", type=PRICE, err=True),
    )
