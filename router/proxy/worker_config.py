"""The config that a serving process is sent: checked settings, and facts that are too slow for it to look
up."""

import logging
import time
from dataclasses import dataclass, field, replace

from models.errors import BreakevenError, InputError
from router.attempts.prices import PriceBook, look_up_prices
from router.checks.grader import Grader
from router.ledger.storage.location import locate
from router.policies.evidence import PolicyEvidence
from router.processes.offload import in_child_process
from router.protocols.access import Access
from router.proxy.client_auth import ClientAuth, is_loopback
from router.proxy.lookups import spent_by_experiment
from router.proxy.matching import Matcher
from router.settings.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerConfig:
    settings: Settings
    prices: PriceBook
    revision: int
    """The number of reloads so far."""
    spent_usd: dict[str, float] = field(default_factory=dict)
    """What each experiment's shadow calls and checks had cost at `read_at`, according to the ledger."""
    read_at: float = 0.0
    readings: dict[str, PolicyEvidence] = field(default_factory=dict)
    """Each experiment's evidence, for the policies that route by it. It is empty after a reload."""


def prepare_config(settings: Settings, previous: WorkerConfig | None = None) -> WorkerConfig:
    """Check the settings and look up prices and spend. Raises InputError if the router could not serve
    with them."""
    if previous is not None:
        _check_no_restart_needed(settings, previous.settings)
    _check_usable(settings)
    looked_up = [name for name in endpoints_called(settings) if settings.endpoints[name].provider]
    prices = in_child_process(look_up_prices, settings, looked_up) if looked_up else PriceBook()
    return with_spend(WorkerConfig(settings, prices, 0 if previous is None else previous.revision + 1))


def with_spend(worker_config: WorkerConfig) -> WorkerConfig:
    """Return the config with each budget's spend read afresh from the ledger."""
    if all(each.budget_usd is None for each in worker_config.settings.experiments.values()):
        return worker_config
    read_at = time.time()
    try:
        return replace(
            worker_config,
            spent_usd=in_child_process(spent_by_experiment, worker_config.settings),
            read_at=read_at,
        )
    except BreakevenError as error:
        log.warning("What the budgets have left cannot be read from the ledger: %s", error)
        return worker_config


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
