from dataclasses import replace

import numpy as np
import pytest

from models.decision.decide import decide
from models.evidence.experiment import LabelCount
from models.evidence.judge import check_judge
from tests.support.evidence import evidence, scenario
from tests.support.simulations import judge_coverage, judged_sample


def labelled(*, agreeing=0, flattered=0, slighted=0, **pairing):
    found = evidence(**{"judged": True} | pairing)
    labels = (
        LabelCount(True, True, True, True, agreeing),
        LabelCount(True, True, True, False, flattered),
        LabelCount(True, False, True, True, slighted),
    )
    return decide(
        replace(found, candidates={"trial": replace(found.candidates["trial"], labels=labels)}), scenario()
    )


def test_300_labels_cover_the_truth_that_a_biased_judge_misses():
    held = judge_coverage(runs=600, pairs=1500)
    assert held["judge"] < 0.05
    assert 0.925 <= held["corrected_once"] <= 0.975
    assert held["corrected"] >= 0.95


def test_300_labels_give_about_seven_points_either_way():
    check = check_judge(judged_sample(np.random.default_rng(0), 20_000, 300, flatters=0.1), 0.02, 0.05)
    assert 0.05 < check.corrected.high - check.corrected.value < 0.09
    assert 0.9 < check.agreement < 0.97


def test_the_verdict_is_marked_until_labels_agree():
    unchecked, some, enough = labelled(), labelled(agreeing=100), labelled(agreeing=1500)
    assert [each.verdict for each in (unchecked, some, enough)] == ["undecided", "justified", "justified"]
    assert [each.arms["trial"].judge.state for each in (unchecked, some, enough)] == [
        "unchecked",
        "inconclusive",
        "agrees",
    ]
    assert [each.if_judge_is_right for each in (unchecked, some, enough)] == [True, True, False]
    assert ["if the judge is right" in each.sentence for each in (some, enough)] == [True, False]
    assert "unchecked_judge" in [warning.code for warning in unchecked.warnings]


def test_the_labels_asked_for_are_enough():
    first = labelled(agreeing=96, flattered=2, slighted=2).arms["trial"].judge
    scale = (100 + first.more_labels) / 100
    assert scale > 5
    more = {"agreeing": round(96 * scale), "flattered": round(2 * scale), "slighted": round(2 * scale)}
    assert labelled(**more).arms["trial"].judge.state == "agrees"


@pytest.mark.parametrize("case", [{"flattered": 60}, {"slighted": 60, "candidate_accuracy": 0.7}])
def test_labels_that_contradict_the_judge_make_it_undecided(case):
    decision = labelled(agreeing=240, **case)
    assert (decision.verdict, decision.reasons[0].topic) == ("undecided", "judge")


def test_enough_labels_stand_in_for_a_check_of_content():
    assert labelled(agreeing=40, judged=False, content=False).verdict == "undecided"
    assert labelled(agreeing=1500, judged=False, content=False).verdict == "justified"
