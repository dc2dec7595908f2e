"""Run several workers on one socket, and replace any that dies."""

import asyncio
import logging
import shutil
import socket
from contextlib import ExitStack

from models.errors import BreakevenError
from router.files.disk import make_temporary_folder
from router.proxy.worker_config import WorkerConfig
from router.server.worker_process import WorkerProcess

POLL_EVERY_S = 0.5

log = logging.getLogger(__name__)


class WorkerPool:
    def __init__(self, worker_config: WorkerConfig, listener: socket.socket) -> None:
        """Start the workers, and return once all are ready."""
        self._worker_config, self._listener = worker_config, listener
        self._peers = make_temporary_folder()
        self._stopping = asyncio.Event()
        self._workers = [self._start(number) for number in range(worker_config.settings.server.workers)]
        try:
            for worker in self._workers:
                worker.wait_until_ready()
        except BaseException:
            self.stop()
            shutil.rmtree(self._peers, ignore_errors=True)
            raise

    async def configure(self, worker_config: WorkerConfig) -> None:
        self._worker_config = worker_config
        for worker in self._workers:
            worker.configure(worker_config)

    def stop(self) -> None:
        self._stopping.set()
        self._listener.close()
        for worker in self._workers:
            worker.stop()

    async def run(self) -> None:
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, self._peers, ignore_errors=True)
            while not self._stopping.is_set():
                for number, worker in enumerate(self._workers):
                    if worker.process.poll() is not None and not self._stopping.is_set():
                        await self._replace(number)
                await asyncio.sleep(POLL_EVERY_S)
            for worker in self._workers:
                await asyncio.to_thread(worker.process.wait)

    async def _replace(self, number: int) -> None:
        log.warning(
            "Worker %d ended with status %d. Starting another.",
            number,
            self._workers[number].process.returncode,
        )
        self._workers[number] = self._start(number)
        try:
            await asyncio.to_thread(self._workers[number].wait_until_ready)
        except BreakevenError as error:
            log.error("%s", error)

    def _start(self, number: int) -> WorkerProcess:
        return WorkerProcess(self._worker_config, self._listener, number, self._peers)
