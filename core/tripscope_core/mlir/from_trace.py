"""The first MLIR module: one dialect op for each trace op, and two for a dimension's size."""

from tripscope_core.mlir.codec import Codec
from tripscope_core.mlir.module import Module
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, constant
from tripscope_core.trace.trace import Trace


def from_trace(trace: Trace) -> Module:
    values = {op.result: op.result for op in trace.graph.inputs}
    ops = []
    for op in trace.graph.ops:
        operands = [values[operand] for operand in op.operands]
        if op.prim is p.CONSTANT:
            if op.attrs.get("device") == "gpu":
                raise op.error(
                    "A tensor that a compiled function captures must be on the CPU, but this one is on the GPU, "
                    "as evaluated tensors are. Use tp.copy(tensor, tp.device('cpu'))."
                )
            name = trace.names[op.result]
            ops.append(constant(op.attrs["data"], op.origins, op.attrs["weight"] if name.startswith("%t") else name))
        elif op.prim is p.GET_DIMENSION_SIZE:
            window = {"start": (op.attrs["dim"],), "size": (1,), "stride": (1,)}
            ops.append(Op(p.STATIC_SLICE, operands, window, [(op.dtype, (1,))], op.origins))
            ops.append(Op(p.COLLAPSE_RANK, ops[-1].results, {}, [(op.dtype, ())], op.origins))
        else:
            ops.append(Op(op.prim, operands, op.attrs, op.types, op.origins))
        values.update(zip(op.results, ops[-1].results, strict=True))
    outputs = [values[value] for value in trace.graph.outputs]
    return Module.write(Graph(trace.graph.name, trace.graph.inputs, ops, outputs), Codec())
