"""Build a config with an experiment for each line of a bill that is worth testing."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from models.economics.prices.model_names import undated
from models.errors import InputError
from models.wording import dollars, rounded
from router.bills.bill import ApiSpend
from router.bills.charge import Charge
from router.bills.names import cost_at, listed_model
from router.bills.summary import BillLine
from router.bills.traffic import busiest_hour, why_it_stays
from router.protocols.documents import Document
from router.setup.first_experiment import BASE_URLS, InitAnswers, first_experiment
from router.setup.more_experiments import GROUPS, new_tables

LEAST_SHARE = 0.05
"""A line under this share of the bill is not worth an experiment, unless it is large by itself."""
LARGE_USD_PER_MONTH = 5000
PROVIDER_HEADER = "x-provider"
_MOSTLY = 0.9
_DISCOUNTS = (0.03, 0.6)
"""A smaller gap to the list price is rounding, and a larger one is more likely a tier that is not named."""


class BilledConfig(NamedTuple):
    document: Document
    notes: list[str]
    """What was left out, and what the user must still fill in."""


def billed_experiments(
    spend: ApiSpend, answers: InitAnswers, only: Collection[tuple[str | None, str | None]] = ()
) -> BilledConfig:
    """Build the config. `answers` gives the shared candidate, and `only` limits the providers and models."""
    lines = [pair for pair in spend.lines if not only or (pair[0].provider, pair[0].model) in only]
    total_usd = sum(line.monthly_usd or 0 for line, _ in lines)
    document: Document = {"ledger": "ledger"} | {group: {} for group in GROUPS}
    notes = []
    for group in _by_listed_model(lines):
        line, usd = group[0][0], sum(each.monthly_usd or 0 for each, _ in group)
        listed = listed_model(line.provider, line.model) if line.provider and line.model else None
        reason = why_it_stays(line)
        if not reason and usd < min(LEAST_SHARE * total_usd, LARGE_USD_PER_MONTH):
            reason = f"it is under {LEAST_SHARE:.0%} of the bill"
        if reason or not (listed and line.provider):
            reason = reason or "no price is listed for it, so add it with `breakeven init --experiment NAME`"
            notes += [] if line.is_fee else [f"{line.model or line.provider} has no experiment: {reason}."]
            continue
        charges = [charge for _, own in group for charge in own]
        model = _asked_for(line.provider, listed.name)
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", undated(model).rpartition("/")[2]).strip("-_")[:40]
        repeated = name in document["experiments"]
        own = replace(
            answers,
            experiment=f"{name}-{line.provider}" if repeated else name,
            api_provider=line.provider,
            api_url=address_of(line.provider),
            api_model=model,
            api_discount=answers.api_discount or (None if answers.api_price else _discount(line, charges)),
            monthly_spend=rounded(usd, 6),
        )
        alone = first_experiment(own)
        experiment = alone["experiments"][own.experiment]
        experiment["demand"] |= _shape(line, charges)
        if (line.batch_share or 0) >= _MOSTLY and listed.price.card_for("batch", None)[0] is not listed.price:
            alone["endpoints"]["api"]["batch"] = True
        if repeated:
            experiment["match"]["headers"] = {PROVIDER_HEADER: line.provider}
            notes.append(
                f"Two providers serve {model}. Send the header {PROVIDER_HEADER}: {line.provider} with the "
                f"requests that are for {line.provider}."
            )
        if line.provider not in BASE_URLS:
            notes.append(f"Replace {own.api_url} with your address at {line.provider}.")
        tables = new_tables(document, alone) if document["experiments"] else _renamed_api(alone)
        # The first match wins, so an experiment that needs a header goes before its twin.
        document = alone | {
            key: tables[key] | document[key] if repeated else document[key] | tables[key] for key in GROUPS
        }
    if not document["experiments"]:
        raise InputError(
            " ".join([f"No line of this bill of {dollars(total_usd)} a month can be tested.", *notes])
        )
    return BilledConfig(document, list(dict.fromkeys(notes)))


def address_of(provider: str) -> str:
    """Return the provider's address or, where each customer has their own, one that can never be reached."""
    return BASE_URLS.get(provider, f"https://your-{re.sub('[^a-z0-9]', '-', provider)}-address.invalid/v1")


def _by_listed_model(lines: list[tuple[BillLine, list[Charge]]]) -> list[list[tuple[BillLine, list[Charge]]]]:
    """Group the lines that clients ask for by one name, such as two builds of a model at one price."""
    groups: dict[object, list[tuple[BillLine, list[Charge]]]] = {}
    for line, charges in lines:
        listed = listed_model(line.provider, line.model) if line.provider and line.model else None
        name = _asked_for(line.provider, listed.name) if listed and line.provider else id(line)
        groups.setdefault((line.provider, name), []).append((line, charges))
    return list(groups.values())


def _asked_for(provider: str, model: str) -> str:
    """Return the undated name, which also matches the model's builds, if it has the same price."""
    build, base = listed_model(provider, model), listed_model(provider, undated(model))
    return base.name if build and base and build.price == base.price else model


def _renamed_api(alone: Document) -> Document:
    """Name the first experiment's API after it, like the others', and keep the plain names for the rest."""
    shared = {"endpoints": {"trial": alone["endpoints"]["trial"]}, "deployments": alone["deployments"]}
    tables = new_tables(shared, alone)
    return {key: shared.get(key, {}) | tables[key] for key in GROUPS}


def _discount(line: BillLine, charges: list[Charge]) -> float | None:
    """Infer a negotiated discount from what the export charged for its tokens, against their list price."""
    listed = listed_model(line.provider or "", line.model or "")
    uncounted = any(each.usd and not (each.tokens or each.joined) for each in charges)
    if listed is None or uncounted or line.usd_source != "export":
        return None
    at_list = [cost_at(listed.price, each) for each in charges if each.tokens]
    if not at_list or not all(at_list):
        return None
    discount = 1 - sum(each.usd or 0 for each in charges) / sum(usd or 0 for usd in at_list)
    return round(discount, 2) if _DISCOUNTS[0] <= discount <= _DISCOUNTS[1] else None


def _shape(line: BillLine, charges: list[Charge]) -> Document:
    if (line.batch_share or 0) >= _MOSTLY:
        return {"deadline_hours": 24}
    return {"peak_to_mean": busiest_hour(charges)}
