"""Simulated capacities, kept beside the rollup: they take far longer than the rest of a Decision."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import ValidationError

import models.serving
from models.serving.capacity.search import Capacity, capacity
from models.serving.capacity.uncertainty import spread
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo
from router.files.disk import make_private_folder, write_once

MOST_KEPT = 200


@dataclass(frozen=True)
class CapacityCache:
    """A cached `capacity`. If the folder cannot be read or written, it is only slower."""

    folder: Path

    def __call__(self, replica: Replica, mix: RequestLengths, slo: Slo | None) -> Capacity:
        question = (
            _simulator(),
            replica,
            replica.step_model,
            replica.kv_tokens,
            spread(replica, "throughput"),
            mix,
            slo,
        )
        path = self.folder / f"{hashlib.sha256(repr(question).encode()).hexdigest()[:32]}.json"
        with suppress(OSError, ValidationError):
            return Capacity.model_validate_json(path.read_bytes())
        found = capacity(replica, mix, slo)
        with suppress(OSError):
            self._keep(path, found)
        return found

    def _keep(self, path: Path, found: Capacity) -> None:
        if not self.folder.parent.is_dir():
            return
        kept = sorted(make_private_folder(self.folder).glob("*.json"), key=lambda each: each.stat().st_mtime)
        for stale in (path, *kept[: 1 - MOST_KEPT]):
            stale.unlink(missing_ok=True)
        write_once(path, found.model_dump_json().encode())


@cache
def _simulator() -> str:
    """Hash the simulator's source, because another release may give a different answer."""
    sources = sorted(Path(models.serving.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
