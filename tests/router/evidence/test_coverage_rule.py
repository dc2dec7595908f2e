"""Only what was tested moves, and only on the word of the model that was tested. Ledgers are real."""

import tomllib

import pytest

from router.ledger.schema.rows import LabelRow
from router.verdicts.whole_bill import decide_whole_bill
from tests.support.experiments import MODEL
from tests.support.ledgers import segment_files, write_rows
from tests.support.worlds import DAY_S, PRICE, TODAY_S, Stream, World, open_topics, warning_codes

pytestmark = pytest.mark.system

REPLAY = Stream(1505, origin="replay", days=0.01, ended_days_ago=15)
IMAGES = {"needs": "images"}
NO_IMAGES = {"outcome": "error", "http_status": 400, "input_tokens": None, "output_tokens": None}
RATE_LIMITED = NO_IMAGES | {"http_status": 429}
UNSEEN = {"kind": "judge", "reason": "the task has an attachment, which the judge is not shown"}
BY_CONVERSATION = {"drawn_singly": False}


@pytest.fixture
def world(tmp_path):
    return World(tmp_path).swept()


def with_host(world, share_of_the_api_price):
    price = {key: usd * share_of_the_api_price for key, usd in PRICE.items()}
    world.document["endpoints"]["host"] = {
        "base_url": "http://127.0.0.1:3/v1",
        "model": MODEL,
        "price": price,
    }
    world.document["experiments"]["support"]["candidates"].append("host")
    return world


def staying(decision):
    return {(each.requests, each.cause): round(each.bill_share, 2) for each in decision.coverage.staying}


def test_a_good_case_is_justified_on_the_whole_bill_and_names_both_models(world):
    decision = world.add(Stream()).verdict()
    assert (decision.verdict, decision.coverage.bill_share, decision.leaning) == ("justified", 1, None)
    assert "owning 1 hgx-h100 node to run Llama-3.3-70B-Instruct" in decision.sentence
    assert "$152,000 spent on big" in decision.sentence


def test_requests_that_share_an_opening_are_drawn_singly_and_can_refuse(world):
    few_shot = Stream(2800, paired=0.25, trial_accepts=0, task={"cluster_id": "few-shot"})
    assert world.add(few_shot, Stream(1200, paired=0.25)).verdict().verdict == "not_justified"


def test_a_common_opening_that_a_draw_by_conversation_missed_stays_on_the_api(world):
    missed = BY_CONVERSATION | {"cluster_id": "few-shot", "pair_probability": 0.5}
    decision = world.add(
        Stream(2800, paired=0, task=missed), Stream(1200, paired=0.5, task=BY_CONVERSATION)
    ).verdict()
    assert decision.coverage.bill_share == pytest.approx(0.3)
    assert "sample_by" in decision.coverage.staying[0].next_step


@pytest.mark.parametrize(
    ("recorded", "named"),
    [
        (IMAGES, ("requests with images", "unsupported")),
        ({}, ("requests that no check can grade", "unchecked")),
    ],
)
def test_images_that_the_candidate_refuses_stay_on_the_api_and_save_nothing(world, recorded, named):
    images = Stream(900, api_accepts=None, trial_accepts=None, check=UNSEEN, trial=NO_IMAGES, task=recorded)
    decision = world.add(images, Stream(600)).verdict()
    assert (decision.verdict, staying(decision)) == ("justified", {named: 0.6})
    bill, own = decision.option("api").monthly_usd, decision.headline
    assert own.monthly_saving_usd.value + own.monthly_usd == pytest.approx(0.4 * bill)
    assert "stays on the API (60% of today's bill)" in decision.sentence


@pytest.mark.parametrize(
    ("untested", "named", "code"),
    [
        (Stream(5400, tags=["legal"], paired=0), ("requests tagged legal", "unsampled"), "tags_left_out"),
        (
            Stream(5400, tags=["legal"], check={"content": False}),
            ("requests tagged legal", "unchecked"),
            "tags_left_out",
        ),
        (
            Stream(60, tags=["faq"], input_tokens=90_000, output_tokens=22_500, paired=0),
            ("requests of 100,000 to 210,000 tokens", "unsampled"),
            "other_lengths",
        ),
    ],
)
def test_an_untested_kind_keeps_its_dollars_and_cannot_refuse_on_cost(world, untested, named, code):
    world.document["endpoints"]["api"]["price"] = {key: usd / 5 for key, usd in PRICE.items()}
    decision = world.add(untested, Stream(600, tags=["faq"])).verdict()
    assert (decision.verdict, staying(decision)) == ("undecided", {named: 0.9})
    assert named[0] in decision.next_step
    assert code in warning_codes(decision)


