"""The engine stage: a node for each fused layer."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from tripscope.report.described import type_text
from tripscope.report.tables import Json
from tripscope_core.engine.build import Engine
from tripscope_core.engine.links import link_layers
from tripscope_core.engine.log import EngineLayer, EngineTensor
from tripscope_core.engine.readback import Readback

_ENGINE_DTYPES = {
    "Float": "f32",
    "Half": "f16",
    "BFloat16": "bf16",
    "Bool": "b",
    "Int8": "i8",
    "Int32": "i32",
    "Int64": "i64",
}


def _engine_type(tensor: EngineTensor) -> str:
    return type_text(_ENGINE_DTYPES.get(tensor.dtype, tensor.dtype), tensor.shape)


def _common_module(nodes: Sequence[Json]) -> str:
    steps = zip(*(node["module"].split(".") for node in nodes), strict=False)
    return ".".join(step[0] for step in itertools.takewhile(lambda step: len(set(step)) == 1, steps))


def _engine_label(layer: EngineLayer) -> str:
    """The name without the numbers that make it unique. TensorRT joins the names of merged layers with +."""
    parts = Counter(re.sub(r"^(__myl_|op\d+_|_+)|_myl\d+_\d+$", "", part) for part in layer.name.split("+"))
    label = " + ".join(part if times == 1 else f"{part} ×{times}" for part, times in parts.items())
    return label if layer.outputs else layer.kind


def engine_nodes(engine: Engine, readback: Readback, network: Json, output_names: Sequence[str]) -> Json:
    """`network` is that stage's part of the report."""
    count = len(readback.graph.inputs)
    nodes, lines = network["nodes"][:count], network["text"].split("\n")[:count]
    ports = {node["name"]: [index, 0] for index, node in enumerate(nodes)}
    for layer, link in zip(engine.layers, link_layers(engine.layers, readback.layers), strict=True):
        fused = [network["nodes"][count + index] for index in link.layers]
        computing = [node for node in fused if node["role"] == "op"] or fused
        attributes = {
            "tactic": layer.tactic,
            "formats": ", ".join(dict.fromkeys(tensor.format for tensor in layer.outputs)),
            "constants": ", ".join(map(_engine_type, layer.constants)),
        }
        node = {
            "name": layer.name,
            "kind": layer.kind,
            "label": _engine_label(layer),
            "role": "op",
            "module": _common_module(computing),
            "types": [_engine_type(tensor) for tensor in layer.outputs],
            "attributes": {key: value for key, value in attributes.items() if value},
            # A constant that many lines share would tie this layer to all of them.
            "origins": list(dict.fromkeys(origin for each in computing for origin in each["origins"])),
            "fused": [count + index for index in link.layers],
            "operands": [ports[tensor.name] for tensor in layer.inputs if tensor.name in ports],
            "text_line": len(lines),
        }
        ports |= {tensor.name: [len(nodes), port] for port, tensor in enumerate(layer.outputs)}
        nodes.append(node | {"inferred": link.inferred} if link.inferred else node)
        sides = (", ".join(map(_engine_type, tensors)) for tensors in (layer.inputs, layer.outputs))
        grounds = "inferred from" if link.inferred else "from"
        made_of = f"  // {grounds} {', '.join(each['name'] for each in computing)}" * bool(fused)
        lines.append("{} = {}({}) : {}".format(layer.name, layer.kind, *sides).removesuffix(" : ") + made_of)
    outputs = [ports[name] for name in output_names if name in ports]
    summary = f"Built by {engine.builder} in {engine.seconds:.1f} s. Standard TensorRT may fuse differently."
    return {
        "summary": summary,
        "warnings": engine.warnings,
        "text": "\n".join(lines),
        "nodes": nodes,
        "outputs": outputs,
    }
