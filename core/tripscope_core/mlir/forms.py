"""How each primitive is written in the `tensorrt` dialect. The same table reads it back."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Attributes, Op

_MOST_PRINTED = 16


def is_printed(data: Array, weight: str | None) -> bool:
    """Whether a constant's values appear in text. Only short literals do."""
    return weight is None and data.size <= _MOST_PRINTED and dtypes.storage(data.dtype) == data.dtype


class Case(NamedTuple):
    """A case of one of the dialect's enums, written `#tensorrt.enum<case>`."""

    enum: str
    case: str


class Form(NamedTuple):
    name: str
    arity: range
    fixed: Mapping[str, Case] = {}  # tells apart the primitives that share a name
    attributes: Mapping[str, str] = {}  # the primitive's name for one -> the dialect's
    derived: Callable[[Op], Attributes] = lambda op: {}  # follows from the rest, so is not read back


def _form(
    name: str,
    /,
    operands: int,
    optional: int = 0,
    fixed: Mapping[str, Case] = {},
    derived: Callable[[Op], Attributes] = lambda op: {},
    **attributes: str,
) -> Form:
    return Form(f"tensorrt.{name}", range(operands, operands + optional + 1), fixed, attributes, derived)


def _case(attribute: str, case: str) -> dict[str, Case]:
    return {attribute: Case(attribute, f"k{case}")}


# TensorRT's own name for each member of a family. The network uses them too.
ELEMENT_WISE = {
    p.ADD: "SUM",
    p.SUB: "SUB",
    p.MUL: "PROD",
    p.DIV: "DIV",
    p.FLOOR_DIV: "FLOOR_DIV",
    p.POW: "POW",
    p.MAX: "MAX",
    p.MIN: "MIN",
    p.LESS: "LESS",
    p.GREATER: "GREATER",
    p.EQUAL: "EQUAL",
    p.LOGICAL_OR: "OR",
}
UNARY = {prim: prim.name.upper() for prim in p.UNARY}
ACTIVATION = {prim: prim.name.upper() for prim in p.ACTIVATIONS}
REDUCE = {prim: prim.name.upper() for prim in p.REDUCTIONS}
TOP_K = {p.TOP_K_MAX: "MAX", p.TOP_K_MIN: "MIN"}
POOLING = {p.MAX_POOLING: "MAX", p.AVG_POOLING: "AVERAGE"}


def coordinate_transformation(op: Op) -> str:
    if op.prim is p.RESIZE_NEAREST:
        return "ASYMMETRIC"
    return "ALIGN_CORNERS" if op.attrs["align_corners"] else "HALF_PIXEL"


def _resize(op: Op) -> Attributes:
    return _case("coordinate_transformation", coordinate_transformation(op))


def _matrix_operations(op: Op) -> Attributes:
    cases = ["kVECTOR" if operand.rank == 1 else "kNONE" for operand in op.operands]
    return {f"op{index}": Case("matrix_operation", case) for index, case in enumerate(cases)}


def _broadcast_dims(op: Op) -> Attributes:
    return {"broadcast_dims": tuple(range(op.rank - op.operands[0].rank, op.rank))}


_WINDOW = {"stride": "stride", "pre_padding": "pre_padding", "post_padding": "post_padding"}
_CONVOLUTION = _WINDOW | {"groups": "num_groups", "dilation": "dilation"}
_POOLING = _WINDOW | {"kernel_dims": "window_size", "avg_excludes_padding": "average_count_excludes_padding"}
_NORMALIZATION = _form("normalization", 3, axes="axis", eps="eps")

