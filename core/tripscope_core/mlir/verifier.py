"""What MLIR cannot check of unregistered ops. Shapes are the shape analysis's concern."""

from tripscope_core.base import dtypes
from tripscope_core.mlir.forms import FORMS
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph

_ALL, _FIRST = slice(None), slice(1)
#: The operands that must have the result's dtype.
_LIKE_RESULT = {
    **dict.fromkeys([*p.ARITHMETIC, *p.UNARY, *p.ACTIVATIONS, *p.REDUCTIONS, p.LOGICAL_OR, p.IDENTITY], _ALL),
    **dict.fromkeys([p.CONCATENATE, p.MATRIX_MULTIPLY, p.CONVOLUTION, p.DECONVOLUTION, p.LAYER_NORM], _ALL),
    **dict.fromkeys([*p.SLICES, *p.GATHERS, *p.RESIZES, p.RESHAPE, p.PERMUTE, p.BROADCAST, p.SOFTMAX], _FIRST),
    p.WHERE: slice(1, None),
    p.LINSPACE: slice(1, None),
}


def verify(graph: Graph) -> None:
    for op in graph.ops:
        form, result = FORMS[op.prim], op.dtype
        if len(op.operands) not in form.arity:
            raise op.error(f"Invalid MLIR: {form.name} has {len(op.operands)} operand(s).")
        if op.prim in p.COMPARISONS:
            valid = result is dtypes.bool_ and op.operands[0].dtype is op.operands[1].dtype
        else:
            valid = op.prim not in _LIKE_RESULT or {x.dtype for x in op.operands[_LIKE_RESULT[op.prim]]} == {result}
        if not valid:
            raise op.error(f"Invalid MLIR: {form.name} makes {result} of {[x.dtype for x in op.operands]}.")
