import pytest

from models.errors import InputError
from router.evidence.scenario import scenario_of
from router.settings.load import load_settings

CONFIG = """
endpoints.big = { base_url = "https://api.openai.com/v1", model = "gpt-4o", provider = "openai" }
endpoints.small = { base_url = "https://api.openai.com/v1", model = "m", price = { input = 1, output = 2 } }
endpoints.legal = { base_url = "https://a.openai.azure.com/openai/v1", model = "gpt-4o", provider = "azure" }
experiments.support.baseline = "big"
experiments.contracts.baseline = "legal"
[costs]
api_commitments.Azure = { usd_per_month = 40_000, until = 2099-01-01 }
invoices.openai = { total_usd = 900, start = 2026-01-01, end = 2026-01-31 }
"""


def load(tmp_path, text):
    (tmp_path / "breakeven.toml").write_text(text)
    return load_settings(tmp_path / "breakeven.toml")


def test_a_commitment_and_an_invoice_apply_only_to_their_provider(tmp_path):
    settings = load(tmp_path, CONFIG)
    support, contracts = (scenario_of(settings, name).costs for name in ("support", "contracts"))
    assert (support.api_commitment, support.invoice.total_usd) == (None, 900)
    assert (contracts.api_commitment.usd_per_month, contracts.invoice) == (40_000, None)
    assert settings.invoiced_with("big") == ["big", "small"]


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (CONFIG.replace(".Azure", ".asure"), "belongs to no endpoint.*azure"),
        (CONFIG + "api_commitment = { usd_per_month = 1, until = 2099-01-01 }", "api_commitments.PROVIDER"),
    ],
)
def test_a_commitment_whose_provider_is_unclear_is_refused(tmp_path, text, remedy):
    with pytest.raises(InputError, match=remedy):
        load(tmp_path, text)
