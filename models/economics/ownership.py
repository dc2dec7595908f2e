"""What owning costs in a year."""

from typing import NamedTuple

from models.economics.costs import Costs

HOURS_PER_YEAR = 8760
HOURS_PER_MONTH = HOURS_PER_YEAR / 12


class NodeYear(NamedTuple):
    """The yearly costs of one owned node."""

    annuity_usd: float
    power_usd: float
    space_usd: float
    maintenance_usd: float


def annuity_usd(price_usd: float, residual_usd: float, rate: float, years: float) -> float:
    """The level yearly payment that repays a price with interest, less what the asset sells for."""
    if rate < 1e-9:
        return (price_usd - residual_usd) / years
    return float((price_usd - residual_usd / (1 + rate) ** years) * rate / (1 - (1 + rate) ** -years))


def node_year(price_usd: float, power_kw: float, costs: Costs) -> NodeYear:
    return NodeYear(
        annuity_usd(price_usd, price_usd * costs.residual_share, costs.discount_rate, costs.term_years),
        power_kw * costs.power_draw_share * costs.pue * costs.usd_per_kwh * HOURS_PER_YEAR,
        power_kw * costs.space_usd_per_kw_month * 12,
        price_usd * costs.maintenance_share,
    )


def rent_usd(nodes: float, gpus_per_node: int, hours: float, usd_per_gpu_hour: float) -> float:
    return nodes * gpus_per_node * hours * usd_per_gpu_hour


def hours_to_repay(price_usd: float, rent_usd_per_hour: float, running_usd_per_hour: float) -> float | None:
    """Hours of use after which buying has cost less than renting. None if it never does."""
    gain = rent_usd_per_hour - running_usd_per_hour
    return price_usd / gain if gain > 0 else None