def test_a_replay_says_nothing_of_demand_eight_times_longer_until_that_is_sampled(world):
    longer = {"input_tokens": 8000, "output_tokens": 2000}
    before = world.swept(1, **longer).add(REPLAY, Stream(700, paired=0, **longer)).verdict()
    assert (before.verdict, open_topics(before)[0], before.coverage.bill_share) == ("undecided", "scope", 0)
    after = world.add(Stream(700, trial_accepts=0.6, **longer)).verdict()
    assert (after.verdict, after.arms["trial"].difference.value) == (
        "not_justified",
        pytest.approx(-0.3, abs=0.001),
    )


def test_a_sample_with_another_mix_of_tags_is_weighted_to_the_demand(world):
    replays = [
        Stream(2700, origin="replay", tags=["easy"]),
        Stream(300, origin="replay", tags=["hard"], trial_accepts=0.8),
    ]
    live = [Stream(600, tags=["easy"], paired=0), Stream(1400, tags=["hard"], paired=0)]
    decision = world.add(*replays, *live).verdict()
    assert decision.arms["trial"].difference.value == pytest.approx(-0.07)
    assert decision.verdict == "not_justified"


def test_answers_that_crash_the_check_count_against_the_candidate(world):
    crashed = Stream(63, api_accepts=1, trial_accepts=None, check={"reason": "the program exited"})
    decision = world.add(Stream(1337), crashed).verdict()
    assert (decision.verdict, decision.arms["trial"].difference.low < -0.045) == ("undecided", True)
    assert "breakeven grade" in decision.next_step


def test_a_clients_retry_is_the_same_task(world):
    def sent(retry):
        return lambda number: BY_CONVERSATION | {"cluster_id": f"retried{number}", "client_retry": retry}

    first = Stream(168, api=RATE_LIMITED | {"http_status": 503}, trial_accepts=0.84, task=sent(0))
    second = Stream(168, ended_days_ago=-2 / DAY_S, trial_accepts=0.84, task=sent(1))
    decision = world.add(Stream(1232, trial_accepts=0.84), first, second).verdict()
    api = decision.arms["api"]
    assert (decision.verdict, api.tasks, api.retries, decision.spend.tasks) == (
        "not_justified",
        1400,
        168,
        1400,
    )


def test_the_apis_own_outage_does_not_hide_a_worse_model(world):
    down = Stream(140, api=RATE_LIMITED | {"http_status": 500}, trial_accepts=0.84)
    decision = world.add(Stream(1260, trial_accepts=0.84), down).verdict()
    assert decision.verdict == "undecided"
    assert "excluded_periods" in decision.next_step


def test_a_changed_model_has_no_evidence_until_it_is_sampled_again(world):
    world.add(Stream())
    smaller = "meta-llama/Llama-3.1-8B-Instruct"
    world.document["endpoints"]["trial"]["model"] = world.document["deployments"]["nvswitch"]["model"] = (
        smaller
    )
    decision = world.swept().verdict()
    assert (decision.verdict, decision.arms["trial"].tasks) == ("undecided", 0)
    assert "config_changed" in warning_codes(decision)
    again = world.add(Stream(500, days=1)).verdict()
    assert (again.arms["trial"].tasks, again.arms["trial"].quality) == (500, "pass")


def test_a_swept_deployment_cannot_borrow_quality_from_another_precision(world):
    graded = world.document["deployments"]["nvswitch"]
    world.document["deployments"]["small"] = graded | {"dtype": "int4", "quality_from": "trial"}
    decision = world.add(Stream()).swept(30, "small").verdict()
    assert {each.verdict for each in decision.options if each.deployment == "small"} == {"undecided"}
    assert "borrowed_quality" in warning_codes(decision)
    assert decision.headline.deployment == "nvswitch"


def test_changed_checks_ask_for_grading_again(world):
    world.add(Stream(300))
    world.document["experiments"]["support"]["checks"] = [
        {"kind": "final_number"},
        {"kind": "multiple_choice"},
    ]
    assert world.verdict().next_step.startswith("Run `breakeven grade`")


def test_checks_that_the_api_itself_fails_decide_nothing(world):
    decision = world.add(Stream(3000, api_accepts=0.03, trial_accepts=0.02)).verdict()
    assert (decision.verdict, open_topics(decision)[0]) == ("undecided", "checks")


