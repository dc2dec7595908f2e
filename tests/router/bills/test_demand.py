import pytest

from models.economics.prices.price import Price
from models.errors import InputError
from router.bills.demand import exported_traffic
from tests.router.bills.test_exports import BILLS
from tests.support.worlds import Stream, World

HEADER = "date,model,batch,requests,input_tokens,output_tokens\n"


def test_a_verdict_counts_only_its_own_models_lines_of_an_export(tmp_path):
    world = World(tmp_path, demand={"file": "usage.csv"})
    own = world.document["endpoints"]["api"]["model"]
    lines = ((f"{own}-2026-01-15", 1000), ("another-model", 9000))
    rows = (
        f"2026-11-{day:02},{model},false,{n},{n * 1000},{n * 250}\n"
        for day in range(1, 15)
        for model, n in lines
    )
    (tmp_path / "usage.csv").write_text(HEADER + "".join(rows))
    assert world.add(Stream(20, days=1, paired=1)).verdict().demand.requests_per_day == pytest.approx(1000)


def test_batch_work_and_cache_writes_are_priced():
    batch = {"service_tier": "batch", "input": 1, "cached_input": 0, "output": 0}
    price = Price(input=2, cached_input=0, cache_write=4, output=0, variants=[batch])
    mini, astra = (
        exported_traffic(BILLS / "openai-usage.csv", (model,), price).arrivals
        for model in ("gpt-5-mini", "gpt-6-astra")
    )
    assert list(mini.usd) == pytest.approx([2 * 5.323230, 0, 3.595582])
    assert astra.usd[0] == pytest.approx(2 * 6.518888 + 4 * 1.530543)


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        ("openai-usage.json", "gpt-4o", "no usage of gpt-4o, only of gpt-6-astra"),
        ("anthropic-usage.csv", "claude-haiku-4-5", r"monthly_spend_usd = \d+ "),
    ],
)
def test_an_export_that_cannot_give_the_demand_says_what_to_do(name, model, message):
    with pytest.raises(InputError, match=message):
        exported_traffic(BILLS / name, (model,), None)
