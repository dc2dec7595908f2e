"""What a benchmark of fixed lengths measures: a closed loop, an endless queue or one static batch."""

from dataclasses import dataclass
from typing import NamedTuple

from models.arithmetic import larger, smaller
from models.serving.capacity.steady import (
    decoding_state,
    full_prefill,
    most_running,
    steady_state,
    step_budget,
)
from models.serving.engine.memory import Memory
from models.serving.engine.pools import Pools, kv_transfer
from models.serving.engine.step import Batch, StepModel, accepted_tokens, intake_s, reserved, step_time
from models.serving.lengths import MeanLengths

ENDLESS = 1e9
"""The concurrency of a queue that never empties."""
_MOST_CLIENTS = 256
"""The front end's delay was seen to grow with the number of clients up to here."""
_SATURATING = 4
_MATCHING_ROUNDS = 5


@dataclass(frozen=True, slots=True)
class BenchmarkLoad:
    """A benchmark's load on one replica."""

    input_tokens: float
    output_tokens: float
    concurrency: float
    max_batch: float


class BenchmarkResult(NamedTuple):
    output_tokens_per_s: float
    ttft_s: float
    tpot_s: float


def _cache_tokens(model: StepModel, memory: Memory) -> float:
    """The cache's size. If weights fill the engine's usual share, the operator gives it a third of what is
    left."""
    return larger(memory.kv_tokens(model.tuning.memory_share), memory.kv_tokens(1) / 3)


def closed_loop(model: StepModel, memory: Memory, load: BenchmarkLoad) -> BenchmarkResult:
    """Predict a run whose clients start together, and each send a request as their last one ends."""
    tuning, lengths = model.tuning, MeanLengths.fixed(load.input_tokens, load.output_tokens)
    most = most_running(model, lengths, _cache_tokens(model, memory), load.max_batch)
    running = smaller(load.concurrency, most)
    state = steady_state(model, lengths, running, tuning.clump_share)
    decode_s = state.decode.total_s
    residence_s = state.steps * state.step_s
    stalled_s = residence_s - state.steps * decode_s
    alone = step_time(model, Batch(0, 0, load.input_tokens, lengths.prefill_context, 1)).total_s
    own_s = smaller(alone, stalled_s + decode_s)
    # Clients that start together queue for their prefills: that wait moves from TPOT into TTFT.
    burst_s = larger(stalled_s + decode_s - own_s, 0) * (tuning.burst_share + tuning.burst_prompts / running)
    queue_s = (load.concurrency / running - 1) * residence_s
    waits_s = intake_s(model, load.input_tokens) + tuning.client_s * smaller(running, _MOST_CLIENTS)
    waits_s = waits_s + tuning.waiting_steps * decode_s * (1 - 1 / running)
    return BenchmarkResult(
        running * load.output_tokens / (residence_s + larger(waits_s - queue_s, 0)),
        waits_s + alone + burst_s + queue_s * (load.concurrency < ENDLESS),
        larger(
            decode_s / accepted_tokens(model),
            (residence_s - own_s - burst_s) / larger(load.output_tokens - 1, 1),
        ),
    )


