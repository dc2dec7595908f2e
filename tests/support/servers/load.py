"""Steady requests from a few threads, and a record of those that finished."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import httpx

from tests.support.cli import wait_until
from tests.support.servers.router import chat_body


@dataclass(frozen=True)
class Finished:
    task_id: str
    at: float
    headers: httpx.Headers


class Load:
    def __init__(self, url, threads=4, pause_s=0.05):
        self.finished = []
        self._url, self._pause_s, self._stopping = url, pause_s, threading.Event()
        self._threads = [threading.Thread(target=self._send, args=(number,)) for number in range(threads)]

    def wait_for_more(self, count):
        target = len(self.finished) + count
        wait_until(lambda: len(self.finished) >= target)

    def _send(self, number):
        with httpx.Client(base_url=self._url, timeout=120, trust_env=False) as client:
            while not self._stopping.wait(self._pause_s):
                body = chat_body(f"Question {number} at {time.monotonic()}", stream=number % 2 == 0)
                # A request that a dying router cuts off has not finished.
                with suppress(httpx.TransportError):
                    reply = client.post("/v1/chat/completions", json=body)
                    if reply.status_code == 200:
                        task_id = reply.headers["x-breakeven-task"]
                        self.finished.append(Finished(task_id, time.monotonic(), reply.headers))

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()