#: `get_dimension_size` has no form of its own: `from_trace` makes two ops of it.
FORMS: dict[p.Prim, Form] = {
    p.CONSTANT: _form("constant", 0),
    **{prim: _form("element_wise", 2, 0, _case("elementwise_operation", case)) for prim, case in ELEMENT_WISE.items()},
    **{prim: _form("unary", 1, 0, _case("unary_operation", case)) for prim, case in UNARY.items()},
    **{prim: _form("activation", 1, 0, _case("activation_type", case)) for prim, case in ACTIVATION.items()},
    **{
        prim: _form("reduce", 1, 0, _case("reduce_operation", case), dim="reduce_axes", keepdim="keep_dimensions")
        for prim, case in REDUCE.items()
    },
    **{prim: _form("top_k", 1, 0, _case("topk_operation", case), k="k", dim="axis") for prim, case in TOP_K.items()},
    p.WHERE: _form("select", 3),
    p.CAST: _form("cast", 1),
    p.IDENTITY: _form("identity", 1),
    p.QUANTIZE: _form("quantize", 2, dim="axis"),
    p.DEQUANTIZE: _form("dequantize", 2, dim="axis"),
    p.SOFTMAX: _form("softmax", 1, dim="axis"),
    p.CUMULATIVE: _form("cumulative", 1, 0, _case("cumulative_operation", "SUM"), dim="axis"),
    p.MATRIX_MULTIPLY: _form("matrix_multiply", 2, derived=_matrix_operations, cumsum="tripscope.cumsum"),
    p.LAYER_NORM: _NORMALIZATION,
    p.INSTANCE_NORM: _NORMALIZATION,
    p.SHAPE: _form("shape", 1),
    p.RESHAPE: _form("reshape", 2),
    p.COLLAPSE_RANK: _form("collapse_rank", 1),
    p.PERMUTE: _form("transpose", 1, permutation="permutation"),
    p.BROADCAST: _form("broadcast", 2, derived=_broadcast_dims),
    p.CONCATENATE: _form("concatenation", 1, 2**31, dim="axis"),
    p.LINSPACE: _form("linspace", 3),
    p.SLICE: _form("slice", 4, 0, _case("mode", "DEFAULT")),
    p.SLICE_FILL: _form("slice", 5, 0, _case("mode", "FILL")),
    p.SLICE_REFLECT: _form("slice", 4, 0, _case("mode", "REFLECT")),
    p.STATIC_SLICE: _form("slice", 1, start="static_start", size="static_size", stride="static_stride"),
    p.GATHER: _form("gather", 2, derived=lambda op: {"num_broadcast_dims": 0}, dim="axis"),
    p.GATHER_ELEMENTS: _form("gather_elements", 2, dim="axis"),
    p.GATHER_ND: _form("gather_nd", 2, batch_dims="batch_dims"),
    p.CONVOLUTION: _form("convolution", 2, 1)._replace(attributes=_CONVOLUTION),
    p.DECONVOLUTION: _form("deconvolution", 2, 1)._replace(attributes=_CONVOLUTION),
    **{
        prim: _form("pooling", 1, 0, _case("pooling_type", case))._replace(attributes=_POOLING)
        for prim, case in POOLING.items()
    },
    p.RESIZE_NEAREST: _form("resize_nearest", 1, 1, derived=_resize, scales="scales"),
    p.RESIZE_LINEAR: _form("resize_linear", 1, 1, derived=_resize, scales="scales", align_corners="align_corners"),
    p.RESIZE_CUBIC: _form("resize_cubic", 1, 1, derived=_resize, scales="scales", align_corners="align_corners"),
    p.PLUGIN: _form(
        "opaque_plugin",
        0,
        2**31,
        parameter_texts="creator_params",
        name="name",
        version="version",
        namespace="namespace",
    ),
}


def recognize(name: str, attributes: Attributes) -> tuple[p.Prim, Attributes] | None:
    """The primitive that a dialect op is, with its attributes. One that is absent reads as None."""
    for prim, form in FORMS.items():
        if form.name == name and form.fixed.items() <= attributes.items():
            return prim, {ours: attributes.get(theirs) for ours, theirs in form.attributes.items()}
    return None


def dialect_attributes(op: Op) -> Attributes:
    form = FORMS[op.prim]
    own = {theirs: op.attrs[ours] for ours, theirs in form.attributes.items() if op.attrs.get(ours) is not None}
    return {**form.fixed, **own, **form.derived(op)}
