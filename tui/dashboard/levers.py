"""The fields of the what-if tab, and the `--set` assignments that they stand for."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from models.catalogue.catalogue import load_catalogue, look_up
from models.decision.decide import decide
from models.decision.results.decision import Decision
from models.errors import InputError
from router.evidence.decide import decide_experiment
from router.evidence.scenario import scenario_of
from router.files.numerals import parse_amount
from router.settings.load import load_settings
from tui.dashboard.data import DashboardData

# Prices and the SLO are applied to each call in the ledger. These change only the scenario.
_NEED_NO_QUERY = (
    "demand.requests_per_day",
    "costs.term_years",
    "deployments.",
    "catalogue.",
    "costs.quotes.",
)
_PRICES = (
    ("purchase", "Server price $", "purchase_usd", "purchase_usd"),
    ("rent", "Rent $/GPU-hour", "rent_usd_per_gpu_hour", "on_demand_usd_per_gpu_hour"),
)
"""Each field for a server's price: its id, its label, and its keys in the catalogue and in a quote."""


@dataclass(frozen=True)
class WhatIfField:
    label: str
    key: str
    now: float | None


def levers(data: DashboardData, deployment: str | None, system: str | None) -> dict[str, WhatIfField]:
    """Return the fields by id. Server prices are those of `system`, which the user may also have changed."""
    settings, decision = data.settings, data.decision
    price, slo = settings.endpoints[decision.baseline].resolved_price(), decision.slo
    api = f"endpoints.{_quoted(decision.baseline)}.price"
    volume = decision.demand.all_requests_per_day
    found = {
        "volume": WhatIfField("Requests a day", "demand.requests_per_day", volume and round(volume)),
        "term": WhatIfField("Term, years", "costs.term_years", settings.costs.term_years),
        "input": WhatIfField("API input $/M", f"{api}.input", price.input if price else None),
        "output": WhatIfField("API output $/M", f"{api}.output", price.output if price else None),
        "ttft": WhatIfField("SLO TTFT ms", "slo.ttft_ms", slo.ttft_ms if slo else None),
        "tpot": WhatIfField("SLO TPOT ms", "slo.tpot_ms", slo.tpot_ms if slo else None),
    }
    if not (deployment and system):
        return found
    server = look_up(load_catalogue(settings.catalogue).systems, system, "system")
    for name, label, listed_key, quoted_key in _PRICES:
        listed = getattr(server, listed_key)
        key, now = f"catalogue.systems.{_quoted(system)}.{listed_key}", listed.value if listed else None
        # A quote replaces the catalogue's price, so it is the quote that has to change.
        if quote := _quote_in_use(data, system, quoted_key):
            key, now = (
                f"costs.quotes.{_quoted(quote)}.{quoted_key}",
                getattr(settings.costs.quotes[quote], quoted_key),
            )
        found[name] = WhatIfField(label, key, now)
    if (own := decision.headline) and own.quote and (years := settings.costs.quotes[own.quote].term_years):
        found["term"] = WhatIfField("Term, years", f"costs.quotes.{_quoted(own.quote)}.term_years", years)
    if deployment in settings.deployments:
        found["tp"] = WhatIfField(
            "TP", f"deployments.{_quoted(deployment)}.tp", settings.deployments[deployment].tp
        )
    return found


def _quote_in_use(data: DashboardData, system: str, price_key: str) -> str | None:
    """Name the quote that gives this price for the system: the verdict's own, or else the lowest."""
    own = data.decision.headline
    offered = {
        name: usd
        for name, quote in data.settings.costs.quotes.items()
        if quote.system.lower() == system.lower() and (usd := getattr(quote, price_key))
    }
    return own.quote if own and own.quote in offered else min(offered, key=offered.__getitem__, default=None)


def system_of(data: DashboardData, deployment: str | None) -> str | None:
    """Return a deployment's system from the Decision, since the config lacks those made for quotes."""
    return next(
        (each.deployment.system for each in data.decision.deployments if each.name == deployment), None
    )


def command_for(data: DashboardData, changes: Sequence[str]) -> str:
    """Write the command that gives the same verdict."""
    words = ["breakeven", "verdict"]
    words += ["--config", str(data.scope.config_path)] * (data.scope.config_path != Path("breakeven.toml"))
    words += ["--experiment", data.decision.experiment] * (len(data.settings.experiments) > 1)
    return shlex.join([*words, *(word for change in changes for word in ("--set", change))])


def assignments(
    data: DashboardData, deployment: str | None, system: str | None, typed: Mapping[str, str]
) -> list[str]:
    """Turn what was typed in the fields into `--set` assignments."""
    changes = [
        f"{lever.key}={_number(lever, typed[name])}"
        for name, lever in levers(data, deployment, system).items()
        if typed[name].strip()
    ]
    if typed["input"].strip() or typed["output"].strip():
        changes = [*_listed_price(data), *changes]
    if deployment and system and system != system_of(data, deployment):
        if deployment not in data.settings.deployments:
            raise InputError(f"{deployment} was laid out for a quote. Choose a deployment of the config.")
        changes.append(f"deployments.{_quoted(deployment)}.system={system}")
    try:
        return changes + shlex.split(typed["other"])
    except ValueError as error:
        raise InputError(f"Other keys: {error}. Write KEY=VALUE, with spaces between them.") from None


def decide_with(data: DashboardData, changes: list[str]) -> Decision:
    """Decide as `breakeven verdict --set` does, querying the ledger only if a change needs it."""
    settings, name = load_settings(data.scope.config_path, changes), data.decision.experiment
    if all(change.startswith(_NEED_NO_QUERY) and "fabric_evidence" not in change for change in changes):
        return decide(data.evidence, scenario_of(settings, name, changes))
    return decide_experiment(settings, name, overrides=changes)


def _quoted(name: str) -> str:
    return json.dumps(name) if "." in name or " " in name else name


def _number(lever: WhatIfField, text: str) -> str:
    if (value := parse_amount(text)) is None:
        raise InputError(f"{lever.label}: {text!r} is not a number. Write one like 2500, 0.5 or 3M.")
    return f"{value:.12g}"


def _listed_price(data: DashboardData) -> Iterator[str]:
    """Spell out a provider's listed price, so that changing one rate keeps the others."""
    name = data.decision.baseline
    endpoint, key = data.settings.endpoints[name], f"endpoints.{_quoted(name)}"
    if endpoint.price is None and (price := endpoint.resolved_price()):
        yield f"{key}.price={_inline(price.model_dump(mode='json', exclude_defaults=True))}"
        yield from (
            f"{key}.{each}" for each in ("discount=0", "batch=false") if endpoint.discount or endpoint.batch
        )


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_inline(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else json.dumps(value)
