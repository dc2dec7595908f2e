"""What to do after a plan: the command that writes its experiment, or that experiment's config."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import click
from click.core import ParameterSource

from models.economics.prices.price_list import maker_of
from models.errors import InputError
from models.planner.plan import Plan
from models.wording import short_model
from router.setup.first_experiment import BASE_URLS, InitAnswers, listed_provider
from tui.commands.common.written_config import next_steps
from tui.commands.plan.asking import Asked
from tui.commands.plan.flags import Flags

_NOT_REPEATED = ("everything", "as_json", "write_config", "force", "bills", "more_bills")


def next_step(plan: Plan, asked: Asked, flags: Flags) -> tuple[str, list[str]]:
    """Return the advice, and the command that writes the experiment for this plan's model."""
    if plan.best_fleet is None:
        return 'The line "Searched" below says why no fleet was found.', []
    several = len(asked.questions) > 1
    words = ["breakeven", "plan", *(["--bill", *map(str, flags.bills)] if flags.bills else [])]
    words += _typed_options((*_NOT_REPEATED, *["models"] * several))
    words += ["--model", _as_typed(plan, flags)] if several else []
    where = "on your own server"
    if not flags.candidate_url and (host := next(_known_hosts(plan), None)):
        words += ["--candidate-url", BASE_URLS[host[0]], "--candidate-model", host[1]]
        where = f"at {host[0]}, with no GPU"
        if host[0] != plan.hosts[0].provider:
            where += f" (for {plan.hosts[0].provider}, give its address as --candidate-url)"
    if not asked.api.spend and _api_url(asked, flags) is None:
        words += ["--api-url", "API_URL", *([] if flags.api_model else ["--api-model", "API_MODEL"])]
    which = ", the largest that would save money," if several else ""
    advice = f"Next, test the quality of {short_model(plan.model)}{which} {where}:"
    if plan.cheapest.kind == "api":
        advice = f"If you have other reasons to move, test {short_model(plan.model)} {where}:"
    paths = (Path("trial" if number == 1 else f"trial-{number}", "breakeven.toml") for number in count(1))
    unused = next(path for path in paths if not path.exists())
    return advice, [shlex.join([*words, "--write-config", str(unused)])]


def _as_typed(plan: Plan, flags: Flags) -> str:
    """Name the plan's model for `--model`. One that came from a config.json is known only by its path."""
    paths = (
        each
        for each in flags.models
        if Path(each).exists() and plan.model in (*Path(each).parts, Path(each).stem)
    )
    return next(paths, plan.model)


def _typed_options(left_out: tuple[str, ...]) -> Iterator[str]:
    """Spell out again the options that the user gave on the command line."""
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name or ""
        if name in left_out or context.get_parameter_source(name) != ParameterSource.COMMANDLINE:
            continue
        given = context.params[name]
        if isinstance(given, bool):
            yield (option.opts if given else option.secondary_opts)[0]
            continue
        for value in given if option.multiple else [given]:
            yield option.opts[0]
            yield from map(_spelled, value if option.nargs > 1 else [value])


def _spelled(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _known_hosts(plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield each host whose address is known, cheapest first, with its name for the model."""
    for host in plan.hosts:
        model = host.price.source.partition(f", {host.provider}/")[2]
        if host.provider in BASE_URLS and listed_provider(BASE_URLS[host.provider], model):
            yield host.provider, model


def _api_url(asked: Asked, flags: Flags) -> str | None:
    provider = asked.api.provider or flags.api_provider or maker_of(flags.api_model or "") or ""
    return (flags.api_url or BASE_URLS.get(provider.lower())) if flags.api_model else None


def write_experiment(path: Path, plan: Plan, asked: Asked, flags: Flags) -> tuple[str, list[str]]:
    """Write the config, and return what to say and the steps that follow."""
    from router.setup.planned_experiment import planned_experiment, planned_experiments
    from router.setup.starter import write_config

    answers = InitAnswers(
        api_price=flags.api_price,
        api_cached_price=flags.api_cached_price,
        api_cache_write_price=flags.api_cache_write_price,
        api_discount=flags.api_discount,
        candidate_url=flags.candidate_url or InitAnswers.candidate_url,
        candidate_model=flags.candidate_model or plan.model,
        candidate_price=flags.candidate_price,
    )
    moving = [line for line in plan.api_lines if not line.stays_because]
    api_url, notes = _api_url(asked, flags), list[str]()
    if asked.api.spend and (len(moving) > 1 or not api_url):
        document, notes = planned_experiments(plan, answers, asked.api.spend, asked.settings)
    elif api_url and flags.api_model:
        provider = asked.api.provider or flags.api_provider
        answers = replace(answers, api_url=api_url, api_provider=provider, api_model=flags.api_model)
        billed_usd = moving[0].monthly_usd if moving and not flags.requests_per_day else None
        document = planned_experiment(plan, answers, flags.monthly_spend or billed_usd, asked.settings)
    else:
        raise InputError("--write-config needs the API's address and model. Give --api-url and --api-model.")
    steps = next_steps(write_config(path, document, overwrite=flags.force))
    return " ".join([f"Wrote {path}, which tests {short_model(plan.model)}.", *notes, "Next:"]), steps