def test_a_judge_needs_100_labelled_pairs_before_a_commitment(world):
    decision = world.add(Stream(700, api_accepts=1, trial_accepts=1, check={"kind": "judge"})).verdict()
    assert (open_topics(decision), decision.next_step) == (
        ["judge"],
        "Label 100 pairs with `breakeven label`.",
    )
    labels = [
        LabelRow(task_id=f"run1-0-{number:07}", endpoint=arm, written_at=TODAY_S, accepted=True)
        for number in range(100)
        for arm in ("api", "trial")
    ]
    write_rows(world.settings, labels)
    assert world.verdict().verdict == "justified"


def test_a_spent_judge_budget_is_the_next_step_and_counts_against_nobody(world):
    spent = {"kind": "judge", "reason": "the judge's $5 is spent. Raise its budget_usd"}
    later = Stream(1300, days=13, api_accepts=None, trial_accepts=None, check=spent)
    decision = world.add(Stream(100, days=1, ended_days_ago=13), later).verdict()
    assert decision.next_step.startswith("Raise the judge's `budget_usd`")
    assert decision.arms["trial"].difference.low > -0.07


def test_live_pairs_like_the_replayed_ones_narrow_the_interval(world):
    before = world.add(REPLAY).verdict().arms["trial"].difference
    decision = world.add(Stream(3820, paired=0.05)).verdict()
    assert (decision.verdict, decision.arms["trial"].clusters) == ("justified", 1505 + 191)
    assert before.low < decision.arms["trial"].difference.low


def test_live_pairs_unlike_the_replayed_ones_outweigh_them(world):
    decision = world.add(REPLAY, Stream(3820, paired=0.05, trial_accepts=0.83)).verdict()
    assert decision.arms["trial"].difference.value < -0.04
    assert decision.verdict != "justified"


@pytest.mark.parametrize("table", ["tasks", "gradings"])
def test_a_damaged_segment_decides_nothing_until_its_day_is_excluded(world, table):
    world.add(Stream(days=13, ended_days_ago=1), Stream(500, days=1, trial_accepts=0.1), sealed=True)
    last_day = sorted(segment_files(world.folder / "ledger", table))[-1]
    last_day.chmod(0o600)
    last_day.write_bytes(last_day.read_bytes()[:-50])
    decision = world.verdict()
    assert (decision.verdict, open_topics(decision)[0]) == ("undecided", "ledger")
    period = decision.next_step[decision.next_step.index("{") : decision.next_step.index("}") + 1]
    world.document["experiments"]["support"]["excluded_periods"] = [tomllib.loads(f"p = {period}")["p"]]
    assert world.verdict().verdict == "justified"


def test_both_arms_are_timed_to_the_first_token_of_the_answer(world):
    hidden, streamed = {"ttft_ms": 4000, "first_answer_ms": 4000}, {"ttft_ms": 200, "first_answer_ms": 6000}
    decision = world.add(Stream(1100, api=hidden, trial=streamed), Stream(300)).verdict()
    assert decision.arms["trial"].late == decision.arms["api"].late == 1100
    assert (decision.verdict, open_topics(decision)) == ("undecided", ["slo"])


def test_a_cheaper_host_is_a_rival_until_it_passes_or_fails_or_is_ruled_out(world):
    with_host(world, 0.03).add(Stream(), Stream(150, candidates=("trial", "host")))
    decision = world.verdict()
    assert (decision.verdict, open_topics(decision)) == ("undecided", ["rival"])
    world.document["experiments"]["support"]["ruled_out_hosts"] = ["*", "host"]
    assert world.verdict().verdict == "justified"
    world.document["experiments"]["support"]["ruled_out_hosts"] = ["*"]
    assert open_topics(world.add(Stream(900, candidates=("trial", "host"))).verdict()) == ["rival"]
    assert world.verdict().verdict == "not_justified"


def test_a_hosts_rate_limit_counts_against_its_service_and_not_the_weights(world):
    both = ("trial", "host")
    with_host(world, 0.03).add(
        Stream(1120, candidates=both), Stream(280, candidates=("host",), trial=RATE_LIMITED)
    )
    decision = world.verdict()
    assert (decision.arms["host"].quality, decision.arms["host"].difference.value) == ("pass", 0)
    assert "rate limit" in decision.option("host/hosted").sentence
    assert (decision.option("host/hosted").verdict, decision.verdict) == ("not_justified", "justified")


def test_a_task_with_two_tags_counts_once(world):
    decision = world.add(Stream(700, tags=["billing", "prod"]), Stream(700, tags=["prod"])).verdict()
    assert {each.tag: each.traffic_share for each in decision.tags} == {"billing": 0.5, "prod": 0.5}
    assert [each.tasks for each in decision.arms["trial"].by_tag.values()] == [700, 700]


