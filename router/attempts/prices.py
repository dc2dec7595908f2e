"""Which model a call is for, and what that model costs at its endpoint."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from models.economics.prices.model_names import undated
from models.economics.prices.price import Price
from models.economics.prices.price_list import find_price, prices_by_model
from models.errors import InputError
from router.attempts.azure import deployment_in
from router.attempts.task import Task
from router.settings.endpoint import Endpoint
from router.settings.settings import Settings


@dataclass(frozen=True)
class PriceBook:
    """Prices that have been looked up already, by endpoint."""

    own: Mapping[str, Price | None] = field(default_factory=dict)
    """The price of the model in each endpoint's config."""
    listed: Mapping[str, dict[str, Price]] = field(default_factory=dict)
    """The list prices of every model at each baseline's provider, for clients that ask for another."""


class Target(NamedTuple):
    """What one endpoint is asked for. A name of None means that the endpoint's config decides."""

    price: Price | None
    model: str | None = None
    deployment: str | None = None
    other_model: str | None = None
    """The model that answers, if the endpoint's own price is not its price."""
    listed: dict[str, Price] | None = None
    """The list prices at the endpoint's provider, if it is a baseline."""


def resolve_price(settings: Settings, endpoint: str) -> Price | None:
    """Return the endpoint's price, or raise an error that names its place in the config."""
    try:
        return settings.endpoints[endpoint].resolved_price()
    except InputError as error:
        raise InputError(f"{settings.path}: endpoints.{endpoint}: {error}") from None


def look_up_prices(settings: Settings, endpoints: list[str]) -> PriceBook:
    own = {name: resolve_price(settings, name) for name in endpoints}
    serving = {settings.server.default_endpoint, *(each.baseline for each in settings.experiments.values())}
    listed = {}
    for name in serving.intersection(endpoints):
        endpoint = settings.endpoints[name or ""]
        # Beside a price of the user's own, `provider` need not be one that has a list.
        with suppress(InputError):
            listed[name or ""] = prices_by_model(
                endpoint.provider or "", datetime.now(UTC).date(), endpoint.discount
            )
    return PriceBook(own, listed)


def as_the_client_asked(
    task: Task, endpoint: Endpoint, own: Price | None, listed: dict[str, Price]
) -> Target:
    """Keep the client's model, and its Azure deployment, and find the price of that."""
    model, own_deployment = task.request.model, deployment_in(endpoint.base_url)
    asked = (own_deployment and task.deployment) or model
    if asked is None or asked in (endpoint.model, own_deployment):
        return Target(own, model, listed=listed)
    price = find_price(listed, asked)
    if undated(asked) == undated(endpoint.model) and price is find_price(listed, endpoint.model):
        return Target(own, model, asked, listed=listed)
    return Target(price, model, asked, asked, listed)
