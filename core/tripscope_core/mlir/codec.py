"""Between Python values and MLIR's types, attributes and locations, within one context."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array, dtype
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Frame, Origin
from tripscope_core.mlir.bindings import ir, new_context
from tripscope_core.mlir.forms import Case, is_printed
from tripscope_core.trace.graph import Attributes, Dims

_ELEMENTS = {each: each.short for each in dtypes.ALL} | {dtypes.bool_: "i1", dtypes.float8: "f8E4M3FN"}
_DTYPES = {text: each for each, text in _ELEMENTS.items()}


class Codec:
    """Serves all the modules of one lowering. Use it inside `with codec.context`."""

    def __init__(self, stored: Mapping[str, Any] = {}) -> None:
        """`stored` holds the bytes of each resource that parsed text refers to."""
        self.context = new_context()
        self._stored = stored
        self._types: dict[tuple[dtype, Dims], Any] = {}
        self._read_types: dict[Any, tuple[dtype, Dims]] = {}
        self._attributes: dict[str, Any] = {}
        self._stacks: dict[tuple[Frame, ...], Any] = {}
        self._resources: dict[int, Any] = {}  # by the id of an array that `_constants` keeps alive
        self._names: Counter[str] = Counter()
        self._constants: dict[Any, Attributes] = {}

    def type(self, of: dtype, dims: Dims) -> Any:
        found = self._types.get((of, dims))
        if found is None:
            sizes = "".join(f"{'?' if size is None else int(size)}x" for size in dims)
            found = self._types[of, dims] = ir.Type.parse(f"tensor<{sizes}{_ELEMENTS[of]}>")
        return found

    def read_type(self, type_: Any) -> tuple[dtype, Dims]:
        found = self._read_types.get(type_)
        if found is None:
            dims = tuple(size if size >= 0 else None for size in type_.shape)
            found = self._read_types[type_] = _DTYPES[str(type_.element_type)], dims
        return found

    def attribute(self, value: Any) -> Any:
        key = repr(value)  # tells 1 from 1.0 and True
        found = self._attributes.get(key)
        if found is None:
            found = self._attributes[key] = self._new_attribute(value)
        return found

    def _new_attribute(self, value: Any) -> Any:
        if isinstance(value, Case):
            return ir.Attribute.parse(f"#tensorrt.{value.enum}<{value.case}>")
        if isinstance(value, bool):
            return ir.BoolAttr.get(value)
        if isinstance(value, int):
            return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
        if isinstance(value, float):
            return ir.FloatAttr.get(ir.F64Type.get(), value)
        if isinstance(value, str):
            return ir.StringAttr.get(_encodable(value))
        if isinstance(value, dict):
            return ir.DictAttr.get({key: self.attribute(each) for key, each in value.items()})
        integers = all(isinstance(each, int) for each in value)
        return (ir.DenseI64ArrayAttr if integers else ir.DenseF64ArrayAttr).get(list(value))

    def read_attribute(self, attribute: Any) -> Any:
        if isinstance(attribute, (ir.DenseI64ArrayAttr, ir.DenseF64ArrayAttr)):
            return tuple(attribute)
        if isinstance(attribute, ir.DictAttr):
            return {entry.name: self.read_attribute(entry.attr) for entry in attribute}
        if enum := re.fullmatch(r"#tensorrt\.(\w+)<(\w+)>", str(attribute)):
            return Case(enum[1], enum[2])
        return attribute.value

    def weights(self, data: Array, weight: str | None) -> Any:
        """A short literal is inline. Anything else is a resource that points at the array's own memory."""
        type_ = self.type(dtypes.BY_NUMPY[data.dtype], data.shape)
        if is_printed(data, weight):
            return ir.DenseElementsAttr.get(data, type=type_.element_type, shape=list(data.shape))
        found = self._resources.get(id(data))
        if found is None:
            name = re.sub(r"[^A-Za-z0-9_.]", "_", (weight or "literal").partition("$")[0])
            name = name if re.match(r"[A-Za-z_]", name) else f"_{name}"
            uses, self._names[name] = self._names[name], self._names[name] + 1  # MLIR's own numbering is quadratic
            found = self._resources[id(data)] = ir.DenseResourceElementsAttr.get_from_buffer(
                dtypes.bytes_of(data), f"{name}${uses}" if uses else name, type_, alignment=data.itemsize
            )
            self._constants[found] = {"data": data, "weight": _resource_name(found)}
        return found

    def read_weights(self, attribute: Any) -> Attributes:
        """The attributes of a constant op."""
        found = self._constants.get(attribute)
        if found is None:
            of, _ = self.read_type(attribute.type)
            shape, name = attribute.type.shape, None
            if not isinstance(attribute, ir.DenseElementsAttr):
                name = _resource_name(attribute)
                if name not in self._stored or len(self._stored[name]) != math.prod(shape) * of.numpy.itemsize:
                    raise TripyException(f"The data of the weight {name!r} is missing or has the wrong size.")
                data = np.frombuffer(self._stored[name], of.numpy)
            else:
                data = np.array(attribute, of.numpy)
            found = self._constants[attribute] = {"data": data.reshape(shape), "weight": name}
        return found

    def location(self, origins: tuple[Origin, ...]) -> Any:
        if len(origins) == 1:
            return self._stack(origins[0].call.stack.frames)
        stacks = dict.fromkeys([origin.call.stack.frames for origin in origins])
        return ir.Location.fused([self._stack(frames) for frames in stacks]) if stacks else self._stack(())

    def _stack(self, frames: tuple[Frame, ...]) -> Any:
        found = self._stacks.get(frames)
        if found is None:
            # MLIR counts columns from 1.
            spans = [
                ir.Location.file(_encodable(f.file), f.line, f.column + 1, f.end_line, f.end_column + 1) for f in frames
            ]
            innermost, *callers = spans or [ir.Location.unknown()]
            found = self._stacks[frames] = ir.Location.callsite(innermost, callers) if callers else innermost
        return found


def _encodable(text: str) -> str:
    """MLIR takes only UTF-8, and Python reads a file name in another encoding with surrogates."""
    return text.encode(errors="xmlcharrefreplace").decode()


def _resource_name(attribute: Any) -> str:
    return str(attribute).partition("<")[2].partition(">")[0]
