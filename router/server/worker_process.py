"""Run a worker in a child process. It receives its config over a pipe, and drains when the pipe closes."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from subprocess import DEVNULL

import uvloop

from models.errors import BreakevenError
from router.ledger.journal import open_journal
from router.processes.child import start_child
from router.proxy.monitoring.notices import log_to_stderr
from router.proxy.worker_config import WorkerConfig
from router.server.worker import Worker

log = logging.getLogger(__name__)


class WorkerProcess:
    def __init__(
        self,
        worker_config: WorkerConfig,
        listener: socket.socket,
        number: int = 0,
        peers_folder: Path | None = None,
    ) -> None:
        self._pipe, far_end = multiprocessing.Pipe()
        with far_end:
            descriptors = (far_end.fileno(), listener.fileno())
            self.process = start_child(
                __name__, *descriptors, stdin=DEVNULL, stdout=DEVNULL, pass_fds=descriptors
            )
        self._pipe.send((worker_config, number, peers_folder))

    def wait_until_ready(self) -> None:
        try:
            failure = self._pipe.recv()
        except (EOFError, OSError):
            failure = BreakevenError("A worker stopped while starting. The lines above say why.")
        if failure is not None:
            self.process.wait()
            raise failure

    def configure(self, worker_config: WorkerConfig) -> None:
        # A worker that has died gets the config when it is replaced.
        with suppress(OSError):
            self._pipe.send(worker_config)

    def stop(self) -> None:
        """Start draining. A second call cuts the drain short."""
        if self._pipe.closed:
            self.process.send_signal(signal.SIGINT)
        self._pipe.close()


async def _work(pipe: Connection, listener: socket.socket) -> None:
    worker_config, number, peers_folder = pipe.recv()
    with open_journal(worker_config.settings, "serve") as journal:
        worker = Worker(worker_config, journal, listener, number, peers_folder)
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, worker.drain)
        loop.add_signal_handler(signal.SIGINT, worker.stop)
        following = asyncio.create_task(_follow(pipe, worker))
        pipe.send(None)
        await worker.run()
        following.cancel()


async def _follow(pipe: Connection, worker: Worker) -> None:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    while True:
        loop.add_reader(pipe.fileno(), readable.set)
        await readable.wait()
        loop.remove_reader(pipe.fileno())
        readable.clear()
        try:
            # uvloop has made the pipe non-blocking, and a long message comes in parts.
            os.set_blocking(pipe.fileno(), True)
            await worker.configure(await asyncio.to_thread(pipe.recv))
        except (EOFError, OSError):
            worker.drain()
            return
        except BreakevenError as error:
            log.error("A worker keeps the old config: %s", error)


def _main() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    log_to_stderr()
    pipe = Connection(int(sys.argv[1]))
    try:
        uvloop.run(_work(pipe, socket.socket(fileno=int(sys.argv[2]))))
    except BreakevenError as error:
        with suppress(OSError):
            pipe.send(error)
        sys.exit(error.exit_status)
    except (EOFError, ConnectionError):
        # The parent was stopped while this worker started.
        sys.exit(1)


if __name__ == "__main__":
    _main()
