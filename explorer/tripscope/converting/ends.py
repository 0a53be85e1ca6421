"""The dtypes of a model's own inputs and outputs."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx_ir as ir

from tripscope.converting.formats import FORMATS
from tripscope.converting.graphs import ends_of, is_float32
from tripscope.converting.request import Request
from tripscope_core.base.dtypes import Array


def new_end_dtypes(graph: ir.Graph, old: Mapping[str, ir.DataType | None], request: Request) -> dict[str, ir.DataType]:
    """Of those of the graph's float32 inputs and outputs that will not be float32."""
    names = [str(value.name) for value in ends_of(graph) if is_float32(value)]
    wanted = {name: request.to.onnx if request.converts_ends else old[name] for name in names}
    return {name: dtype for name, dtype in wanted.items() if dtype and dtype != ir.DataType.FLOAT}


def as_taken_by(graph: ir.Graph, inputs: Sequence[Array]) -> list[Array]:
    """Each float input in the dtype that the graph declares for it."""
    floats = {ir.DataType.FLOAT, *(each.onnx for each in FORMATS.values())}
    with np.errstate(over="ignore"):
        return [
            array.astype(value.dtype.numpy(), copy=False) if value.dtype and value.dtype in floats else array
            for value, array in zip(graph.inputs, inputs, strict=True)
        ]
