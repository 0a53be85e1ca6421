"""Writes part of a network as a Python script that needs only TensorRT and NumPy, and holds no weights."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.cuda.bindings import DTYPES, is_rtx, logged_errors, product_name
from tripscope_core.cuda.choice import RTX, STANDARD
from tripscope_core.cuda.targets import DEFAULT
from tripscope_core.network.definition import Network, Options, capability_name
from tripscope_core.network.ordering import inputs_of, kind_of, outputs_of

#: The script's last words, if TensorRT refuses the network and does not crash.
FAILED = "The build failed."
_MOST_SHOWN = 16

#: By layer type, the call that adds it. `{0}` is an input, `{inputs}` all, and `{name}` a setting.
_CALLS = {
    "ACTIVATION": "add_activation({0}, {type})",
    "ASSERTION": "add_assertion({0}, {message})",
    "CAST": "add_cast({0}, {to_type})",
    "CONCATENATION": "add_concatenation({inputs})",
    "CONSTANT": "add_constant({shape}, {weights})",
    "CONVOLUTION": "add_convolution_nd({0}, {num_output_maps}, {kernel_size_nd}, {kernel}, {bias})",
    "CUMULATIVE": "add_cumulative({0}, {1}, {op}, {exclusive}, {reverse})",
    "DECONVOLUTION": "add_deconvolution_nd({0}, {num_output_maps}, {kernel_size_nd}, {kernel}, {bias})",
    "DEQUANTIZE": "add_dequantize({0}, {1}, {to_type})",
    "EINSUM": "add_einsum({inputs}, {equation})",
    "ELEMENTWISE": "add_elementwise({0}, {1}, {op})",
    "FILL": "add_fill({shape}, {operation}, {to_type})",
    "GATHER": "add_gather_v2({0}, {1}, {mode})",
    "GRID_SAMPLE": "add_grid_sample({0}, {1})",
    "IDENTITY": "add_identity({0})",
    "LRN": "add_lrn({0}, {window_size}, {alpha}, {beta}, {k})",
    "MATRIX_MULTIPLY": "add_matrix_multiply({0}, {op0}, {1}, {op1})",
    "NMS": "add_nms({0}, {1}, {2}, {indices_type})",
    "NON_ZERO": "add_non_zero({0}, {indices_type})",
    "NORMALIZATION": "add_normalization_v2({0}, {1}, {2}, {axes})",
    "ONE_HOT": "add_one_hot({0}, {1}, {2}, {axis})",
    "PADDING": "add_padding_nd({0}, {pre_padding_nd}, {post_padding_nd})",
    "PARAMETRIC_RELU": "add_parametric_relu({0}, {1})",
    "POOLING": "add_pooling_nd({0}, {type}, {window_size_nd})",
    "QUANTIZE": "add_quantize({0}, {1}, {to_type})",
    "REDUCE": "add_reduce({0}, {op}, {axes}, {keep_dims})",
    "RESIZE": "add_resize({0})",
    "REVERSE_SEQUENCE": "add_reverse_sequence({0}, {1})",
    "ROTARY_EMBEDDING": "add_rotary_embedding({0}, {1}, {2}, {interleaved}, {rotary_embedding_dim})",
    "SCALE": "add_scale_nd({0}, {mode}, {shift}, {scale}, {power}, {channel_axis})",
    "SCATTER": "add_scatter({0}, {1}, {2}, {mode})",
    "SELECT": "add_select({0}, {1}, {2})",
    "SHAPE": "add_shape({0})",
    "SHUFFLE": "add_shuffle({0})",
    "SLICE": "add_slice({0}, {start}, {shape}, {stride})",
    "SOFTMAX": "add_softmax({0})",
    "SQUEEZE": "add_squeeze({0}, {1})",
    "TOPK": "add_topk({0}, {op}, {k}, {axes}, {indices_type})",
    "UNARY": "add_unary({0}, {op})",
    "UNSQUEEZE": "add_unsqueeze({0}, {1})",
}
#: The settings that an input replaces, by its position.
_REPLACED = {
    "FILL": {"shape": 0, "alpha": 1, "beta": 2},
    "SLICE": {"start": 1, "shape": 2, "stride": 3, "axes": 5},
    "SHUFFLE": {"reshape_dims": 1},
    "RESIZE": {"shape": 1, "scales": 1},
    "TOPK": {"k": 1},
}
_WEIGHTS = ("weights", "kernel", "bias", "shift", "scale", "power")

_HEAD = """\
import numpy as np
import {module} as trt

