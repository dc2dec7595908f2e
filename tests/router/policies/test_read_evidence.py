import time

import pytest

from models.evidence.sweep import SweepResult, SweptPoint
from router.ledger.schema.rows import LabelRow, MeasurementRow
from router.policies.read_evidence import read_for_policy
from tests.support.configs import settings_from
from tests.support.experiments import config
from tests.support.ledgers import write_rows
from tests.support.routing import write_pairs

GOOD, BAD = [(True, True)] * 300, [(True, False), (True, True)] * 150
CHECKS = [{"kind": "final_number"}]


def cheapest(folder, trial=None, **experiment):
    document = config(
        policy="cheapest", checks=CHECKS, quality_margin=0.05, max_in_flight={"trial": {"requests": 4}}
    )
    document["experiments"]["support"] |= experiment
    document["endpoints"]["trial"] |= trial or {}
    return settings_from(folder, document)


def states(settings):
    standings = read_for_policy(settings, "support", None).standings
    return {tag: each["trial"].state for tag, each in standings.items()}


def test_an_empty_ledger_proves_nothing(tmp_path):
    assert states(cheapest(tmp_path)) == {}


def test_each_tag_stands_alone_and_untagged_requests_are_a_group(tmp_path):
    settings = cheapest(tmp_path)
    write_pairs(settings, GOOD, name="a", tags=["easy", "it's"])
    write_pairs(settings, BAD, name="b", tags=["hard"])
    write_pairs(settings, GOOD[:50], name="c")
    write_pairs(settings, GOOD, name="d", tags=["form"], content=False)
    expected = {"easy": "proven", "it's": "proven", "hard": "worse", "": "unproven", "form": "unchecked"}
    assert states(settings) == expected


def test_pairs_without_a_check_of_content_do_not_water_down_the_rest(tmp_path):
    settings = cheapest(tmp_path)
    write_pairs(settings, GOOD * 4, name="a", content=False)
    write_pairs(settings, BAD[:20], name="b", ago_s=60.5)
    assert states(settings) == {"": "unproven"}


def test_tasks_that_the_candidate_shed_count_against_it(tmp_path):
    settings = cheapest(tmp_path)
    write_pairs(settings, GOOD)
    write_pairs(
        settings, [(True, None)] * 64, name="b", ago_s=30, trial={"outcome": "shed", "excuse": "budget"}
    )
    assert states(settings) == {"": "proven"}
    write_pairs(
        settings, [(True, None)] * 64, name="c", ago_s=20, trial={"outcome": "shed", "excuse": "breaker"}
    )
    assert states(settings) == {"": "withdrawn"}


@pytest.mark.parametrize(
    "change",
    [{"trial": {"model": "another"}}, {"trial": {"body": {"top_k": 1}}}, {"checks": [{"kind": "exact"}]}],
)
def test_a_proof_does_not_outlive_the_model_or_the_checks(tmp_path, change):
    write_pairs(cheapest(tmp_path), GOOD)
    assert states(cheapest(tmp_path, trial={"timeout_s": 9})) == {"": "proven"}
    assert states(cheapest(tmp_path, **change)) == {}


def test_emulated_answers_prove_nothing_of_a_real_endpoint(tmp_path):
    emulated = cheapest(tmp_path, trial={"emulate": {}})
    write_pairs(emulated, GOOD, trial={"emulated": True})
    assert (states(emulated), states(cheapest(tmp_path))) == ({"": "proven"}, {})


def test_people_who_contradict_the_checks_stop_a_proof(tmp_path):
    settings = cheapest(tmp_path)
    write_pairs(settings, GOOD)
    labels = [
        LabelRow(task_id=f"past-{number}", endpoint=arm, written_at=time.time(), accepted=arm == "api")
        for number in range(100)
        for arm in ("api", "trial")
    ]
    write_rows(settings, labels)
    assert states(settings) == {"": "disputed"}


@pytest.mark.parametrize(("output_usd", "state"), [(1, "proven"), (3, "dearer")])
def test_a_managed_candidate_is_priced_by_what_it_writes(tmp_path, output_usd, state):
    """Its answers are twice as long, so a lower price for each token is not enough."""
    document = config(policy="cheapest", checks=CHECKS, quality_margin=0.05)
    del document["endpoints"]["trial"]["deployment"]
    document["endpoints"]["trial"]["price"] = {"input": 0.8, "output": output_usd}
    settings = settings_from(tmp_path, document)
    write_pairs(settings, GOOD)
    merit = read_for_policy(settings, "support", None).standings[""]["trial"]
    assert (merit.state, merit.usd_per_accepted) == (state, pytest.approx((880 + 500 * output_usd) / 1e6))


def test_a_candidate_that_misses_the_slo_is_not_used(tmp_path):
    settings = cheapest(tmp_path, slo={"ttft_ms": 1000})
    write_pairs(settings, GOOD, api={"ttft_ms": 300}, trial={"ttft_ms": 1500})
    assert states(settings) == {"": "slow"}


def sweep(settings, rate, emulated=False):
    name = settings.endpoints["trial"].deployment
    result = SweepResult(
        endpoint="trial",
        deployment_name=name,
        deployment=settings.deployments.get(name),
        slo=settings.experiments["support"].slo,
        measured_at=time.time(),
        **dict.fromkeys(("requests_per_s", "low_requests_per_s", "high_requests_per_s"), rate),
        input_tokens=1100,
        output_tokens=500,
        curve=(SweptPoint(requests_per_s=rate, attainment=1, ttft_p50_ms=200, tpot_p50_ms=20),),
        emulated=emulated,
    )
    row = {"kind": "sweep", "endpoint": "trial", "result_json": result.model_dump_json()}
    write_rows(settings, [MeasurementRow(measurement_id=str(time.time()), written_at=time.time(), **row)])


def room(settings):
    return read_for_policy(settings, "support", None).capacities["trial"]


def test_a_real_sweep_replaces_the_model_and_an_emulated_one_does_not(tmp_path):
    settings = settings_from(tmp_path, config(policy="overflow", slo={"ttft_ms": 1000}))
    write_pairs(settings, GOOD[:5])
    assert room(settings).limits is None
    write_pairs(settings, GOOD[:30], name="more")
    sweep(settings, 1000, emulated=True)
    modelled = room(settings)
    sweep(settings, modelled.requests_per_s / 2)
    measured = room(settings)
    assert (modelled.basis, measured.basis) == ("modelled", "measured")
    assert measured.limits.work_per_s == pytest.approx(modelled.limits.work_per_s / 2, rel=0.05)
    assert measured.limits.tokens == pytest.approx(modelled.limits.tokens / 2, rel=0.05)


def test_without_a_deployment_a_sweep_gives_the_work_in_flight(tmp_path):
    document = config(policy="overflow", slo={"ttft_ms": 1000})
    del document["endpoints"]["trial"]["deployment"], document["deployments"]
    settings = settings_from(tmp_path, document)
    write_pairs(settings, GOOD[:5])
    assert "Sweep it" in room(settings).source
    sweep(settings, 2)
    # 2 a second, each for 0.2 s and 500 tokens of 20 ms.
    assert (room(settings).limits.requests, room(settings).limits.tokens) == (21, pytest.approx(20.4 * 1600))
