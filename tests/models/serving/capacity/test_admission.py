import random

from models.catalogue.catalogue import load_catalogue
from models.serving.capacity.admission import InFlight, Limits, Ticket
from models.serving.capacity.burst_limits import admit, burst_limits
from models.serving.capacity.search import capacity
from models.serving.deployment import Deployment
from models.serving.engine.replica import resolve
from models.serving.lengths import RequestLengths
from models.serving.slo import Slo


def fill(flight, limits, prompt_tokens, now=0, waiting=True):
    tickets = []
    while flight.has_room(limits, ticket := Ticket(prompt_tokens, 100, waiting), now):
        flight.enter(limits, ticket, now)
        tickets.append(ticket)
    return tickets


def test_fewer_long_requests_fit_than_short_ones():
    limits = Limits(requests=50, tokens=10_000)
    assert [len(fill(InFlight(), limits, tokens)) for tokens in (10, 900, 4900, 50_000)] == [50, 10, 2, 1]


def test_a_first_token_frees_the_queue_of_prompts():
    flight, limits = InFlight(), Limits(longest_prompt=3000)
    tickets = fill(flight, limits, 1000)
    flight.begin(tickets[0])
    flight.leave(tickets[0])
    assert (len(tickets), len(fill(flight, limits, 1000))) == (3, 1)


def test_unstreamed_prompts_are_taken_to_be_read_at_the_modelled_pace():
    flight, limits = InFlight(), Limits(longest_prompt=3000, prompt_tokens_per_s=1000)
    assert [len(fill(flight, limits, 1000, now, waiting=False)) for now in (0, 0.5, 2, 60)] == [3, 0, 2, 3]


def test_work_is_admitted_no_faster_than_capacity_and_long_answers_are_paid_back():
    flight, limits = InFlight(), Limits(work_per_s=1000)
    first = fill(flight, limits, 600)
    assert (len(first), len(fill(flight, limits, 600, now=3))) == (limits.burst_s + 1, 3)
    flight.leave(first[0], work=3000)
    assert len(fill(flight, limits, 600, now=6)) == 1


def test_processes_share_what_is_pooled():
    share = Limits(requests=8, tokens=8000, longest_prompt=5000, output_tokens=100).times(1 / 4)
    assert share == Limits(requests=2, tokens=2000, longest_prompt=5000, output_tokens=100)


def test_the_limits_hold_the_slo_through_bursts_that_they_were_not_found_on():
    deployment = Deployment(model="meta-llama/Llama-3.3-70B-Instruct", system="hgx-h100", dtype="fp8", tp=4)
    replica, slo, draw = resolve(deployment, load_catalogue()), Slo(ttft_ms=1500), random.Random(5)
    mix = RequestLengths.of((draw.lognormvariate(7.3, 0.7), draw.lognormvariate(3, 0.7)) for _ in range(300))
    rate = capacity(replica, mix, slo).requests_per_s
    times = sorted(burst * 30 + draw.random() * 4 for burst in range(12) for _ in range(round(rate * 20)))
    arrivals = [(due, *draw.choice(mix.requests)) for due in times]
    alone = admit(replica, mix, slo, Limits(), arrivals)
    limited = admit(replica, mix, slo, burst_limits(replica, mix, slo, rate), arrivals)
    assert alone.late > 0.5 * alone.admitted
    assert limited.late <= 0.01 * limited.admitted
    assert limited.admitted > 0.8 * rate * 4 * 12