logger = trt.Logger(trt.Logger.WARNING)
builder = trt.Builder(logger)
network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
profile = builder.create_optimization_profile()
rng, kept = np.random.default_rng(0), []  # TensorRT does not copy weights


def weights(dtype, count, array):
    kept.append(np.ascontiguousarray(array))
    return trt.Weights(dtype, kept[-1].ctypes.data, count)

"""


class Feed(NamedTuple):
    """An input of the script. `bounds` are the min, opt and max of its shape, or of its values if it `is_size`."""

    bounds: Sequence[Sequence[int]]
    is_size: bool = False


def _literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, (bool, int, float, str)):
        return repr(value)
    if hasattr(value, "name"):
        return f"trt.{type(value).__name__}.{value.name}"
    return f"[{', '.join(map(_literal, value))}]"


def _weights(of: Any, count: int, data: Array | None, is_literal: bool) -> str:
    """Short integers, which may be sizes, and short literals are themselves. Anything else is a stand-in."""
    own = DTYPES[of.name]
    exact = own in (*dtypes.INDICES, dtypes.bool_)
    if not count:
        return f"trt.Weights({_literal(of)})"
    if dtypes.storage(own.numpy) != own.numpy or own in (dtypes.int8, dtypes.uint8):
        array = f"np.full({math.ceil(count * own.itemsize)}, 0x3C, np.uint8)"  # small and positive
    elif data is not None and count <= _MOST_SHOWN and (exact or is_literal):
        array = f"np.array({_literal(data.ravel().tolist())}, np.{own.numpy})"
    elif exact:
        array = f"np.full({count}, {int(data is None or data.all())}, np.{own.numpy})"
    else:
        array = f"rng.uniform(0.5, 1, {count}).astype(np.{own.numpy})"
    return f"weights({_literal(of)}, {count}, {array})"


class ScriptLayer:
    """One layer of a network, read once. Its tensors go by their names in TensorRT."""

    def __init__(self, network: Network, index: int, layer: Any) -> None:
        self.name, self.op, self.kind = layer.name, network.sources[index].op, kind_of(layer)
        self._call, self.inputs, self.outputs = _CALLS.get(self.kind, ""), inputs_of(layer), outputs_of(layer)
        #: The layers of loops, branches and TensorRT's own attention are not.
        self.is_writable = bool(self._call)
        self._settings: dict[str, str] = {}
        with logged_errors():  # for some settings that the layer does not use
            for name, member in vars(type(layer)).items() if self.is_writable else ():
                if isinstance(member, property) and member.fset and (text := self._read(network, index, layer, name)):
                    self._settings[name] = text

    def _read(self, network: Network, index: int, layer: Any, name: str) -> str | None:
        if name == "padding_nd":  # it repeats `pre_padding`, and would overwrite `post_padding`
            return None
        if _REPLACED.get(self.kind, {}).get(name) in self.inputs:
            placeholder = 1 if name == "k" else [1] * len(self.outputs[0].shape)
            return _literal(placeholder) if f"{{{name}}}" in self._call else None
        try:
            value = getattr(layer, name)
        except RuntimeError:  # as for a `block_shape` that was never set
            return None
        if name in _WEIGHTS:
            data = value if isinstance(value, np.ndarray) else network.arrays.get(index)
            is_literal = self.kind == "CONSTANT" and self.op.attrs.get("weight", True) is None
            count = math.prod(layer.shape) if name == "weights" else value.size
            return _weights(self.outputs[0].dtype, count, data, is_literal)
        if name.endswith("transpose"):  # eight entries, unless it was set
            order = list(value)[: len((self.inputs[0] if name == "first_transpose" else self.outputs[0]).shape)]
            return None if order == sorted(order) else _literal(order)
        try:
            is_unset = value is None or (name in ("scales", "block_shape", "axes") and len(value) == 0)
        except (TypeError, ValueError):  # a mask of axes has no length, and unset Dims have a negative one
            is_unset = not isinstance(value, int)
        is_unused = (name == "axis" and value == -1 and "QUANTIZE" in self.kind) or (
            name == "shape" and self.kind == "RESIZE" and layer.scales
        )
        return None if is_unset or is_unused else _literal(value)

    def lines(self, variables: Mapping[str, str]) -> list[str]:
        inputs = {position: variables[tensor.name] for position, tensor in self.inputs.items()}
        given = [inputs.get(position, "None") for position in range(3)]
        call = self._call.format(*given, inputs=f"[{', '.join(inputs.values())}]", **self._settings)
        lines = [f"layer = network.{call}"]
        for position, variable in inputs.items():
            if f"{{{position}}}" not in self._call and "{inputs}" not in self._call:
                lines.append(f"layer.set_input({position}, {variable})")
        lines += [f"layer.{name} = {text}" for name, text in self._settings.items() if f"{{{name}}}" not in self._call]
        return lines + [f"{variables[each.name]} = layer.get_output({at})" for at, each in enumerate(self.outputs)]


def script_layers(network: Network) -> list[ScriptLayer]:
    return [ScriptLayer(network, index, layer) for index, layer in enumerate(network.layers())]


def input_feeds(network: Network) -> dict[str, Feed]:
    """The network's own inputs, with the bounds that its build has."""
    profile, feeds = network.profile(), {}
    for tensor in map(network.definition.get_input, range(network.definition.num_inputs)):
        if tensor.is_shape_tensor:
            feeds[tensor.name] = Feed(profile.get_shape_input(tensor.name), is_size=True)
        else:
            feeds[tensor.name] = Feed(profile.get_shape(tensor.name) if -1 in list(tensor.shape) else ())
    return feeds


