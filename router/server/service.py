"""The router as a service: start it, reload it on SIGHUP, and drain it on SIGTERM."""

import asyncio
import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import uvloop

from models.errors import BreakevenError
from router.ledger.journal import open_journal
from router.policies.evidence import PolicyEvidence
from router.policies.rereading import keep_reading
from router.proxy.worker_config import WorkerConfig, catch_up_budgets, prepare_config
from router.server.listener import base_url_of, listen
from router.server.pool import WorkerPool
from router.server.reachability import warn_of_unreachable
from router.server.rollup_upkeep import keep_rollup_current
from router.server.worker import Worker
from router.server.worker_process import WorkerProcess
from router.settings.settings import Settings

REREAD_LEDGER_EVERY_S = 60

log = logging.getLogger(__name__)


def serve(load: Callable[[], Settings], announce: Callable[[str, Settings], None]) -> None:
    """Serve until stopped. `load` is called again at each reload, and `announce` is given the base URL."""
    # SIGHUP would end the process if it came before the reload handler is installed.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    worker_config = prepare_config(load())
    with listen(worker_config.settings.server) as listener:

        async def run(workers: Worker | WorkerPool) -> None:
            reload_asked = _take_signals(workers)
            configuring = asyncio.create_task(_keep_configured(workers, worker_config, load, reload_asked))
            folding = asyncio.create_task(keep_rollup_current(load))
            announce(base_url_of(listener), worker_config.settings)
            await workers.run()
            configuring.cancel()
            folding.cancel()

        if worker_config.settings.server.workers > 1:
            uvloop.run(run(WorkerPool(worker_config, listener)))
        else:
            with open_journal(worker_config.settings, "serve") as journal:
                uvloop.run(run(Worker(worker_config, journal, listener)))


@contextmanager
def running_router(settings: Settings) -> Iterator[str]:
    """Run one worker in a child process, on a free loopback port, and yield its base URL.

    On exit, shadow work is finished and the ledger is sealed.
    """
    server = settings.server.model_copy(update={"host": "127.0.0.1", "port": 0, "workers": 1})
    worker_config = prepare_config(settings.model_copy(update={"server": server}))
    with listen(server) as listener:
        worker, base_url = WorkerProcess(worker_config, listener), base_url_of(listener)
    try:
        worker.wait_until_ready()
        yield base_url
    finally:
        worker.stop()
        worker.process.wait()


def _take_signals(workers: Worker | WorkerPool) -> asyncio.Event:
    loop, reload_asked = asyncio.get_running_loop(), asyncio.Event()

    def stop() -> None:
        log.info("Stopping once the open requests and shadow work are done. Ctrl-C cuts them short.")
        workers.stop()

    loop.add_signal_handler(signal.SIGHUP, reload_asked.set)
    loop.add_signal_handler(signal.SIGTERM, stop)
    loop.add_signal_handler(signal.SIGINT, stop)
    return reload_asked


async def _keep_configured(
    workers: Worker | WorkerPool,
    worker_config: WorkerConfig,
    load: Callable[[], Settings],
    reload_asked: asyncio.Event,
) -> None:
    """Keep the workers up to date with reloaded configs, budgets' spend and policies' evidence."""

    async def tell(name: str, reading: PolicyEvidence) -> None:
        nonlocal worker_config
        worker_config = replace(worker_config, readings=worker_config.readings | {name: reading})
        await workers.configure(worker_config)

    rereading = asyncio.create_task(keep_reading(worker_config.settings, tell))
    await warn_of_unreachable(worker_config.settings)
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(reload_asked.wait(), REREAD_LEDGER_EVERY_S)
        if reload_asked.is_set():
            reload_asked.clear()
            rereading.cancel()
            worker_config = await _reload(workers, worker_config, load)
            rereading = asyncio.create_task(keep_reading(worker_config.settings, tell))
        elif isinstance(worker_config.settings.ledger, str):
            # Routers on other machines may be spending from the same budgets.
            await asyncio.to_thread(catch_up_budgets, worker_config.settings)


async def _reload(
    workers: Worker | WorkerPool, old: WorkerConfig, load: Callable[[], Settings]
) -> WorkerConfig:
    try:
        new = await asyncio.to_thread(lambda: prepare_config(load(), old))
        await workers.configure(new)
    except Exception as error:
        expected = isinstance(error, BreakevenError | OSError)
        log.error("The new config is refused, and the old one stays. %s", error, exc_info=not expected)
        return old
    log.info("Reloaded %s.", new.settings.path)
    return new
