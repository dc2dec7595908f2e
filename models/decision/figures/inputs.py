"""Every input of the verdict, with its basis, source and date."""

import datetime
from collections.abc import Iterator

from models.decision.options.capacities import DeploymentCapacity
from models.decision.options.workload import Workload
from models.decision.results.notes import Input
from models.economics.arrivals import DAY_S
from models.economics.costs import Costs
from models.economics.offers import Offer, offers_for
from models.economics.steady import WEEK_DAYS
from models.frozen import Frozen
from models.provenance import Basis

_COSTS = {
    "term_years": ("Term", "years"),
    "discount_rate": ("Cost of capital", "a year"),
    "residual_share": ("Residual value", "of the price"),
    "usd_per_kwh": ("Electricity", "USD per kWh"),
    "pue": ("PUE", ""),
    "power_draw_share": ("Power draw", "of rated"),
    "space_usd_per_kw_month": ("Space", "USD per kW-month"),
    "maintenance_share": ("Maintenance", "of the price a year"),
    "storage_usd_per_node": ("Extra storage", "USD a node"),
    "licences_usd_per_gpu_year": ("Licences", "USD per GPU-year"),
    "people_usd_per_year": ("People", "USD a year"),
    "rented_people_usd_per_year": ("People, if rented", "USD a year"),
    "setup_usd": ("Set-up", "USD"),
    "lead_time_months": ("Lead time", "months"),
    "spare_nodes": ("Spares", "nodes"),
    "reserved_share": ("Reserved rate", "of on demand"),
    "reserved_years": ("Reservation", "years"),
    "rent_change_per_year": ("Rent change", "a year"),
    "startup_minutes": ("Start-up lag", "minutes"),
    "failed_run_share": ("Failed runs", "of on-demand hours"),
    "rented_storage_usd_per_node_month": ("Rented storage", "USD per node-month"),
    "egress_usd_per_gbyte": ("Egress", "USD per GB"),
    "api_price_change_per_year": ("API price change", "a year"),
}
_PRICES = {
    "owned": ("Price", "USD a node"),
    "reserved": ("Reserved rent", "USD per GPU-hour"),
    "on_demand": ("On-demand rent", "USD per GPU-hour"),
}


def list_inputs(workload: Workload, deployments: list[DeploymentCapacity]) -> tuple[Input, ...]:
    found = [*_sample(workload), *_api_prices(workload), *_demand(workload), *_slo(workload)]
    for capacity in deployments:
        found += _hardware(workload, capacity)
    scenario = workload.scenario
    offers = [
        offer
        for each in deployments
        for offer in offers_for(each.replica, scenario.catalogue, scenario.costs)[0]
    ]
    return tuple(dict.fromkeys([*found, *(_costs(scenario.costs, offers) if deployments else ())]))


def _day(seconds: float | None) -> str | None:
    return (
        None if seconds is None else datetime.datetime.fromtimestamp(seconds, datetime.UTC).date().isoformat()
    )


def _sample(workload: Workload) -> Iterator[Input]:
    baseline, date = workload.scenario.baseline, _day(workload.evidence.last_task_at)
    for arm in (baseline, *workload.scenario.candidates):
        pairs = workload.fullest_comparison if arm == baseline else workload.comparison(arm)
        accepted = "baseline_accepted" if arm == baseline else "candidate_accepted"
        source, basis = f"{pairs.tasks:,} paired tasks", workload.answers_basis(arm)
        counts, price = workload.evidence.arms.get(arm), workload.scenario.endpoints[arm].price
        yield Input(
            name=f"Acceptance of {arm}",
            value=pairs.sums.mean(accepted),
            unit="of tasks",
            basis=basis,
            source=source,
            date=date,
        )
        if counts and counts.estimated_usage > counts.tasks / 2:
            source, basis = (
                f"{source}, with estimated token counts",
                "modelled" if basis == "measured" else basis,
            )
        if arm == baseline and price:
            yield _api_cost(workload, source, basis)
        elif price:
            value = pairs.sums.mean("candidate_usd", per="candidate_priced")
            yield Input(
                name=f"Cost of {arm}", value=value, unit="USD a task", basis=basis, source=source, date=date
            )
        if arm != baseline:
            value = workload.token_ratios(arm)[1]
            yield Input(
                name=f"Output length of {arm}",
                value=value,
                unit="of the API's",
                basis=basis,
                source=source,
                date=date,
            )


def _api_cost(workload: Workload, sample: str, sample_basis: Basis) -> Input:
    bill, traffic, baseline = workload.api_bill, workload.evidence.traffic, workload.scenario.baseline
    basis = "measured" if bill.source == "export" else workload.answers_basis(baseline)
    if basis == "measured" and traffic.estimated_share > 0.5:
        basis = "modelled"
    sources = {"meter": "every metered call", "export": traffic.file or "", "sample": sample}
    return Input(
        name=f"Cost of {baseline}",
        value=bill.usd_per_task,
        unit="USD a task",
        basis=sample_basis if bill.source == "sample" else basis,
        source=sources[bill.source],
        date=None if bill.source == "export" else _day(workload.evidence.last_task_at),
    )


def _slo(workload: Workload) -> Iterator[Input]:
    if (slo := workload.slo) and slo != workload.scenario.slo:
        yield Input(
            name="SLO",
            key=f"experiments.{workload.scenario.experiment}.slo",
            value=f"{slo.ttft_ms:,g} to the first token, {slo.tpot_ms:g} a token",
            unit="ms",
            basis="assumed",
            source="default, as in `breakeven plan`",
        )


