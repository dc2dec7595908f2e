"""The most that a replica could possibly serve. A sweep that reads more has measured something else."""

from dataclasses import fields, replace

from models.serving.capacity.estimate import estimate_rate, most_in_batch
from models.serving.capacity.steady import decoding_state, steady_state
from models.serving.engine.replica import Replica
from models.serving.lengths import RequestLengths


def physical_ceiling(replica: Replica, sample: RequestLengths) -> float:
    """The rate at saturation with kernels at the data sheet's peaks, no overhead and no wrong draft."""
    if not estimate_rate(replica, sample):
        return 0
    model, workers = replica.step_model, replica.deployment.decode_workers
    peaks = {each.name: 1.0 for each in fields(model.tuning) if each.name.endswith("_efficiency")}
    shard = replace(model.shard, acceptance_length=1 + model.shard.draft_tokens)
    ideal = replace(model, shard=shard, tuning=replace(model.tuning, **peaks))
    # Requests that share a prefix share its room in the cache, so more of them run at once.
    most = most_in_batch(replica, sample)
    running = max(most, min(replica.max_batch, most / max(0.01, 1 - sample.cached_share)))
    state = (decoding_state if replica.pools else steady_state)(ideal, sample.lengths, running / workers)
    return running / (state.steps * (state.mean_step.compute_s + state.mean_step.memory_s))
