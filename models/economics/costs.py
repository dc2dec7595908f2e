"""`[costs]`: what it costs to own or rent GPUs. Every default is an assumption, and is shown as one."""

import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from models.frozen import Frozen

Usd = Annotated[float, Field(ge=0, le=1e12)]
Share = Annotated[float, Field(ge=0, le=1)]
Years = Annotated[float, Field(ge=0.25, le=10)]
Months = Annotated[int, Field(ge=0, le=120)]
Tenure = Literal["on_demand", "reserved", "owned"]
Nodes = Annotated[int, Field(ge=0, le=100_000)]


class Quote(Frozen):
    """A vendor's offer. It replaces the catalogue's price, and is ranked beside the other quotes."""

    system: str
    """The system on offer: see `breakeven fabric list`."""
    quantity: int | None = Field(default=None, ge=1, le=100_000)
    """The number of nodes or slices on offer. All of them are bought or reserved; on demand, it is the most
    that can be rented. By default the fleet is sized for the traffic."""
    slice_gpus: int | None = Field(default=None, ge=1, le=1024)
    """The GPUs in one unit, if the offer is for part of a rack or server. Prices are then for that slice."""
    purchase_usd: Usd | None = None
    """The price of one node or slice, to own."""
    power_kw: float | None = Field(default=None, gt=0, le=10_000)
    """The rated power of one node or slice. By default the system's, in proportion to the GPUs."""
    on_demand_usd_per_gpu_hour: Usd | None = None
    """Rent by the hour."""
    reserved_usd_per_gpu_hour: Usd | None = None
    """Rent for a term."""
    term_years: Years | None = None
    """The term of the offer: how long bought hardware is kept, or the length of a reservation."""
    reserved_years: Years | None = None
    """The length of a reservation, where it differs from that term or from `costs.reserved_years`."""
    network_usd_per_node: Usd | None = None
    """Switches, ports and optics, where the offer prices them."""
    maintenance_share: Share | None = None
    """Yearly support as a share of the price, where the offer states it."""
    setup_usd: Usd | None = None
    """Delivery and installation, where the offer prices them."""
    lead_time_months: Months | None = None
    """From order to service, where the offer states it."""
    date: datetime.date | None = None
    """The date of the offer."""

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        if not (self.purchase_usd or self.on_demand_usd_per_gpu_hour or self.reserved_usd_per_gpu_hour):
            raise ValueError("give purchase_usd, on_demand_usd_per_gpu_hour or reserved_usd_per_gpu_hour")
        return self


class Commitment(Frozen):
    """Spend promised to the API's provider. It is owed whether or not the traffic moves."""

    usd_per_month: Usd
    """The least that is billed each month."""
    until: datetime.date
    """The day on which the promise ends."""


class Invoice(Frozen):
    """A bill from the baseline's provider, to reconcile with what the ledger metered."""

    total_usd: float = Field(gt=0, le=1e12)
    """The total before tax."""
    start: datetime.date
    """The first day billed, in UTC."""
    end: datetime.date
    """The last day billed."""

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.end < self.start:
            raise ValueError("end is before start: swap them")
        return self


class Running(Frozen):
    """A fleet that serves live traffic today."""

    tenure: Tenure = "on_demand"
    """How it is paid for."""
    replicas: int = Field(default=1, ge=1, le=100_000)
    """Replicas behind the endpoint. Routing fills them, and they are costed in whole nodes."""


