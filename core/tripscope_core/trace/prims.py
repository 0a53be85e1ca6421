"""The primitive ops, each declared once.

Four tables are keyed by them: `trace.shape_rules.RULES`, `reference.kernels.KERNELS`, `mlir.forms.FORMS` and
`network.layers.LAYERS`. Those that only NVIDIA's ONNX parser makes are `NetworkPrim`s, in `reference.layers`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False, repr=False)
class Prim:
    key: str  # unique
    name: str  # as a trace prints it; the reduction and the binary op are both "max"
    shown: tuple[str, ...]  # the attributes that a trace prints

    def __repr__(self) -> str:
        return self.key

    def __reduce__(self) -> str:
        return self.key.upper()


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPrim(Prim):
    """A primitive that is only ever read from a network. It has a shape rule and a kernel, but no MLIR form."""

    contents: Callable[..., Any] | None  # like its shape rule, for the elements of a result that may hold sizes


ALL: list[Prim] = []


def _prim(key: str, *shown: str, name: str | None = None) -> Prim:
    ALL.append(Prim(key, name or key, shown))
    return ALL[-1]


#: An argument of the function. It is in `Graph.inputs`, never in `Graph.ops`.
INPUT = Prim("input", "input", ())
CONSTANT = _prim("constant", "shape", "dtype", "device")

ADD, SUB, MUL, DIV, FLOOR_DIV, POW, MAX, MIN = map(
    _prim, ["add", "sub", "mul", "div", "floor_div", "pow", "max", "min"]
)
LESS, GREATER, EQUAL, LOGICAL_OR = map(_prim, ["less", "greater", "equal", "logical_or"])
ABS, NEG, NOT, EXP, LOG, SQRT, RECIP, SIN, COS = map(
    _prim, ["abs", "neg", "not", "exp", "log", "sqrt", "recip", "sin", "cos"]
)
RELU, SIGMOID, TANH, GELU_ERF = map(_prim, ["relu", "sigmoid", "tanh", "gelu_erf"])
WHERE = _prim("where")
CAST = _prim("cast", "dtype")
QUANTIZE = _prim("quantize", "dtype", "dim")
DEQUANTIZE = _prim("dequantize", "dtype", "dim")

SUM = _prim("sum", "dim", "keepdim")
PROD = _prim("prod", "dim", "keepdim")
AVG = _prim("avg", "dim", "keepdim")
REDUCE_MAX = _prim("reduce_max", "dim", "keepdim", name="max")
REDUCE_MIN = _prim("reduce_min", "dim", "keepdim", name="min")
TOP_K_MAX = _prim("top_k_max", "dim", "k")
TOP_K_MIN = _prim("top_k_min", "dim", "k")
SOFTMAX = _prim("softmax", "dim")
MATRIX_MULTIPLY = _prim("matrix_multiply")
LAYER_NORM = _prim("layer_norm", "normalized_shape", "eps")
INSTANCE_NORM = _prim("instance_norm", "num_channels", "eps")

SHAPE = _prim("shape")
GET_DIMENSION_SIZE = _prim("get_dimension_size", "dim")
RESHAPE = _prim("reshape")
PERMUTE = _prim("permute", "permutation")
BROADCAST = _prim("broadcast")
CONCATENATE = _prim("concatenate", "dim")
LINSPACE = _prim("linspace", "dtype")
SLICE, SLICE_FILL, SLICE_REFLECT = map(_prim, ["slice", "slice_fill", "slice_reflect"])
GATHER = _prim("gather", "dim")
GATHER_ELEMENTS = _prim("gather_elements", "dim")
GATHER_ND = _prim("gather_nd", "batch_dims")

_CONVOLUTION = ("stride", "pre_padding", "post_padding", "groups", "dilation")
_POOLING = ("kernel_dims", "stride", "pre_padding", "post_padding", "avg_excludes_padding")
CONVOLUTION = _prim("convolution", *_CONVOLUTION)
DECONVOLUTION = _prim("deconvolution", *_CONVOLUTION)
MAX_POOLING = _prim("max_pooling", *_POOLING)
AVG_POOLING = _prim("avg_pooling", *_POOLING)
RESIZE_NEAREST = _prim("resize_nearest", "scales")
RESIZE_LINEAR = _prim("resize_linear", "scales", "align_corners")
RESIZE_CUBIC = _prim("resize_cubic", "scales", "align_corners")
PLUGIN = _prim("plugin", "name", "version", "namespace", "output_info", "creator_params")

# These appear only from MLIR on.
STATIC_SLICE = _prim("static_slice")
COLLAPSE_RANK = _prim("collapse_rank")  # one element, to rank 0
CUMULATIVE = _prim("cumulative")
IDENTITY = _prim("identity")

ARITHMETIC = frozenset({ADD, SUB, MUL, DIV, FLOOR_DIV, POW, MAX, MIN})
COMPARISONS = frozenset({LESS, GREATER, EQUAL})
BINARY = ARITHMETIC | COMPARISONS | {LOGICAL_OR}
UNARY = frozenset({ABS, NEG, NOT, EXP, LOG, SQRT, RECIP, SIN, COS})
ACTIVATIONS = frozenset({RELU, SIGMOID, TANH, GELU_ERF})
REDUCTIONS = frozenset({SUM, PROD, AVG, REDUCE_MAX, REDUCE_MIN})
SLICES = frozenset({SLICE, SLICE_FILL, SLICE_REFLECT})
GATHERS = frozenset({GATHER, GATHER_ELEMENTS, GATHER_ND})
RESIZES = frozenset({RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC})
