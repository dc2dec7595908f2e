"""The fields of the what-if tab, and the `--set` assignments that they stand for."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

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
_NEED_NO_QUERY = ("demand.requests_per_day", "costs.term_years", "deployments.", "catalogue.")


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
    found = {
        "volume": WhatIfField("Requests a day", "demand.requests_per_day", decision.demand.requests_per_day),
        "term": WhatIfField("Term, years", "costs.term_years", settings.costs.term_years),
        "input": WhatIfField("API input $/M", f"{api}.input", price.input if price else None),
        "output": WhatIfField("API output $/M", f"{api}.output", price.output if price else None),
        "ttft": WhatIfField("SLO TTFT ms", "slo.ttft_ms", slo.ttft_ms if slo else None),
        "tpot": WhatIfField("SLO TPOT ms", "slo.tpot_ms", slo.tpot_ms if slo else None),
    }
    if deployment and system:
        server = look_up(load_catalogue(settings.catalogue).systems, system, "system")
        purchase, rent, key = (
            server.purchase_usd,
            server.rent_usd_per_gpu_hour,
            f"catalogue.systems.{_quoted(system)}",
        )
        found |= {
            "purchase": WhatIfField(
                "Server price $", f"{key}.purchase_usd", purchase.value if purchase else None
            ),
            "rent": WhatIfField(
                "Rent $/GPU-hour", f"{key}.rent_usd_per_gpu_hour", rent.value if rent else None
            ),
            "tp": WhatIfField(
                "TP", f"deployments.{_quoted(deployment)}.tp", settings.deployments[deployment].tp
            ),
        }
    return found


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
    if deployment and system and system != data.settings.deployments[deployment].system:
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