def _api_prices(workload: Workload) -> Iterator[Input]:
    for arm in (workload.scenario.baseline, *workload.scenario.candidates):
        if price := workload.scenario.endpoints[arm].price:
            rates = {"in": price.input, "cached": price.cached_input, "out": price.output}
            yield Input(
                name=f"Price of {arm}",
                key=f"endpoints.{arm}.price",
                value=", ".join(
                    f"{usd * price.paid_share:.4g} {name}" for name, usd in rates.items() if usd is not None
                ),
                unit="USD per million tokens, after discounts",
                basis="assumed",
                source=price.source,
                date=price.date.isoformat() if price.date else None,
            )


def _demand(workload: Workload) -> Iterator[Input]:
    load, traffic, demand = workload.load, workload.evidence.traffic, workload.demand
    key = f"experiments.{workload.scenario.experiment}.demand"
    seen, date = (
        traffic.file or "live traffic",
        None if traffic.file else _day(workload.evidence.last_task_at),
    )
    volume = workload.requests_per_s * DAY_S if workload.requests_per_s else None
    declared = {"config": "the config's monthly bill", "invoice": "the invoice", None: "config"}
    source = (
        declared[workload.api_bill.total_from] if demand.requests_per_day else seen if volume else "unknown"
    )
    yield Input(
        name="Volume that can move",
        key=f"{key}.requests_per_day",
        value=volume,
        unit="requests a day",
        basis=load.volume_basis,
        source=source,
        date=date if source == seen else None,
    )
    yield Input(
        name="Peak sized for",
        key=f"{key}.peak_to_mean",
        value=load.shape.peak,
        unit="of the mean",
        basis=load.shape_basis,
        source=load.shape_source,
    )
    period = "week" if load.days_seen >= WEEK_DAYS else "day"
    source = (
        f"{period} to {period}, in {seen}" if load.spread_basis == "measured" else _origin(demand, "spread")
    )
    yield Input(
        name="Spread of volume",
        key=f"{key}.spread",
        value=load.spread,
        unit="either way",
        basis=load.spread_basis,
        source=source,
    )
    yield Input(
        name="Growth",
        key=f"{key}.growth_per_year",
        value=demand.growth_per_year,
        unit="a year",
        basis="assumed",
        source=_origin(demand, "growth_per_year"),
    )
    if workload.tokens:
        basis = (
            "measured"
            if traffic.file and traffic.tokens.requests
            else workload.answers_basis(workload.scenario.baseline)
        )
        value = f"{workload.tokens.input:,.0f} in, {workload.tokens.output:,.0f} out"
        source = seen if traffic.tokens.requests else "the paired sample"
        yield Input(name="Mean lengths", value=value, unit="tokens", basis=basis, source=source, date=date)


def _hardware(workload: Workload, capacity: DeploymentCapacity) -> Iterator[Input]:
    rate, system = capacity.rate.value if capacity.rate else None, capacity.replica.system
    date = _day(capacity.swept_at)
    unit = "requests a second per replica"
    yield Input(
        name=f"Capacity of {capacity.name}",
        value=rate,
        unit=unit,
        basis=capacity.basis,
        source=capacity.source,
        date=date,
    )
    for offer in offers_for(capacity.replica, workload.scenario.catalogue, workload.scenario.costs)[0]:
        (what, unit), quote = _PRICES[offer.tenure], f", {offer.quote}" if offer.quote else ""
        yield Input(
            name=f"{what} of {offer.system}{quote}",
            value=offer.price_usd,
            unit=unit,
            basis="assumed",
            source=offer.source,
            date=offer.date,
        )
        if offer.quote and offer.power_kw and offer.power_kw != (system.power_kw and system.power_kw.value):
            name = f"Power of {offer.system}{quote}"
            yield Input(
                name=name, value=offer.power_kw, unit="kW a node", basis="assumed", source=offer.source
            )
        if offer.network_usd:
            port = capacity.replica.wiring.network.usd_per_port
            listed = port if offer.costs.network_usd_per_node is None else None
            yield Input(
                name=f"Network of {capacity.name}{quote}",
                key="costs.network_usd_per_node",
                value=offer.network_usd,
                unit="USD a node",
                basis="assumed",
                source=listed.source if listed else "config",
                date=listed.date if listed else None,
            )
    if capacity.name in workload.evidence.fabrics:
        folder = capacity.replica.deployment.fabric_evidence or "fabric evidence"
        yield Input(name=f"Fabric of {capacity.name}", value=system.fabric, basis="measured", source=folder)
    if power := system.power_kw:
        yield Input(
            name=f"Power of {capacity.replica.deployment.system}",
            value=power.value,
            unit="kW a node",
            basis="assumed",
            source=power.source,
            date=power.date,
        )


def _costs(costs: Costs, offers: list[Offer]) -> Iterator[Input]:
    """List the config's costs and each quote's own terms, leaving out a cost that every quote replaces."""
    for key, (name, unit) in _COSTS.items():
        value = getattr(costs, key)
        quoted = [each for each in offers if each.quote and getattr(each.costs, key) != value]
        for offer in quoted:
            yield Input(
                name=f"{name}, {offer.quote}",
                value=getattr(offer.costs, key),
                unit=unit,
                basis="assumed",
                source=offer.source,
                date=offer.date,
            )
        tenure = "reserved" if key == "reserved_years" else "owned"
        replaced = quoted and key != "term_years" and all(o in quoted for o in offers if o.tenure == tenure)
        if value is not None and not replaced:
            yield Input(
                name=name,
                key=f"costs.{key}",
                value=value,
                unit=unit,
                basis="assumed",
                source=_origin(costs, key),
            )


def _origin(table: Frozen, key: str) -> str:
    return "config" if key in table.model_fields_set else "default"