class Costs(Frozen):
    """The prices and terms of running GPUs, owned or rented."""

    term_years: Years = 4
    """How long bought hardware is kept. Every option is compared over this term."""
    discount_rate: Share = 0.10
    """The yearly cost of capital."""
    residual_share: Share = 0.10
    """What a server sells for at the end of the term, as a share of its price."""
    usd_per_kwh: Usd = 0.12
    """Electricity."""
    pue: float = Field(default=1.5, ge=1, le=5)
    """Power usage effectiveness: the site's power over the servers'."""
    power_draw_share: float = Field(default=1, gt=0, le=1)
    """Mean draw as a share of the system's rated power."""
    space_usd_per_kw_month: Usd = 163
    """Colocation, per rated kilowatt."""
    maintenance_share: Share = 0.12
    """Yearly support and repairs as a share of the server's price."""
    storage_usd_per_node: Usd = 0
    """Storage bought beside the server's own disks."""
    network_usd_per_node: Usd | None = None
    """Scale-out switches, ports and optics. By default the catalogue's, where a replica crosses nodes."""
    licences_usd_per_gpu_year: Usd = 0
    """Software licences, owned or rented. Open-source engines need none."""
    people_usd_per_year: Usd = 100_000
    """The time of the people who run the fleet."""
    rented_people_usd_per_year: Usd | None = None
    """The same for a rented fleet. By default `people_usd_per_year`."""
    setup_usd: Usd = 10_000
    """Delivery, racking and bring-up of bought hardware, once."""
    lead_time_months: Months = 2
    """From paying for hardware to serving on it. The API is paid meanwhile, and the term starts after it."""
    reserved_share: float = Field(default=0.7, gt=0, le=1)
    """A reservation's rate as a share of the on-demand rate, where no quote gives one."""
    reserved_years: Years = 1
    """The length of a reservation."""
    rent_change_per_year: float = Field(default=0, gt=-1, le=1)
    """How rents move each year: -0.2 for a fall of 20%. A reservation keeps its rate until it is renewed.
    Until you state it, even as 0, a purchase must also survive a fall of 10% a year."""
    startup_minutes: float = Field(default=10, ge=0, le=600)
    """How long an on-demand node is paid for before it serves."""
    failed_run_share: float = Field(default=0.02, ge=0, lt=1)
    """The share of on-demand hours that are paid for and lost: failed starts, bad nodes."""
    rented_storage_usd_per_node_month: Usd = 100
    """Disks for weights and logs on a rented node."""
    egress_usd_per_gbyte: Usd = 0.09
    """Replies leaving a rented node."""
    spare_nodes: Nodes = 1
    """Nodes kept for when one is down. With overflow the API is the spare, and none is kept."""
    owned_nodes: dict[str, Nodes] = Field(default_factory=dict)
    """Nodes that you already own, by system. Their price is sunk; running them is not."""
    quotes: dict[str, Quote] = Field(default_factory=dict)
    """Vendors' offers, by a name of your choice."""
    api_price_change_per_year: float = Field(default=0, gt=-1, le=1)
    """How API prices move each year: -0.3 for a fall of 30%. Until you state it, even as 0, figures are at
    today's prices and a purchase must also survive a fall of 30% a year."""
    api_commitment: Commitment | None = None
    """Spend already promised to the baseline's provider. With several providers, use `api_commitments`."""
    api_commitments: dict[str, Commitment] = Field(default_factory=dict)
    """Spend already promised to each provider, by the provider's name or by an endpoint's."""
    invoice: Invoice | None = None
    """A bill to reconcile with the metered spend. With several providers, use `invoices`."""
    invoices: dict[str, Invoice] = Field(default_factory=dict)
    """Each provider's bill, by the provider's name or by an endpoint's."""
    shared_fleet: tuple[str, ...] = ()
    """Experiments whose traffic runs on one fleet. Each bears the share of its cost that it uses."""
    running: dict[str, Running] = Field(default_factory=dict)
    """The fleets that serve today, by deployment. The realised saving is unknown until they are given."""

    def on_quoted_term(self) -> Self:
        """Take the earliest delivery and the shortest term of the quoted purchases.

        The API, the hosts and the rentals are then costed over the same months as those purchases.
        """
        purchases, shared = {name: each for name, each in self.quotes.items() if each.purchase_usd}, {}
        for key in ("lead_time_months", "term_years"):
            usual = getattr(self, key)
            stated = {name: getattr(each, key) for name, each in purchases.items()}
            if all(each is None for each in stated.values()):
                continue
            shared[key] = min(usual if each is None else each for each in stated.values())
            for name in (name for name, each in stated.items() if each is None):
                # A quote's term is also the length of its reservation, which must not change.
                quote = purchases[name]
                reserved_years = quote.reserved_years or quote.term_years or self.reserved_years
                purchases[name] = quote.model_copy(update={key: usual, "reserved_years": reserved_years})
        return self.model_copy(update=shared | {"quotes": self.quotes | purchases}) if shared else self

    def start_month(self, change_per_year: float) -> int:
        """Return the month from which to cost a term in which volume or a price changes at this rate.

        A quote that is slower than another bears a fall over its delay, but is not credited with a rise.
        """
        leads = (each.lead_time_months for each in self.quotes.values() if each.purchase_usd)
        first = min([self.lead_time_months, *(each for each in leads if each is not None)])
        return self.lead_time_months if change_per_year < 0 else first
