from models.catalogue.catalogue import load_catalogue
from models.serving.capacity.search import capacity
from models.serving.engine.replica import resolve
from models.serving.lengths import RequestLengths
from router.evidence.capacity_cache import CapacityCache
from tests.support.evidence import NVSWITCH

MIX = RequestLengths.of([(200, 5)])


def test_an_answer_is_read_back_only_for_the_same_question(tmp_path):
    cached, replica = CapacityCache(tmp_path / "capacity"), resolve(NVSWITCH, load_catalogue())
    first = cached(replica, MIX, None)
    (kept,) = cached.folder.iterdir()
    assert first == cached(replica, MIX, None) == capacity(replica, MIX, None)
    kept.write_text(first.model_copy(update={"reason": "from the file"}).model_dump_json())
    assert cached(resolve(NVSWITCH, load_catalogue()), MIX, None).reason == "from the file"
    assert cached(replica.without_links(), MIX, None).reason is None
    kept.write_text("{damaged")
    assert cached(replica, MIX, None) == first
    assert "requests_per_s" in kept.read_text()


def test_it_creates_no_ledger(tmp_path):
    cached = CapacityCache(tmp_path / "ledger" / "cache" / "capacity")
    assert cached(resolve(NVSWITCH, load_catalogue()), MIX, None).requests_per_s > 0
    assert list(tmp_path.iterdir()) == []
