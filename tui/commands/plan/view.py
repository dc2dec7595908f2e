"""Render a plan for the terminal, as one screenful or in full."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from models.catalogue.hardware import node_noun
from models.decision.options.api_bill import DAYS_PER_MONTH
from models.interval import Interval
from models.planner.api_price import ApiLine
from models.planner.finalists import WAYS
from models.planner.plan import Choice, Plan
from models.planner.sentences import MOST_NAMED
from models.provenance import is_guess
from models.serving.deployment import Deployment
from models.wording import about, counted, dollars, short_model
from tui.commands.plan.asking import Asked
from tui.terminal.console import plain
from tui.terminal.figures import UNKNOWN, compact, usd
from tui.terminal.quotes_view import render_quotes
from tui.terminal.summary import purchase_words
from tui.terminal.tables import figures_table, labelled_lines

FLEETS_SHOWN = 3
LINES_SHOWN = 8
_MODEL_HEADERS = ("Open model", "Cheapest host", "Cheapest fleet", "Host bill", "Fleet bill")
_TOPICS = {
    "quality": "Quality",
    "close": "Close",
    "set_aside": "*",
    "hosted": "Hosted",
    "slo": "SLO",
    "demand": "Demand",
    "left_out": "Searched",
}


def render_plans(
    plans: Sequence[Plan], plan: Plan, asked: Asked, *, shortlisted: bool, everything: bool
) -> RenderableType:
    """Lay out the ranking of `plans`, and then the details of `plan`, which is one of them."""
    parts: list[RenderableType] = [Text()]
    if len(plans) > 1:
        parts += [figures_table(_MODEL_HEADERS, map(_model_cells, plans), text_columns=3), Text()]
    parts += [
        plain(_title(plan, asked), "dim"),
        _choices_table(plan.choices if everything else _shown(plan)),
        Text(),
    ]
    if plan.quotes:
        parts += [render_quotes(plan.quotes), Text()]
    if everything:
        parts += _details(plan)
    notes = [
        *_bill(plan),
        *([("Models", _shortlisted(asked))] if shortlisted and len(plans) > 1 else []),
        *_best_fleet(plan),
        *((_TOPICS[note.topic], note.text) for note in plan.notes),
        *(("Warning", warning) for warning in asked.warnings),
        ("Assumed", _assumed(plan, asked)),
    ]
    return Group(*parts, labelled_lines(notes))


def _model_cells(plan: Plan) -> tuple[str, ...]:
    best = plan.best_fleet
    return (
        short_model(plan.model),
        plan.hosts[0].provider if plan.hosts else "none listed",
        best.label if best else "none found",
        *(dollars(each.monthly_usd.value, 3) if each else UNKNOWN for each in (plan.hosted, best)),
    )


def _shortlisted(asked: Asked) -> str:
    return (
        f"Of the models with {asked.needs.in_words}, these are the ones of each size that most hosts "
        "sell. That says nothing about quality. Choose others with --model or --needs."
    )


def _bill(plan: Plan) -> Iterator[tuple[str, str]]:
    def named(line: ApiLine) -> str:
        usd = UNKNOWN if line.monthly_usd is None else dollars(line.monthly_usd, 3)
        return f"{line.model or line.provider} {usd}" + (
            f" ({line.stays_because})" if line.stays_because else ""
        )

    for label, stays in (("Moves", False), ("Stays", True)):
        if lines := [named(line) for line in plan.api_lines if bool(line.stays_because) == stays]:
            more = f"; and {len(lines) - LINES_SHOWN} more" if len(lines) > LINES_SHOWN else ""
            yield label, f"Each month: {'; '.join(lines[:LINES_SHOWN])}{more}."


def _title(plan: Plan, asked: Asked) -> str:
    against = plan.api_model
    if (price := plan.api_price) and not plan.api_lines:
        rates = f"{usd(price.input * price.paid_share)} in, {usd(price.output * price.paid_share)} out"
        against += f" ({asked.api.provider or 'your price'}: {rates} per million tokens)"
    cached = plan.cached_input_tokens / plan.input_tokens
    return (
        f"{short_model(plan.model)} against {against}. {compact(plan.requests_per_day)} requests a day of "
        f"{plan.input_tokens:,.0f} tokens in{f' ({cached:.0%} cached)' if cached else ''} and "
        f"{plan.output_tokens:,.0f} out."
    )


def _shown(plan: Plan) -> list[Choice]:
    """Pick the rows to show. They include the cheapest fleets to own and to rent, and the one recommended."""
    fleets = [each for each in plan.choices if each.fleet]
    backed = [each for each in fleets if not each.doubts]
    leaders = [
        next((each for each in backed if (each.kind == "owned") == way), None) for way in (True, False)
    ]
    # The answer names its close rivals, and a starred row of the same name must not pass for one of them.
    close = (
        next((each for each in backed if each.label == label), None)
        for label in plan.too_close_to_call[:MOST_NAMED]
    )
    kept = [*leaders, plan.best_fleet, *fleets[:FLEETS_SHOWN], *close]
    return [each for each in plan.choices if each in kept or not each.fleet]


def _choices_table(choices: list[Choice] | tuple[Choice, ...]) -> Table:
    return figures_table(
        ("Option", "Replica", "Nodes", "A month", "Range"), map(_cells, choices), text_columns=2
    )


def _cells(choice: Choice) -> tuple[str, ...]:
    fleet, bill = choice.fleet, choice.monthly_usd
    low, high = compact(bill.low), compact(bill.high)
    return (
        f"{choice.label}{'*' if choice.doubts else ''}",
        _replica(fleet.deployment) if fleet else "",
        f"{fleet.nodes:,}" if fleet else "",
        dollars(bill.value, 3),
        f"{low}-{high}" if low != high else "",
    )


def _replica(deployment: Deployment) -> str:
    return f"{deployment.dtype} {deployment.layout}"


def _best_fleet(plan: Plan) -> Iterator[tuple[str, str]]:
    best = plan.best_fleet
    if best is None or best.fleet is None or best.monthly_saving_usd is None:
        return
    fleet, rate = best.fleet, best.fleet.replica_requests_per_s
    share = f"{fleet.overflow_share:.0%}" if fleet.overflow_share >= 0.01 else "under 1%"
    rest = f"The API takes {share}, at peaks"
    unit = node_noun(fleet.gpus // fleet.nodes)
    rest = rest if fleet.overflow else f"It includes {counted(fleet.spare_nodes, f'spare {unit}')}"
    nodes = counted(fleet.nodes, f"{fleet.deployment.system} {unit}")
    yield (
        "Fleet",
        f"{nodes} ({fleet.gpus:,} GPUs) would run {counted(fleet.replicas, 'replica')} at "
        f"{about(rate.value)} requests/s{' each' * (fleet.replicas > 1)} "
        f"(modelled, {about(rate.low)} to {about(rate.high)}). {rest}.",
    )
    yield (
        "Saving",
        f"{_saving(best.monthly_saving_usd)} {_break_even(plan, saves=best.monthly_saving_usd.value > 0)}",
    )
    if fleet.purchase:
        yield "Cash", purchase_words(fleet.purchase)
    elif fleet.cash_committed_usd:
        yield "Cash", f"The reservation commits you to {dollars(fleet.cash_committed_usd, 3)} of rent."


def _saving(saving: Interval) -> str:
    sign = -1 if saving.value < 0 else 1
    low, high = (dollars(each, 3) for each in sorted((sign * saving.low, sign * saving.high)))
    ends = f" ({low} to {high})" if low != high else ""
    net = f"net {'loss' if sign < 0 else 'saving'} is {dollars(abs(saving.value), 3)} a month"
    return f"Against the API, the fleet's {net}{ends}."


def _break_even(plan: Plan, *, saves: bool) -> str:
    spends = [each.requests_per_day * DAYS_PER_MONTH * plan.api_usd_per_request for each in plan.break_even]
    if not spends:
        return "It pays at any volume." if saves else "It does not pay at any volume."
    spend = f"{dollars(spends[0])} a month of API spend{' today' if plan.demand.growth_per_year else ''}"
    if len(spends) == 1:
        return f"It breaks even at {spend}."
    return f"It first breaks even at {spend}, and crosses again above that."


def _assumed(plan: Plan, asked: Asked) -> str:
    flags = " ".join(f"{flag}={value:g}" for flag, value in asked.assumed.items())
    costs, fleet = plan.costs, plan.best_fleet and plan.best_fleet.fleet
    prices = f"people at {dollars(costs.people_usd_per_year, 3)} a year; a {costs.term_years:g}-year term"
    if fleet and plan.best_fleet:
        unit = node_noun(fleet.gpus // fleet.nodes)
        price = f"{usd(fleet.price_usd)} a {unit if plan.best_fleet.kind == 'owned' else 'GPU-hour'}"
        guessed = " (a guess)" if is_guess(fleet.price_source) else ""
        prices = f"{price}{guessed}; {prices}"
    return f"{flags}; " * bool(flags) + f"{prices}. Ranges take these as given."


def _details(plan: Plan) -> Iterator[RenderableType]:
    if plan.hosts:
        rows = (
            (h.provider, usd(h.price.input), usd(h.price.output), about(h.monthly_usd, 3)) for h in plan.hosts
        )
        yield from (figures_table(("Host", "In", "Out", "$/month"), rows), Text())
    if plan.screened:
        cells = (
            (
                f"{row.deployment.system}{'*' if row.doubts else ''}",
                _replica(row.deployment),
                about(row.replica_requests_per_s),
                *(about(row.monthly_usd[way], 3) if way in row.monthly_usd else UNKNOWN for way in WAYS),
            )
            for row in plan.screened
        )
        yield figures_table(("By formula alone", "Replica", "Requests/s", "Own $", "Rent $"), cells, 2)
        yield Text()
    if plan.exclusions:
        yield labelled_lines((f"{each.system} {each.dtype}", each.reason) for each in plan.exclusions)
        yield Text()
