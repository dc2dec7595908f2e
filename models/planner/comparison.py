"""Rank the plans of several open models for the same traffic."""

from collections.abc import Sequence

from models.frozen import Frozen
from models.planner.plan import Choice, Plan


class ModelCost(Frozen):
    """The cheapest ways to serve the traffic on one open model."""

    model: str
    parameters: float
    hosted: Choice | None
    """The cheapest host, or null if none lists the model."""
    best_fleet: Choice | None


def cheapest_move(plan: Plan) -> Choice | None:
    """Return the cheaper of the model's cheapest host and its best fleet."""
    moves = [each for each in (plan.hosted, plan.best_fleet) if each]
    return min(moves, key=lambda each: each.monthly_usd.value, default=None)


def ranked_plans(plans: Sequence[Plan]) -> list[Plan]:
    """Sort plans by the cost of moving to their model. One that nothing can serve comes last."""
    return sorted(
        plans, key=lambda plan: move.monthly_usd.value if (move := cheapest_move(plan)) else float("inf")
    )


def model_cost(plan: Plan) -> ModelCost:
    return ModelCost(
        model=plan.model, parameters=plan.parameters, hosted=plan.hosted, best_fleet=plan.best_fleet
    )


def plan_to_test(ranked: Sequence[Plan]) -> Plan:
    """Choose the largest model that would save money. Cost alone would always choose the smallest."""
    servable = [plan for plan in ranked if plan.best_fleet] or ranked
    saving = [plan for plan in servable if plan.cheapest.kind != "api"]
    return max(saving, key=lambda plan: plan.parameters, default=servable[0])
