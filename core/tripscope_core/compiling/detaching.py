"""Parts a trace from the user's tensors and arrays, so that it stays as it was when it was made."""

from tripscope_core.base.dtypes import Array
from tripscope_core.building.shared import shared_copies
from tripscope_core.frontend.examples import read_only_copy
from tripscope_core.frontend.tracing import Traced
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Attributes, Op, Value
from tripscope_core.trace.trace import Trace

#: Fewer bytes of weights than this are not worth an open file.
_LEAST_SHARED = 16 << 20


def _copied_constants(ops: list[Op]) -> dict[Op, Array]:
    """Constants that share their memory, as tied weights do, share their copy too."""
    arrays = {op: op.attrs["data"] for op in ops if op.prim is p.CONSTANT}
    memory = {op: (array.ctypes.data, array.dtype, array.size) for op, array in arrays.items()}
    distinct = {memory[op]: array for op, array in arrays.items()}
    originals = list(distinct.values())
    is_large = sum(array.nbytes for array in originals) >= _LEAST_SHARED
    copies = dict(zip(distinct, shared_copies(originals) if is_large else map(read_only_copy, originals), strict=True))
    return {op: copies[memory[op]].reshape(array.shape) for op, array in arrays.items()}


def _detached_trace(trace: Trace) -> Trace:
    """Every op is copied. Those that were recorded before tracing began belong to tensors that the user still has."""
    graph = trace.graph
    constants = _copied_constants(graph.ops)
    values: dict[Value, Value] = {op.result: op.result for op in graph.inputs}
    ops = []
    for op in graph.ops:
        attrs: Attributes = op.attrs
        if op in constants:
            attrs = {"data": constants[op], "weight": attrs["weight"], "device": attrs["device"]}
        operands = [values[operand] for operand in op.operands]
        ops.append(Op(op.prim, operands, attrs, op.types, op.origins))
        for old, new in zip(op.results, ops[-1].results, strict=True):
            values[old], new.name = new, old.name
    outputs = [values[value] for value in graph.outputs]
    return Trace(graph._replace(ops=ops, outputs=outputs), {values[old]: name for old, name in trace.names.items()})


def detached(traced: Traced) -> Traced:
    """The same trace, with its own copies of the weights."""
    return traced._replace(trace=_detached_trace(traced.trace))
