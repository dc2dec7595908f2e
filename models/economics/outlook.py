"""The fall in prices that a purchase must survive, unless the user states an outlook of their own."""

from models.economics.costs import Costs

API_PRICE_FALL = 0.3
RENT_FALL = 0.1
_FALLS = {"api_price_change_per_year": -API_PRICE_FALL, "rent_change_per_year": -RENT_FALL}


def assumed_falls(costs: Costs) -> dict[str, float]:
    """The yearly change to test with, for each key that the config leaves out. Stating 0 counts."""
    return {key: change for key, change in _FALLS.items() if key not in costs.model_fields_set}


def with_falling_prices(costs: Costs) -> Costs:
    """The costs under the assumed falls, or `costs` itself if the config states both outlooks."""
    falls = assumed_falls(costs)
    return costs.model_copy(update=falls) if falls else costs
