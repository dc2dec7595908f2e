"""What a replica's GPUs draw. Assumed: the calibration data holds no power readings."""

from models.serving.engine.replica import Replica
from models.serving.engine.step import StepTime

# Shares of the power limit. ML.ENERGY's leaderboard has serving H100s at 0.62 to 0.90, with a median of 0.75.
_COMPUTING, _READING, _WAITING, _IDLE = 0.95, 0.70, 0.45, 0.15


def gpu_power_w(replica: Replica, step: StepTime, busy_share: float = 1.0) -> float:
    """The draw of a replica's GPUs, without the host, when they run such steps for `busy_share` of the
    time."""
    waiting_s = step.communication_s + step.overhead_s
    busy = (step.compute_s * _COMPUTING + step.memory_s * _READING + waiting_s * _WAITING) / step.total_s
    return replica.gpus * replica.gpu.tdp_w * (busy * busy_share + _IDLE * (1 - busy_share))
