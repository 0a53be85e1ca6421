"""Runs the interpreter's large float ops on the GPU.

The kernels are the ordinary ones, since NumPy hands its functions over to CuPy when they get CuPy's arrays. A value
stays on the GPU until an op that cannot run there needs it. Sizes never go there, so no shape waits for the GPU.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tripscope_core.base import config, dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.base.logs import logger
from tripscope_core.cuda import gpu
from tripscope_core.reference.kernels import KERNELS
from tripscope_core.reference.layers.shaping import SHUFFLE, SQUEEZE, UNSQUEEZE
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op

#: Elements. CuPy compiles each kernel at its first use, which less work than this would not repay.
LARGE = 1 << 16
_FLOATS = (dtypes.float32, dtypes.float16)
#: These make views, so they run wherever their first operand is.
_VIEWS = frozenset(
    {p.RESHAPE, p.COLLAPSE_RANK, p.PERMUTE, p.BROADCAST, p.IDENTITY, p.SLICE, p.STATIC_SLICE}
    | {SHUFFLE, SQUEEZE, UNSQUEEZE}
)
COMPUTING = frozenset(
    {p.ADD, p.SUB, p.MUL, p.DIV, p.POW, p.MAX, p.MIN, p.ABS, p.NEG, p.EXP, p.LOG, p.SQRT, p.RECIP, p.SIN, p.COS}
    | {p.RELU, p.SIGMOID, p.TANH, p.GELU_ERF, p.WHERE, p.CAST, p.CONCATENATE}
    | {p.SOFTMAX, p.MATRIX_MULTIPLY, p.LAYER_NORM, p.INSTANCE_NORM, p.CONVOLUTION, p.MAX_POOLING}
)


def is_wanted() -> bool:
    return config.interpret_on_gpu and not gpu.missing()


@functools.cache
def _works() -> bool:
    """Unlike an engine, CuPy's own kernels need CUDA's compiler and cuBLAS."""
    try:
        ones = gpu.cupy().asarray(np.ones((2, 2), np.float32))
        (ones @ ones + ones).get()
    except Exception as error:  # its class depends on which library is missing
        logger.warning(f"The interpreter runs on NumPy, because CuPy cannot compute here: {error!s:.300}")
        return False
    return True


def fetched(array: Any) -> Array:
    return array if isinstance(array, np.ndarray) else np.asarray(array.get())


def _placed(op: Op, shape: tuple[int, ...], operands: Sequence[Any]) -> Sequence[Any] | None:
    """The operands as the kernel needs them on the GPU, if the op should run there."""
    if op.prim in _VIEWS:
        return None if isinstance(operands[0], np.ndarray) else operands
    data = op.operands[1:] if op.prim is p.WHERE else op.operands
    if op.prim not in COMPUTING or not all(value.dtype in _FLOATS for value in (op.result, *data)):
        return None
    is_large = max(math.prod(shape), *(array.size for array in operands)) >= LARGE
    if not (is_large or any(not isinstance(array, np.ndarray) for array in operands)) or not _works():
        return None
    return list(map(gpu.cupy().asarray, operands))


def attempt(op: Op, shape: tuple[Any, ...], operands: Sequence[Any]) -> Any:
    """The op's one result, or None if it is left to NumPy. So it is if the GPU has no room for it."""
    if op.prim is p.SHAPE:
        return KERNELS[op.prim](op, shape, *operands)
    if 0 in shape or not all(array.size for array in operands):
        return None
    try:
        placed = _placed(op, shape, operands)
        return KERNELS[op.prim](op, shape, *placed).astype(op.dtype.numpy, copy=False) if placed else None
    except MemoryError:
        return None
