"""The child process that seals, uploads, prunes and compacts once for a writer, and then exits.

It prints nothing but the reason for a failure.
"""

import gc
import sys

import msgspec

from models.errors import BreakevenError
from router.ledger.storage.mirror import READER_PATIENCE_S
from router.ledger.storage.store import Store
from router.ledger.upkeep.compact import compact_when_due
from router.ledger.upkeep.lock import open_upkeep_lock
from router.ledger.upkeep.process import UpkeepOrder
from router.ledger.upkeep.prune import Retention, prune_when_due
from router.processes.child import exit_with_parent

_MAX_MESSAGE_CHARACTERS = 1000


def carry_out(order: UpkeepOrder) -> None:
    if order.check_only:
        Store(order.location, patience_s=READER_PATIENCE_S).create()
        return
    with open_upkeep_lock(order.location) as lock:
        try:
            lock.seal()
        finally:
            # On a full disk, pruning is what lets sealing work again.
            prune_when_due(lock, Retention(order.keep_text_days, order.keep_figures_days))
        compact_when_due(lock)


def main() -> int:
    order = msgspec.json.decode(sys.stdin.buffer.readline(), type=UpkeepOrder)
    exit_with_parent()
    try:
        carry_out(order)
    except BreakevenError as error:
        print(str(error)[:_MAX_MESSAGE_CHARACTERS])
        return error.exit_status
    except Exception as error:
        print(f"Sealing failed: {str(error)[:_MAX_MESSAGE_CHARACTERS]}.")
        return 1
    return 0


if __name__ == "__main__":
    gc.freeze()  # Python would otherwise walk the imported modules again as it exits.
    sys.exit(main())
