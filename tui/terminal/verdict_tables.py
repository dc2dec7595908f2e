"""The tables of `breakeven verdict`. Each fits 80 columns."""

from rich.table import Table

from models.decision.results.decision import Decision
from models.decision.results.notes import Input
from models.decision.results.options import Option
from models.interval import Interval
from models.wording import short_model, significant
from tui.terminal.figures import UNKNOWN, compact, count, marked, percent, usd, whole_usd
from tui.terminal.summary import flip_point, new_bill_usd
from tui.terminal.tables import figures_table


def endpoints_table(decision: Decision) -> Table:
    rows = (
        (
            marked(name, emulated=arm.emulated),
            short_model(arm.model),
            count(arm.tasks),
            percent(
                arm.acceptance.value if arm.acceptance else arm.accepted / arm.tasks if arm.tasks else None
            ),
            count(arm.ungraded),
            count(arm.shed),
        )
        for name, arm in decision.arms.items()
    )
    headers = ("Endpoint", "Model", "Tasks", "Accepted", "Ungraded", "Skipped")
    return figures_table(headers, rows, text_columns=2)


def options_table(decision: Decision, most: int | None) -> Table:
    """Tabulate the first `most` options, and always the API, the hosts and those that the verdict names."""
    named = {"api", decision.headline_option, decision.best_option, decision.proven_option}
    named |= {each.id for each in decision.options if each.kind == "hosted"}
    room = len(decision.options) if most is None else max(0, most - len(named - {None}))
    others = [option.id for option in decision.options if option.id not in named][:room]
    shown = [option for option in decision.options if option.id in named or option.id in others]
    first = (
        "Option"
        if len(shown) == len(decision.options)
        else f"Option ({len(shown)} of {len(decision.options)})"
    )
    headers = (first, "Nodes", "A month", "Per 1,000", "Evidence", "Verdict")
    return figures_table(headers, (_option_row(decision, each) for each in shown))


def sensitivity_table(decision: Decision) -> Table:
    rows = (
        (
            f"{row.name}, {row.unit}",
            compact(row.value),
            f"{compact(row.low)}-{compact(row.high)}",
            f"{row.ratio_at_low:.2f} to {row.ratio_at_high:.2f}",
            compact(flip_point(row)) if row.flips_at else "never",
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


def _option_row(decision: Decision, option: Option) -> tuple[str, ...]:
    cost, arm = option.cost_per_accepted_usd, decision.arms.get(option.arm)
    undefined = arm and arm.tasks and (not arm.accepted or (arm.late == arm.tasks and not arm.deployment))
    return (
        option.label,
        count(option.fleet.nodes) if option.fleet else "",
        whole_usd(new_bill_usd(decision, option)),
        "undefined" if undefined and not option.fleet else usd(cost.value * 1000 if cost else None),
        option.basis if option.kind != "api" or option.ratio or option.monthly_usd is not None else "",
        (option.verdict or "").replace("_", " "),
    )


def ratio_text(ratio: Interval | None) -> str:
    if ratio is None:
        return UNKNOWN
    value, low, high = (f"{each:.2f}" if each < 9.995 else compact(each) for _, each in ratio)
    return f"{value} ({low}-{high})"