def pooled_loop(pools: Pools, memories: tuple[Memory, Memory], load: BenchmarkLoad) -> BenchmarkResult:
    """Predict a closed loop over two pools, whose clients are split so that both serve the same rate.

    `memories` are those of a prefill and a decode worker.
    """
    tuning, lengths = pools.decode.tuning, MeanLengths.fixed(load.input_tokens, load.output_tokens)
    full = full_prefill(pools.prefill, lengths, _cache_tokens(pools.prefill, memories[0]))
    transfer = kv_transfer(pools, load.input_tokens)
    gap_s = larger(full.request_s / pools.prefill_workers, transfer.busy_s)
    alone = step_time(pools.prefill, Batch(0, 0, load.input_tokens, lengths.prefill_context, 1)).total_s
    room = _cache_tokens(pools.decode, memories[1]), load.max_batch / pools.decode_workers
    most = most_running(pools.decode, lengths._replace(fresh_tokens=0), *room)
    # With this many clients both pools are saturated, and more would only wait.
    clients = smaller(load.concurrency, _SATURATING * most * pools.decode_workers)
    first_s = intake_s(pools.prefill, load.input_tokens) + tuning.pool_request_s + alone + transfer.duration_s
    # Clients that start together queue for their first prefills.
    first_s = first_s + tuning.pool_burst_share * (clients - 1) * gap_s
    queue_s = tuning.pool_queue_share * larger(alone / pools.prefill_workers, gap_s)
    decoding = clients
    for _ in range(_MATCHING_ROUNDS):
        state = decoding_state(
            pools.decode, lengths, larger(1, smaller(decoding / pools.decode_workers, most))
        )
        answer_s = state.steps * state.step_s
        rate = _closed_rate(clients, first_s + answer_s, queue_s, gap_s)
        decoding = rate * answer_s
    rate = smaller(rate, most * pools.decode_workers / answer_s)
    return BenchmarkResult(
        rate * load.output_tokens * (1 - tuning.pool_drain_share),
        first_s + (load.concurrency < ENDLESS) * (load.concurrency / rate - answer_s - first_s),
        state.step_s / accepted_tokens(pools.decode),
    )


def _closed_rate(clients: float, cycle_s: float, queue_s: float, gap_s: float) -> float:
    """Solve Little's law, clients = rate x (cycle + queue x u / (1 - u)), where u is rate x gap."""
    linear, square = cycle_s + clients * gap_s, (cycle_s - queue_s) * gap_s
    root: float = (linear**2 - 4 * square * clients) ** 0.5
    return 2 * clients / (linear + root)


def decode_alone(model: StepModel, memory: Memory, load: BenchmarkLoad) -> BenchmarkResult:
    """Predict a decode worker that is kept full of requests whose prompts were read elsewhere."""
    lengths = MeanLengths.fixed(load.input_tokens, load.output_tokens)._replace(fresh_tokens=0)
    most = most_running(model, lengths, _cache_tokens(model, memory), load.max_batch)
    state = decoding_state(model, lengths, smaller(load.concurrency, most))
    token_s = state.step_s / accepted_tokens(model)
    return BenchmarkResult(state.running / token_s, state.step_s, token_s)


def burst(model: StepModel, memory: Memory, load: BenchmarkLoad) -> BenchmarkResult:
    """Predict a run whose requests are all sent at once, to an engine that batches continuously."""
    return closed_loop(model, memory, load)._replace(ttft_s=static_batch(model, memory, load).ttft_s)


def static_batch(model: StepModel, memory: Memory, load: BenchmarkLoad) -> BenchmarkResult:
    """Predict a run that reads all prompts and then writes all answers, in waves if the cache is too
    small."""
    lengths = MeanLengths.fixed(load.input_tokens, load.output_tokens)
    by_cache = _cache_tokens(model, memory) / reserved(model, load.input_tokens, load.output_tokens)
    running = smaller(load.concurrency, larger(1, smaller(by_cache, load.max_batch)))
    tokens = smaller(running * load.input_tokens, step_budget(model))
    prompts = Batch(0, 0, tokens, lengths.prefill_context, larger(1, tokens / load.input_tokens))
    prefill_s = step_time(model, prompts).total_s * running * load.input_tokens / tokens
    decode_s = step_time(model, Batch(running, lengths.decode_context)).total_s
    decode_s = decode_s / accepted_tokens(model)
    wave_s, waves = prefill_s + (load.output_tokens - 1) * decode_s, load.concurrency / running
    return BenchmarkResult(
        running * load.output_tokens / wave_s, prefill_s + (waves - 1) * wave_s / 2, decode_s
    )
