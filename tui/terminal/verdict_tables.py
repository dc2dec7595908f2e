"""The tables of `breakeven verdict`. Each fits 80 columns."""

from rich.table import Table

from models.decision.results.arms import Arm
from models.decision.results.decision import Decision
from models.decision.results.notes import Input
from models.decision.results.options import Option
from models.interval import Interval
from models.wording import significant
from tui.terminal.figures import UNKNOWN, compact, count, marked, percent, usd
from tui.terminal.tables import figures_table


def arms_table(decision: Decision) -> Table:
    rows = (
        (
            marked(name, emulated=arm.emulated),
            count(arm.tasks),
            count(arm.accepted),
            percent(
                arm.acceptance.value if arm.acceptance else arm.accepted / arm.tasks if arm.tasks else None
            ),
            count(arm.ungraded),
            count(arm.shed),
            _arm_cost(arm),
            _costed_as(decision, arm),
        )
        for name, arm in decision.arms.items()
    )
    return figures_table(
        ("Endpoint", "Tasks", "Passed", "Share", "Ungraded", "Unsent", "Per accepted", "No overflow"), rows
    )


def options_table(decision: Decision, most: int | None) -> Table:
    """Tabulate the first `most` options, always including the API and those that the verdict names."""
    named = {"api", decision.headline_option, decision.best_option, decision.proven_option}
    room = len(decision.options) if most is None else max(0, most - len(named - {None}))
    others = [option.id for option in decision.options if option.id not in named][:room]
    shown = [option for option in decision.options if option.id in named or option.id in others]
    first = (
        "Option"
        if len(shown) == len(decision.options)
        else f"Option ({len(shown)} of {len(decision.options)})"
    )
    return figures_table(
        (first, "Nodes", "Month", "Cost vs API", "Evidence", "Verdict"), map(_option_row, shown)
    )


def sensitivity_table(decision: Decision) -> Table:
    rows = (
        (
            f"{row.name}, {row.unit}",
            compact(row.value),
            f"{compact(row.low)}-{compact(row.high)}",
            f"{row.ratio_at_low:.2f} to {row.ratio_at_high:.2f}",
            compact(row.flips_at) if row.flips_at else "never",
        )
        for row in decision.sensitivity
    )
    return figures_table(("Sensitivity", "Now", "Range", "Cost vs API", "Flips at"), rows)


def inputs_table(decision: Decision) -> Table:
    headers = ("Input", "Value", "Basis", "Source")
    return figures_table(headers, map(_input_row, decision.inputs), text_columns=len(headers))


def _input_row(each: Input) -> tuple[str, ...]:
    value = each.value
    if isinstance(value, float):
        value = count(value) if value.is_integer() else significant(value)
    shown = UNKNOWN if value is None else f"{value} {each.unit}".strip()
    return each.name, shown, each.basis, f"{each.source}, {each.date}" if each.date else each.source


def _arm_cost(arm: Arm) -> str:
    none_in_time = not arm.accepted or (arm.late == arm.tasks and not arm.deployment)
    return "undefined" if arm.tasks and none_in_time else usd(arm.cost_per_accepted_usd)


def _costed_as(decision: Decision, arm: Arm) -> str:
    option = decision.option(arm.costed_as)
    if option is None or option.fleet is None:
        return ""
    return f"{option.fleet.nodes:,} {'owned' if option.kind == 'owned' else 'rented'}"


def _option_row(option: Option) -> tuple[str, ...]:
    return (
        option.label,
        count(option.fleet.nodes) if option.fleet else "",
        UNKNOWN if option.monthly_usd is None else f"${compact(option.monthly_usd)}",
        "1" if option.kind == "api" else ratio_text(option.ratio),
        option.basis if option.kind != "api" or option.ratio or option.monthly_usd is not None else "",
        {"justified": "yes", "not_justified": "no", "undecided": "unsure", None: ""}[option.verdict],
    )


def ratio_text(ratio: Interval | None) -> str:
    if ratio is None:
        return UNKNOWN
    value, low, high = (f"{each:.2f}" if each < 9.995 else compact(each) for _, each in ratio)
    return f"{value} ({low}-{high})"
