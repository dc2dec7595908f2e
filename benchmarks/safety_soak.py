"""Long prompts with `redact`, through reloads, kills and a disk that fills up.

Every acknowledged row must be in the ledger exactly once, no marker may reach the candidate, the ledger or
the log, and the candidate's own bill must stay within the budget.

Run: python benchmarks/safety_soak.py [ROUNDS]    (20 by default; each takes about 15 seconds)
"""

import json
import random
import signal
import sys
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil

from tests.support.cli import free_port, wait_until
from tests.support.ledgers import all_content, column
from tests.support.servers.full_disk import disk_full_for
from tests.support.servers.router import PRICE, Router, chat_body, two_arms
from tests.support.servers.upstream import Received, Script, Upstream, completion

SENDERS, WORKERS, BATCH = 4, 2, 5
BUDGET_USD_PER_ROUND = 1.5
MARKER, KEY = "soak.marker@example.com", "soak-key-0123456789"
PATTERNS = [r"[\w.+-]{1,64}@[\w-]+\.[\w.]*\w", r"\b\d{16}\b"]


@dataclass
class SafetySoak:
    budget_usd: float
    acknowledged: list[str] = field(default_factory=list)
    """The ids of the observations that got a 200."""
    feedback: list[str] = field(default_factory=list)
    resent: list[str] = field(default_factory=list)
    """Why each batch had to be sent again."""
    bills_usd: list[float] = field(default_factory=list)
    leaks: int = 0
    problems: list[str] = field(default_factory=list)

    def candidate(self, received: Received) -> Script:
        """Answer at length, as far as the request allows, and keep the bill."""
        self.leaks += MARKER.encode() in received.body or KEY.encode() in received.body
        input_tokens, output_tokens = len(received.body) // 4, min(received.json["max_tokens"], 2000)
        self.bills_usd.append((input_tokens * PRICE["input"] + output_tokens * PRICE["output"]) / 1e6)
        usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
        return Script.json(completion(f"Write to {MARKER}.", usage), before=0.05)

    def wait_for_traffic(self) -> None:
        before = len(self.acknowledged)
        wait_until(lambda: len(self.acknowledged) >= before + 2 * SENDERS * BATCH, 120)


def request(chance: random.Random) -> dict[str, object]:
    filler = "lorem ipsum " * (10_000 if chance.random() < 0.1 else 100)
    text = f"{chance.random()} {filler}\n{MARKER} {json.dumps({MARKER: KEY})}"
    return chat_body(text, max_tokens=4000)


def send(base_url: str, soak: SafetySoak, stop: threading.Event, seed: int) -> None:
    """Send as a gateway does: each batch again until it is acknowledged. Chats and feedback go in between."""
    chance = random.Random(seed)
    with httpx.Client(
        base_url=base_url, timeout=120, trust_env=False, headers={"connection": "close"}
    ) as http:
        while not stop.is_set():
            ids = [uuid.uuid4().hex for _ in range(BATCH)]
            batch = [{"id": each, "request": request(chance), "response": completion(MARKER)} for each in ids]
            while (outcome := post(http, "observations", batch)) != "200":
                soak.resent.append(outcome)
                if stop.wait(0.1):
                    return
            soak.acknowledged += ids
            post(http, "observations", batch[:2])  # As if the acknowledgement had been lost.
            post(http, "chat/completions", request(chance))
            task_id = uuid.uuid4().hex[:28]
            if post(http, "feedback", {"task_id": task_id, "accepted": True, "reason": MARKER}) == "200":
                soak.feedback.append(task_id)


def post(http: httpx.Client, path: str, body: object) -> str:
    try:
        return str(http.post(path, json=body).status_code)
    except httpx.TransportError:
        return "no connection"


def disturb(router: Router, soak: SafetySoak) -> None:
    """Reload, fill the disk, kill a worker, and at last kill the whole router."""
    soak.wait_for_traffic()
    router.process.send_signal(signal.SIGHUP)
    soak.wait_for_traffic()
    refusals = soak.resent.count("503")
    with disk_full_for(router.process.pid):
        wait_until(lambda: soak.resent.count("503") > refusals + SENDERS, 120)
    psutil.Process(router.health()["workers"][0]).kill()
    soak.wait_for_traffic()
    for process in [*psutil.Process(router.process.pid).children(), router.process]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def audit(router: Router, soak: SafetySoak) -> None:
    stored = Counter(column(router.settings, "SELECT source_id FROM tasks WHERE origin = 'observed'"))
    feedback = Counter(column(router.settings, "SELECT task_id FROM feedback"))
    logs = "".join(log.read_text() for log in router.config_path.parent.glob("*.log"))
    written = all_content(router.settings.ledger) + logs
    counts = {
        "acknowledged observations are missing": sum(not stored[each] for each in soak.acknowledged),
        "acknowledged feedback rows are missing": sum(not feedback[each] for each in soak.feedback),
        "rows are there twice": sum(times > 1 for times in (stored + feedback).values()),
        "copies held a marker": soak.leaks,
        "markers are in the ledger or the log": written.count(MARKER) + written.count(KEY),
        "dollars were spent over the budget": max(0, sum(soak.bills_usd) - soak.budget_usd),
        "tracebacks are in the logs": logs.count("Traceback"),
    }
    soak.problems = [f"{count:g} {what}" for what, count in counts.items() if count]


def run_soak(folder: Path, rounds: int) -> SafetySoak:
    soak, stop, port = SafetySoak(BUDGET_USD_PER_ROUND * rounds), threading.Event(), free_port()
    with Upstream(MARKER) as api, Upstream() as trial, ThreadPoolExecutor(SENDERS) as threads:
        trial.respond = soak.candidate
        config = two_arms(api, trial, budget_usd=soak.budget_usd) | {
            "storage": {"redact": PATTERNS, "seal_after_s": 5}
        }
        config["endpoints"]["trial"] |= {"price": PRICE, "api_key_env": "SOAK_KEY"}
        senders = [threads.submit(send, f"http://127.0.0.1:{port}/v1", soak, stop, n) for n in range(SENDERS)]
        try:
            for round_number in range(rounds + 1):
                with Router(
                    folder, config, "--port", port, "--workers", WORKERS, env={"SOAK_KEY": KEY}
                ) as router:
                    if round_number < rounds:
                        disturb(router, soak)
                    else:
                        soak.wait_for_traffic()
                        stop.set()
                api.received.clear()
                trial.received.clear()
        finally:
            stop.set()
        for sender in senders:
            sender.result()
    audit(router, soak)
    return soak


def main() -> int:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        soak = run_soak(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 20)
    print(
        f"In {time.monotonic() - began:.0f} s, {len(soak.acknowledged):,} observations and "
        f"{len(soak.feedback):,} feedback rows were acknowledged. Sent again: {dict(Counter(soak.resent))}."
    )
    print(f"{len(soak.bills_usd):,} copies cost ${sum(soak.bills_usd):.2f} of ${soak.budget_usd:.2f}.")
    print("\n".join(soak.problems) or "Each is in the ledger exactly once, and no marker leaked.")
    return 1 if soak.problems else 0


if __name__ == "__main__":
    sys.exit(main())
