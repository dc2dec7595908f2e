import pytest

from models.statistics.standing import Pairs, standing
from tests.support.pairs import drawn


def state(pairs):
    return standing(pairs, margin=0.05, alpha=0.05).state


@pytest.mark.parametrize(
    ("stretches", "expected"),
    [
        ([(199, 1.0)], "unproven"),
        ([(1000, 0.9)], "proven"),
        ([(1000, 0.6)], "worse"),
        ([(20_000, 0.9), (150, 0.4)], "withdrawn"),
        ([(20_000, 0.9), (150, 0.4), (100, 0.9)], "withdrawn"),
        ([(20_000, 0.9), (150, 0.4), (2000, 0.9)], "proven"),
        ([(20_000, 0.9), (3000, 0.8)], "withdrawn"),
    ],
)
def test_standing_follows_the_recent_past(stretches, expected):
    assert state(drawn(*stretches)) == expected


def test_long_conversations_count_once():
    assert state(drawn((150, 1.0), turns=20)) == "unproven"


def test_one_long_bad_conversation_is_no_fall_in_quality():
    good = drawn((20_000, 0.9))
    cluster, candidate = good.cluster.copy(), good.candidate.copy()
    cluster[-300:-200], candidate[-300:-200] = 7, False
    assert state(Pairs(cluster, good.baseline, candidate)) == "proven"


def test_a_withdrawal_keeps_its_place_as_old_pairs_are_dropped():
    pairs = drawn((3000, 0.9), (100, 0.3), (50, 0.9))
    columns = (pairs.cluster, pairs.baseline, pairs.candidate)
    shorter = Pairs(*(column[13:] for column in columns), earlier=13)
    assert standing(shorter, 0.05, 0.05).first_pair + 13 == standing(pairs, 0.05, 0.05).first_pair > 3000


def test_a_candidate_just_past_the_margin_is_rarely_proven_at_any_look():
    def ever_proven(seed):
        pairs = drawn((2000, 0.849), seed=seed)
        columns = (pairs.cluster, pairs.baseline, pairs.candidate)
        return any(state(Pairs(*(c[:seen] for c in columns))) == "proven" for seen in range(200, 2001, 450))

    assert sum(map(ever_proven, range(20))) <= 1


def test_an_equal_candidate_is_never_struck_out():
    assert not any(standing(drawn((10_000, 0.9), seed=seed), 0.02, 0.05).first_pair for seed in range(10))
