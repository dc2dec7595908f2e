"""What a checkpoint's precision means for the bytes read and the units that multiply."""

from dataclasses import dataclass
from typing import Literal

from models.catalogue.architecture import Architecture, WeightBytes
from models.catalogue.hardware import Gpu
from models.serving.deployment import Dtype

Arithmetic = Literal["bf16", "fp8", "fp4", "dequantised"]

# Four-bit formats add a scale to every 16, 32 or 128 weights.
BYTES = {"bf16": 2, "fp16": 2, "fp8": 1, "fp4": 0.5625, "nvfp4": 0.5625, "mxfp4": 0.53125, "int4": 0.52}


@dataclass(frozen=True)
class Precision:
    bytes_per_weight: float
    arithmetic: Arithmetic
    peak_flops: float


def precision_on(gpu: Gpu, dtype: Dtype) -> Precision:
    """How a GPU runs this dtype. Weights that it has no units for are widened to 16 bits as they are read."""
    if dtype in ("fp4", "nvfp4") and gpu.fp4_tflops:
        return Precision(BYTES[dtype], "fp4", gpu.fp4_tflops * 1e12)
    # mxfp4 weights meet 8-bit activations.
    if gpu.fp8_tflops and (dtype == "fp8" or (dtype == "mxfp4" and gpu.fp4_tflops)):
        return Precision(BYTES[dtype], "fp8", gpu.fp8_tflops * 1e12)
    return Precision(BYTES[dtype], "bf16" if BYTES[dtype] == 2 else "dequantised", gpu.bf16_tflops * 1e12)


def dense_dtype(model: Architecture, dtype: Dtype) -> Dtype:
    """The dtype outside the experts. Weight-only 4-bit checkpoints quantise the experts alone."""
    return "bf16" if model.experts and dtype in ("mxfp4", "int4") else dtype


def weight_bytes(model: Architecture, dtype: Dtype) -> WeightBytes:
    """The bytes that a weight takes in each part of the model, erring toward more where that is unknown."""
    usual, released = BYTES[dtype], model.released_bytes
    if released and dtype == model.released_dtype:
        return released
    if released and usual < 1 and BYTES.get(model.released_dtype, 2) < 1:
        # Another 4-bit format is taken to leave the same parts unquantised.
        return WeightBytes(**{part: max(size, usual) for part, size in released})
    if model.experts and usual < 1:
        # Most 4-bit checkpoints of a mixture of experts keep attention in 16 bits.
        return WeightBytes(attention=BYTES["bf16"], mlp=BYTES[dense_dtype(model, dtype)], experts=usual)
    return WeightBytes(attention=usual, mlp=usual, experts=usual)
