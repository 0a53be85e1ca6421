"""Reads TensorRT's network object back, layer by layer, into a graph that the interpreter can run.

Only what TensorRT holds is used, so a setting that the writer got wrong or left at its default shows up as a wrong
value or a refusal, with no GPU. A layer or a setting that the interpreter lacks is refused when it is run.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from tripscope_core.network.definition import Network
from tripscope_core.network.ordering import CLOSERS, construct_of, kind_of
from tripscope_core.network.readback import arithmetic, movement, spatial  # noqa: F401 - these fill READERS
from tripscope_core.network.readback.control import SETTINGS, Construct
from tripscope_core.network.readback.reader import READERS, NotModelled, Reader
from tripscope_core.network.writer import Source
from tripscope_core.reference.layers.declaring import UNKNOWN
from tripscope_core.trace.graph import Graph, Op, Value


class NetworkLayer(NamedTuple):
    name: str
    kind: str
    inputs: list[str]
    outputs: dict[str, Value]  # none for the condition of a branch or a loop
    settings: dict[str, Any]
    source: Source
    ops: list[Op]  # the graph does not list those inside a loop or a branch


class Readback(NamedTuple):
    graph: Graph
    layers: list[NetworkLayer]  # in the order in which they run


def _read(r: Reader) -> Sequence[Value]:
    if not r.outputs:  # an assertion
        return []
    if stand_in := r.network.stand_ins.get(r.index):
        return r.emit(stand_in.prim, **stand_in.attrs).results
    name = r.layer.name
    try:
        r.require(r.kind in READERS, "this type of layer")
        return READERS[r.kind](r).results
    except NotModelled as error:
        r.ops.clear()
        return r.emit(UNKNOWN, refusal=f"The interpreter does not know {error}, in the {r.kind} layer {name}.").results


def _outermost(inside: set[Op], ops: list[Op]) -> list[Op]:
    """An op that no output needs may come after the end of the loop that it is in, and is then left out too."""
    for op in ops:
        if any(operand.op in inside for operand in op.operands):
            inside.add(op)
    return [op for op in ops if op not in inside]


def read_back(network: Network) -> Readback:
    definition, inputs, layers = network.definition, network.inputs, network.layers()
    wholes = [construct_of(layer) for layer in layers]
    exits = defaultdict(list)
    for index, (layer, whole) in enumerate(zip(layers, wholes, strict=True)):
        if whole and kind_of(layer) in CLOSERS:
            exits[whole].append(index)

    values: dict[str, Value] = {definition.get_input(index).name: op for index, op in enumerate(inputs)}
    ops: list[Op] = []
    constructs: dict[Any, Construct] = defaultdict(lambda: Construct(len(ops)))
    closed: dict[int, Value] = {}  # what each layer that leads out of a construct gives
    read = []
    for index, (layer, whole) in enumerate(zip(layers, wholes, strict=True)):
        r = Reader(network, index, layer, values)
        if whole is None:
            results = _read(r)
        elif r.kind not in CLOSERS:
            results = constructs[whole].enter(r)
        else:
            if index not in closed:
                readers = [Reader(network, each, layers[each], values) for each in exits[whole]]
                r.ops.append(constructs[whole].close(readers, ops, values))
                closed.update(zip(exits[whole], r.ops[-1].results, strict=True))
            results = [closed[index]]
            r.each(*SETTINGS.get(r.kind, []))
        ops += r.ops
        outputs = {tensor.name: value for tensor, value in zip(r.outputs, results, strict=True)}
        values |= outputs
        taken = list(r.input_names.values())
        read.append(NetworkLayer(layer.name, r.kind, taken, outputs, r.settings, r.source, r.ops))
    returned = [values[definition.get_output(index).name] for index in range(definition.num_outputs)]
    if constructs:
        ops = _outermost({op for construct in constructs.values() for op in construct.inside}, ops)
    return Readback(Graph(network.name, inputs, ops, returned), read)