def test_a_finished_replay_has_no_pace(world):
    decision = world.add(Stream(100, origin="replay", days=0.001), Stream(20, days=0.0001)).verdict()
    assert (decision.progress.more_hours, "pace" in decision.next_step) == (None, False)


def test_a_small_sample_that_is_worse_and_dearer_is_almost_surely_no(world):
    world.document["endpoints"]["api"]["price"] = {key: usd / 11 for key, usd in PRICE.items()}
    decision = world.add(Stream(paired=0.04, trial_accepts=0.864)).verdict()
    assert (decision.verdict, decision.leaning) == ("undecided", "almost_surely_no")
    assert decision.sentence.startswith("Undecided, but almost surely no")


def test_the_known_answer_with_missing_grades(world):
    outcomes = {(1, 1): 800, (1, 0): 50, (0, 1): 60, (0, 0): 90, (1, None): 30}
    world.add(*(Stream(count, api_accepts=api, trial_accepts=own) for (api, own), count in outcomes.items()))
    difference = world.verdict().arms["trial"].difference
    assert (difference.low, difference.high) == pytest.approx((-0.0587, 0.0452), abs=5e-5)


def test_a_large_good_replay_does_not_drown_worse_live_pairs(world):
    decision = world.add(Stream(5000, origin="replay"), Stream(1000, trial_accepts=0.84)).verdict()
    assert decision.verdict == "not_justified"


def test_a_wordy_candidate_that_serves_makes_no_new_length_of_request(world):
    wordy = {"output_tokens": 3000}
    routed = Stream(2000, paired=0, task={"served_by": "trial"}, api=wordy | {"endpoint": "trial"})
    assert world.add(Stream(500, trial=wordy), routed).verdict().coverage.bill_share == 1


def test_a_long_good_record_does_not_hide_a_fall_in_the_latest_week(world):
    world.add(Stream(4000, days=28, ended_days_ago=7), Stream(400, days=7, trial_accepts=0.8))
    decision = world.verdict()
    assert (decision.arms["trial"].quality, open_topics(decision)) == ("pass", ["scope"])
    period = decision.next_step[decision.next_step.index("{") : decision.next_step.index("}") + 1]
    world.document["experiments"]["support"]["excluded_periods"] = [tomllib.loads(f"p = {period}")["p"]]
    assert world.verdict().verdict == "not_justified"


@pytest.mark.parametrize(
    ("name", "topics"), [("meta-llama/Llama-3.1-8B-Instruct", ["weights"]), ("prod", [])]
)
def test_an_endpoint_that_names_other_weights_does_not_vouch_for_its_deployment(world, name, topics):
    world.document["endpoints"]["trial"]["model"] = name
    assert open_topics(world.add(Stream(500)).verdict()) == topics


def test_a_host_of_unknown_price_is_a_rival_and_one_that_is_ruled_out_is_no_option(world):
    host = with_host(world, 0.03).document["endpoints"]["host"]
    price = host.pop("price")
    assert "`endpoints.host`" in world.add(Stream(500, candidates=("trial", "host"))).verdict().next_step
    host["price"] = price
    world.document["experiments"]["support"]["ruled_out_hosts"] = ["*", "host"]
    decision, whole_bill = world.verdict(), decide_whole_bill(world.settings)
    assert (decision.verdict, decision.best_option) == ("justified", decision.headline_option)
    assert whole_bill.workloads["support"].action == "move_to_fleet"


@pytest.mark.parametrize(("good_tokens", "verdict"), [(20, "not_justified"), (1000, "justified")])
def test_a_tag_whose_quality_fails_pays_for_no_fleet(world, good_tokens, verdict):
    lengths = {"input_tokens": good_tokens, "output_tokens": good_tokens // 4}
    good = Stream(8000, tags=["good"], trial_accepts=0.93, **lengths)
    decision = world.add(good, Stream(600, tags=["poor"], trial_accepts=0.6)).swept(**lengths).verdict()
    assert (decision.verdict, decision.arms["trial"].quality) == (verdict, "pass")
    [staying] = decision.coverage.staying
    assert (staying.requests, staying.cause) == ("requests tagged poor", "worse")
    assert staying.bill_share == pytest.approx(600 * 1000 / (600 * 1000 + 8000 * good_tokens), rel=0.02)
    tags = {each.tag: each for each in decision.tags}
    assert (tags["poor"].action, tags["good"].traffic_share) == ("keep", pytest.approx(8000 / 8600))
    assert tags["good"].action == ("move" if verdict == "justified" else "keep")


def test_traffic_that_ended_long_ago_is_dated(world):
    warnings = world.add(Stream(1400, ended_days_ago=300)).swept().verdict().warnings
    assert any("traffic which ended on" in each.text for each in warnings)
