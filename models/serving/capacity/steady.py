"""What the scheduler settles to with a constant number of requests running, by formula."""

from typing import NamedTuple

from models.arithmetic import larger, smaller
from models.serving.engine.step import Batch, StepModel, StepTime, reserved, step_time
from models.serving.lengths import MeanLengths


class Steady(NamedTuple):
    """The steps of a replica that runs a constant number of requests."""

    running: float
    decode: StepTime
    mixed: StepTime
    """A step that also carries prompt tokens."""
    mixed_share: float
    mixed_tokens: float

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
    by_budget = step_budget(model) * lengths.output_tokens / (lengths.fresh_tokens + lengths.output_tokens)
    return larger(1, smaller(smaller(by_cache, max_batch), by_budget))


def steady_state(model: StepModel, lengths: MeanLengths, running: float, clump_share: float = 0) -> Steady:
    """The steps with `running` requests, where `clump_share` of the others arrive together with each one."""
    fresh, shard = lengths.fresh_tokens, model.shard
    arrivals = running / lengths.output_tokens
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
    )
