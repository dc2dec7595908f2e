import asyncio

import pytest

from benchmarks.synthetic_ledger import write_ledger
from router.evidence.decide import decide_experiment
from router.server.rollup_upkeep import refresh_in_child
from router.settings.load import load_settings


@pytest.mark.system
def test_upkeep_leaves_the_next_verdict_nothing_to_add_to_the_cache(tmp_path):
    settings = load_settings(write_ledger(tmp_path, 40_000, 0.1))
    asyncio.run(refresh_in_child(settings))
    cache = settings.ledger / "cache"
    kept = set(cache.rglob("*"))
    assert sum(path.parent.name == "rollup" for path in kept) > 3
    decide_experiment(settings)
    assert set(cache.rglob("*")) == kept
