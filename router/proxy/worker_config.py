"""The config that a serving process is sent: checked settings, and facts that are too slow for it to look
up."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field

from models.errors import BreakevenError, InputError
from router.attempts.prices import PriceBook, look_up_prices
from router.checks.grader import Grader
from router.ledger.storage.location import EmptyLedgerError, locate
from router.policies.evidence import PolicyEvidence
from router.processes.offload import in_child_process
from router.protocols.access import Access
from router.proxy.client_auth import ClientAuth, is_loopback
from router.proxy.matching import Matcher
from router.settings.checks import Judge, SameAnswer, SameToolCall
from router.settings.experiment import Experiment
from router.settings.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerConfig:
    settings: Settings
    prices: PriceBook
    revision: int
    """The number of reloads so far."""
    readings: dict[str, PolicyEvidence] = field(default_factory=dict)
    """Each experiment's evidence, for the policies that route by it. It is empty after a reload."""


def prepare_config(settings: Settings, previous: WorkerConfig | None = None) -> WorkerConfig:
    """Check the settings and look up prices. Raises InputError if the router could not serve
    with them."""
    if previous is not None:
        _check_no_restart_needed(settings, previous.settings)
    _check_usable(settings)
    looked_up = [name for name in endpoints_called(settings) if settings.endpoints[name].provider]
    prices = in_child_process(look_up_prices, settings, looked_up) if looked_up else PriceBook()
    catch_up_budgets(settings)
    return WorkerConfig(settings, prices, 0 if previous is None else previous.revision + 1)


def catch_up_budgets(settings: Settings) -> None:
    """Make the budgets count all that the ledger shows as spent, also by other machines and older
    versions."""
    if any(_may_spend(settings, each) for each in settings.experiments.values()):
        try:
            in_child_process(_carry_over_spend, settings)
        except BreakevenError as error:
            log.warning("What the budgets have spent cannot be read from the ledger: %s", error)


def _may_spend(settings: Settings, experiment: Experiment) -> bool:
    """Tell whether anything but a client's request can reach an endpoint that has a price."""
    called = [
        *experiment.candidates,
        *(each.endpoint for each in experiment.checks if isinstance(each, Judge)),
    ]
    agreement = any(isinstance(each, SameAnswer | SameToolCall) for each in experiment.checks)
    called += [experiment.baseline] if agreement or experiment.policy != "shadow" else []
    return any(settings.endpoints[name].priced for name in called)


def _carry_over_spend(settings: Settings) -> None:
    # These import DuckDB, which only the child process may load.
    from router.ledger.reader import open_ledger
    from router.ledger.upkeep.spend import carry_over, spent_on_copies

    with suppress(EmptyLedgerError), open_ledger(settings, views=False) as ledger:
        files = {table: ledger.files(table) for table in ("attempts", "tasks")}
        carry_over(ledger.location, spent_on_copies(ledger.connection, files))


def endpoints_called(settings: Settings) -> list[str]:
    arms = (name for each in settings.experiments.values() for name in each.arms)
    return list(dict.fromkeys(filter(None, (*arms, settings.server.default_endpoint))))


def _check_usable(settings: Settings) -> None:
    host = settings.server.host
    if not is_loopback(host) and settings.server.client_keys_env is None:
        raise InputError(
            f"Listening on {host} would let anyone spend your API key. In {settings.path}, set "
            'server.client_keys_env = "ROUTER_KEYS", and put your clients\' keys in that variable.'
        )
    ClientAuth(settings)
    Matcher(settings)
    for name in endpoints_called(settings):
        Access(settings, name)
    for name in settings.experiments:
        Grader(settings, name)


def _check_no_restart_needed(new: Settings, old: Settings) -> None:
    fixed = {
        f"server.{key}": getattr(new.server, key) == getattr(old.server, key)
        for key in ("host", "port", "workers")
    }
    fixed["ledger"] = locate(new) == locate(old)
    for key, same in fixed.items():
        if not same:
            raise InputError(f"{new.path}: {key} cannot change while the router runs. Restart it instead.")
