from itertools import islice

import pytest

from models.serving.slo import Slo
from router.experiments.open_loop import random_times
from router.experiments.sweep.engine_metrics import EngineLoad, parse_metrics
from router.experiments.sweep.step import TimedRequest, judge_step
from tests.support.ledgers import attempt
from tests.support.outside import shared_data

SLO = Slo(ttft_ms=1000, tpot_ms=50, attainment=0.99)


def timed(due_s, ttft_ms=100, waited_ms=0, **fields):
    return TimedRequest(attempt("t", ttft_ms=ttft_ms, latency_ms=ttft_ms + 100, **fields), due_s, waited_ms)


def step_with(odd, cpu_share=0.1, **fields):
    scored = [timed(number, **fields if number < odd else {}) for number in range(200)]
    return judge_step(1, 1, scored, scored, SLO, cpu_share, None)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"ttft_ms": 1001}, "ttft"), ({"tpot_ms": 51}, "tpot"), ({"outcome": "error"}, "errors")],
)
def test_a_step_fails_at_one_miss_over_the_allowance(fields, reason):
    assert step_with(2, **fields).missed is None
    assert (step_with(3, **fields).missed, step_with(3, **fields).attainment) == (reason, 0.985)


def test_a_fast_failure_is_outside_the_percentiles():
    assert step_with(150, ttft_ms=1, outcome="error").ttft_p50_ms == 100


def test_the_generator_is_blamed_for_sending_late_or_using_its_core():
    assert step_with(9, ttft_ms=1200, waited_ms=900).generator_limited
    assert step_with(9, ttft_ms=1200, cpu_share=0.97).generator_limited
    assert not step_with(9, ttft_ms=1200, waited_ms=5).generator_limited


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("rate", "missed"), [(8, None), (11, "backlog")])
def test_a_growing_queue_fails_with_no_slo(rate, missed, seed):
    everything, free_s = [], 0
    for due_s in islice(random_times(rate, seed, 700), 700):
        free_s = max(free_s, due_s) + 0.1
        everything.append(timed(due_s, (free_s - due_s) * 1000))
    assert judge_step(rate, 1, everything[60:], everything, Slo(), 0.1, None).missed == missed


def test_llama_cpps_real_metrics():
    assert parse_metrics(shared_data("captures/metrics.body").read_text()) == {"running": 0, "waiting": 0}


@pytest.mark.parametrize(
    "names",
    [
        ("vllm:num_requests_waiting", "vllm:prefix_cache_hits_total", "vllm:prefix_cache_queries_total"),
        ("sglang:num_queue_reqs", "sglang:cached_tokens_total", "sglang:prompt_tokens_total"),
    ],
)
def test_counters_are_read_as_their_rise_over_a_step(names):
    def page(*values):
        return "".join(
            f'{name}{{engine="{n}"}} {value}\n'
            for name, value in zip(names, values, strict=True)
            for n in "01"
        )

    load = EngineLoad.over([parse_metrics(page(3, 900, 1000)), parse_metrics(page(1, 950, 1200))])
    assert (load.most_waiting, load.cached_share, load.preemptions) == (6, 0.25, None)


def test_sglangs_parts_by_priority_are_not_added_to_its_totals():
    page = "\n".join(
        [
            *(f'sglang:num_running_reqs{{priority="{p}"}} {n}' for p, n in (("", 10), ("0", 7), ("5", 3))),
            'sglang:num_retracted_requests_total{priority=""} 4',
            *(f'sglang:prompt_tokens_total{{priority="{p}"}} 100' for p in ("0", "5")),
        ]
    )
    assert parse_metrics(page) == {"running": 10, "preemptions": 4, "cache_queries": 200}
