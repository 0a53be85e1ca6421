"""An MLIR module of one function, written from a graph and read back into one."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from tripscope_core.base.dtypes import Array, bytes_of, dtype
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Origin
from tripscope_core.mlir.bindings import ir
from tripscope_core.mlir.codec import Codec
from tripscope_core.mlir.forms import FORMS, dialect_attributes, recognize
from tripscope_core.mlir.verifier import verify
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Attributes, Graph, Op, Value
from tripscope_core.trace.inputs import DimensionInputInfo, InputInfo, NamedDimension

#: What a location cannot hold about an argument or an op: its origins, and a pass's note.
Provenance = tuple[tuple[Origin, ...], str | None]


def _argument_attributes(op: Op) -> Attributes:
    info, attributes = op.attrs["info"], {"tripscope.name": op.attrs["name"]}
    if isinstance(info, DimensionInputInfo):
        return attributes | {"tensorrt.value_bounds": vars(info.value_bounds)}
    names = {str(axis): name for axis, name in info.dimension_names.items()}
    attributes["tensorrt.shape_profile"] = vars(info.shape_bounds)
    return attributes | ({"tensorrt.dimension_names": names} if names else {})


def _read_argument(attributes: Attributes, of: dtype) -> Attributes:
    name = attributes["tripscope.name"]
    bounds = attributes.get("tensorrt.value_bounds") or attributes["tensorrt.shape_profile"]
    triples = list(zip(bounds["min"], bounds["opt"], bounds["max"], strict=True))
    if "tensorrt.value_bounds" in attributes:
        return {"name": name, "info": DimensionInputInfo(triples[0])}
    names = attributes.get("tensorrt.dimension_names", {})
    shape = [NamedDimension(names[str(i)], *each) if str(i) in names else each for i, each in enumerate(triples)]
    return {"name": name, "info": InputInfo(shape, of)}


class Module:
    """`ir_module` is MLIR's own object. `graph` is read from it, and is all that later stages see."""

    def __init__(self, codec: Codec, ir_module: Any, provenance: Sequence[Provenance] = ()) -> None:
        self.codec = codec
        self.ir_module = ir_module
        with codec.context:
            ir_module.operation.verify()
            self.graph = self._read(provenance)
        verify(self.graph)

    @classmethod
    def write(cls, graph: Graph, codec: Codec) -> "Module":
        with codec.context, ir.Location.unknown():
            module = ir.Module.create()
            arguments = [codec.type(op.dtype, op.dims) for op in graph.inputs]
            results = [codec.type(value.dtype, value.dims) for value in graph.outputs]
            signature = {
                "sym_name": codec.attribute(graph.name),
                "function_type": ir.TypeAttr.get(ir.FunctionType.get(arguments, results)),
                "arg_attrs": ir.ArrayAttr.get([codec.attribute(_argument_attributes(op)) for op in graph.inputs]),
            }
            function = ir.Operation.create("func.func", [], [], signature, regions=1, ip=ir.InsertionPoint(module.body))
            block = function.regions[0].blocks.append(
                *arguments, arg_locs=[codec.location(op.origins) for op in graph.inputs]
            )
            end = ir.InsertionPoint(block)
            values = {op.result: argument for op, argument in zip(graph.inputs, block.arguments, strict=True)}
            for op in graph.ops:
                if op.prim is p.CONSTANT:
                    attributes = {"weights": codec.weights(op.attrs["data"], op.attrs["weight"])}
                else:
                    attributes = {key: codec.attribute(value) for key, value in dialect_attributes(op).items()}
                types = [codec.type(value.dtype, value.dims) for value in op.results]
                operands = [values[operand] for operand in op.operands]
                created = ir.Operation.create(
                    FORMS[op.prim].name, types, operands, attributes, loc=codec.location(op.origins), ip=end
                )
                for index, value in enumerate(op.results):
                    values[value] = created.results[index]
            ir.Operation.create("func.return", [], [values[value] for value in graph.outputs], ip=end)
        return cls(codec, module, [(op.origins, op.note) for op in (*graph.inputs, *graph.ops)])

    @classmethod
    def parse(cls, text: str, weights: Mapping[str, Any]) -> "Module":
        """The inverse of `text` and `weights`, but for origins."""
        codec = Codec(weights)
        try:
            return cls(codec, ir.Module.parse(text, codec.context))
        except ir.MLIRError as error:
            raise TripyException(f"The MLIR is not valid: {error}") from None

    def _read(self, provenance: Sequence[Provenance]) -> Graph:
        codec, function = self.codec, self.ir_module.body.operations[0].operation
        block = function.regions[0].blocks[0]
        sources = iter(provenance)
        values: dict[Any, Value] = {}
        inputs, ops = [], []
        for index, argument in enumerate(block.arguments):
            type_ = codec.read_type(argument.type)
            attrs = _read_argument(codec.read_attribute(function.attributes["arg_attrs"][index]), type_[0])
            inputs.append(Op(p.INPUT, (), attrs, [type_], *next(sources, ((), None))))
            values[argument] = inputs[-1].result

        *body, returned = block.operations
        recognized: dict[tuple[Any, ...], tuple[p.Prim, Attributes]] = {}
        for each in body:
            name, attributes = each.name, each.attributes
            if name == "tensorrt.constant":
                prim, attrs = p.CONSTANT, codec.read_weights(attributes["weights"])
            else:
                entries = [attributes[index] for index in range(len(attributes))]
                key = (name, *[(entry.name, entry.attr) for entry in entries])
                found = recognized.get(key) or recognize(name, {k: codec.read_attribute(v) for k, v in key[1:]})
                if found is None:
                    raise TripyException(f"This MLIR op is not known: {each}")
                prim, attrs = recognized[key] = found
            results = _items(each.results)
            operands = [values[operand] for operand in _items(each.operands)]
            types = [codec.read_type(result.type) for result in results]
            ops.append(Op(prim, operands, attrs, types, *next(sources, ((), None))))
            values.update(zip(results, ops[-1].results, strict=True))
        outputs = [values[operand] for operand in returned.operands]
        return Graph(function.attributes["sym_name"].value, inputs, ops, outputs)

    def print(self, locations: bool) -> str:
        text: str = self.ir_module.operation.get_asm(
            enable_debug_info=locations, large_resource_limit=0, assume_verified=True
        )
        return text.removesuffix("\n{-#\n\n#-}\n")  # the section that would have held the weights

    @cached_property
    def text(self) -> str:
        return self.print(locations=True)

    @property
    def weights(self) -> dict[str, Array]:
        """Views of the bytes behind each resource that the text names."""
        constants = [op.attrs for op in self.graph.ops if op.prim is p.CONSTANT]
        return {attrs["weight"]: bytes_of(attrs["data"]) for attrs in constants if attrs["weight"] is not None}


def _items(sequence: Any) -> list[Any]:
    """Quicker than iterating, which ends in a C++ exception."""
    return [sequence[index] for index in range(len(sequence))]
