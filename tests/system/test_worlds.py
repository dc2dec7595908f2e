"""A short form of `python -m benchmarks.worlds`: generated worlds whose truth is known."""

import pytest

from benchmarks.worlds.play import play

pytestmark = pytest.mark.system

ONCE_JUSTIFIED = (5031, 5033)
"""Heavy days raised the bill of the first, and a gap in the meter hid the discount of the second."""


@pytest.mark.parametrize("seed", [*range(12), *ONCE_JUSTIFIED])
def test_where_owning_loses_it_is_justified_at_no_look(seed):
    assert "justified" not in play(seed, wins=False)["verdicts"]


@pytest.mark.parametrize("seed", range(5))
def test_where_owning_halves_the_cost_the_next_steps_lead_to_justified(seed):
    assert play(seed, wins=True)["verdicts"][-1] == "justified"