def _feed_lines(tensor: Any, variable: str, feed: Feed) -> list[str]:
    lines = [f'{variable} = network.add_input("{variable}", {_literal(tensor.dtype)}, {_literal(tensor.shape)})']
    for axis in range(len(tensor.shape)) if tensor.is_network_input else ():
        if name := tensor.get_dimension_name(axis):
            lines.append(f"{variable}.set_dimension_name({axis}, {name!r})")
    if feed.is_size or -1 in list(tensor.shape):
        method = "set_shape_input" if feed.is_size else "set_shape"
        lines.append(f'profile.{method}("{variable}", {", ".join(map(_literal, feed.bounds))})')
    return lines


def write_script(layers: Sequence[ScriptLayer], feeds: Mapping[str, Feed], options: Options) -> str:
    """Whatever the layers read and do not make must be in `feeds`. What they make and do not read is an output."""
    read = {tensor.name: tensor for layer in layers for tensor in layer.inputs.values()}
    made = {tensor.name: tensor for layer in layers for tensor in layer.outputs}
    fed = [name for name in read if name not in made]
    variables = {name: f"x{index}" for index, name in enumerate(fed)}
    variables |= {name: f"t{index}" for index, name in enumerate(made)}
    target = options.target or DEFAULT
    product = product_name() if target.is_local or is_rtx() else "TensorRT-RTX"
    module = STANDARD if target.is_local and not is_rtx() else RTX
    lines = [f"# For {product}. The weights are stand-ins.", _HEAD.format(module=module)]
    for name in fed:
        lines += _feed_lines(read[name], variables[name], feeds[name])
    for layer in layers:
        lines += layer.lines(variables)
    outputs = [name for name, tensor in made.items() if name not in read or tensor.is_network_output]
    lines += [f"network.mark_output({variables[name]})" for name in outputs]
    lines += [
        "",
        "config = builder.create_builder_config()",
        "config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED",
        "config.max_aux_streams = 0",
        f"config.builder_optimization_level = {options.optimization_level}",
    ]
    if not options.allow_tf32:
        lines.append("config.clear_flag(trt.BuilderFlag.TF32)")
    if capability := capability_name(target):
        lines += [
            "config.num_compute_capabilities = 1",
            f"config.set_compute_capability(trt.ComputeCapability.{capability}, 0)",
        ]
    lines += [
        "config.add_optimization_profile(profile)",
        "if builder.build_serialized_network(network, config) is None:",
        f'    raise SystemExit("{FAILED}")',
        'print("The build succeeded.")',
    ]
    return "\n".join(lines) + "\n"
