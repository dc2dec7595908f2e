"""What the scheduler settles to with a constant number of requests running, by formula."""

from typing import NamedTuple

from models.arithmetic import larger, smaller
from models.serving.engine.step import Batch, StepModel, StepTime, held, reserved, step_time, steps_for
from models.serving.lengths import MeanLengths


class Steady(NamedTuple):
    """The steps of a replica that runs a constant number of requests."""

    running: float
    decode: StepTime
    mixed: StepTime
    """A step that also carries prompt tokens."""
    mixed_share: float
    mixed_tokens: float
    steps: float
    """The steps that the mean request stays for."""

    @property
    def requests_per_s(self) -> float:
        return self.running / (self.steps * self.step_s)

    @property
    def step_s(self) -> float:
        return self.decode.total_s + self.mixed_share * (self.mixed.total_s - self.decode.total_s)

    @property
    def mean_step(self) -> StepTime:
        pairs = zip(self.decode, self.mixed, strict=True)
        return StepTime(*(decode + self.mixed_share * (mixed - decode) for decode, mixed in pairs))


def step_budget(model: StepModel) -> float:
    """The most tokens in one step, over all stages and attention ranks."""
    return model.shard.max_step_tokens * model.shard.stages * model.shard.attention_ranks


def most_running(model: StepModel, lengths: MeanLengths, kv_tokens: float, max_batch: float) -> float:
    """The batch at which the cache, the engine's limit or the step's token budget is used up."""
    by_cache = kv_tokens / reserved(model, lengths.held_input_tokens, lengths.held_output_tokens)
    tokens_per_step = (
        lengths.fresh_tokens / steps_for(model, lengths.output_tokens) + 1 + model.shard.draft_tokens
    )
    by_budget = step_budget(model) / tokens_per_step
    return larger(1, smaller(smaller(by_cache, max_batch), by_budget))


def steady_state(model: StepModel, lengths: MeanLengths, running: float, clump_share: float = 0) -> Steady:
    """The steps with `running` requests, where `clump_share` of the others arrive together with each one."""
    fresh, shard, steps = lengths.fresh_tokens, model.shard, steps_for(model, lengths.output_tokens)
    arrivals = running / steps
    # Requests arrive at random, so a step that carries one prompt sometimes carries more.
    prompts = smaller(
        running, arrivals + 1 / (1 + arrivals / 2 + arrivals**2 / 4) + clump_share * (running - 1)
    )
    room = smaller(step_budget(model), shard.max_step_tokens * shard.stages * prompts)
    tokens = larger(smaller(prompts * fresh, room), arrivals * fresh)
    decodes = running * (lengths.output_tokens > 1)
    mixed = Batch(decodes, lengths.decode_context, tokens, lengths.prefill_context, prompts)
    return Steady(
        running,
        step_time(model, Batch(running, lengths.decode_context)),
        step_time(model, mixed),
        arrivals * fresh / tokens,
        tokens,
        steps,
    )


def decoding_state(model: StepModel, lengths: MeanLengths, running: float) -> Steady:
    """The steps of a decode worker, which no prompt ever stalls."""
    step = step_time(model, Batch(running, lengths.decode_context))
    return Steady(running, step, step, 0, 1, steps_for(model, lengths.output_tokens))


class FullPrefill(NamedTuple):
    """A prefill worker behind a queue that never empties."""

    step_s: float
    request_s: float
    """The part of the worker's time that each request takes."""


def full_prefill(model: StepModel, lengths: MeanLengths, kv_tokens: float) -> FullPrefill:
    fitting = larger(1, kv_tokens / held(model.shard, lengths.held_input_tokens))
    tokens = smaller(step_budget(model), fitting * smaller(lengths.fresh_tokens, model.shard.max_step_tokens))
    prompts = larger(tokens / lengths.fresh_tokens, tokens / model.shard.max_step_tokens)
    step_s = step_time(model, Batch(0, 0, tokens, lengths.prefill_context, prompts)).total_s
    return FullPrefill(step_s, step_s * lengths.fresh_tokens / tokens)
