"""The child process that seals, uploads, prunes and compacts for a writer, each time that it is asked.

It prints an empty line for each order that it has carried out. After a failure, it prints why and exits.
"""

import gc
import os
import sys
import threading
from queue import SimpleQueue

import msgspec

from models.errors import BreakevenError
from router.ledger.storage.mirror import READER_PATIENCE_S
from router.ledger.storage.store import Store
from router.ledger.upkeep.compact import compact_when_due
from router.ledger.upkeep.lock import open_upkeep_lock
from router.ledger.upkeep.process import UpkeepOrder
from router.ledger.upkeep.prune import Retention, prune_when_due

_MAX_MESSAGE_CHARACTERS = 1000


def carry_out(order: UpkeepOrder) -> None:
    if order.check_only:
        Store(order.location, patience_s=READER_PATIENCE_S).create()
        return
    with open_upkeep_lock(order.location) as lock:
        # More threads would take more processor time and memory in all, and a core from the router.
        lock.workspace.connection.execute("SET threads = 1")
        try:
            lock.seal()
        finally:
            # On a full disk, pruning is what lets sealing work again.
            prune_when_due(lock, Retention(order.keep_text_days, order.keep_figures_days))
        compact_when_due(lock)


def _take_orders(orders: SimpleQueue[bytes]) -> None:
    """End the process once its stdin closes, which happens however the writer ends."""
    # Python would fail at its exit if this thread were waiting in the buffer of `sys.stdin`.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
        for line in lines:
            orders.put(line)
        os._exit(1)


def main() -> int:
    orders: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_take_orders, args=[orders], daemon=True).start()
    try:
        while True:
            carry_out(msgspec.json.decode(orders.get(), type=UpkeepOrder))
            print(flush=True)
    except BreakevenError as error:
        print(str(error)[:_MAX_MESSAGE_CHARACTERS].strip())
        return error.exit_status
    except Exception as error:
        print(f"Sealing failed: {str(error)[:_MAX_MESSAGE_CHARACTERS]}.")
        return 1


if __name__ == "__main__":
    gc.freeze()  # Python would otherwise walk the imported modules again at each full collection.
    sys.exit(main())
