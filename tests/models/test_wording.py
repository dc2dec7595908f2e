import pytest

from models.fabric.acceptance.findings import Placed
from models.serving.studies.across_nodes import compare_placements
from models.wording import brief


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (0, 3, "0"),
        (0.012345, 3, "0.0123"),
        (33.0, 3, "33"),
        (999.6, 3, "1,000"),
        (1_234_567, 3, "1,230,000"),
        (99.6, 2, "100"),
    ],
)
def test_a_brief_figure_has_no_exponent_and_no_idle_zeros(value, digits, text):
    assert brief(value, digits) == text


def test_a_high_rate_reads_plainly_in_a_sentence():
    inside, across = (
        Placed(deployment="own", nodes=nodes, link="ib-ndr", requests_per_s=rate, basis="modelled")
        for nodes, rate in ((1, 0), (2, 1304.2))
    )
    assert "it serves 1,300 req/s" in compare_placements(inside, across).summary
