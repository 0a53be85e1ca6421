"""The engine stage: a node for each fused layer."""

from collections.abc import Mapping

from msgspec.structs import replace

from tripscope.base.plain_text import printable
from tripscope.model.work import NetworkWork
from tripscope.report.dynamic_sizes import types_around
from tripscope.report.engine import LinkedLayer, engine_stage
from tripscope.report.layers import FusedOp, common_module, layer_node
from tripscope.report.origins import OriginTables, call_of
from tripscope.report.schema.stages import MemoryRecord, StageRecord
from tripscope.report.schema.timing import Work
from tripscope_core.building.compilation import Compilation
from tripscope_core.building.engine import Engine
from tripscope_core.listing.layers import EngineLayer
from tripscope_core.listing.log import UNREAD
from tripscope_core.network.links import Link, link_layers


def _summary(engine: Engine) -> str:
    summary = f"Built by {engine.builder} for {engine.target} in {engine.seconds:.1f} s"
    summary += ", and read from the cache." if engine.cached else "."
    if "RTX" in engine.builder:
        summary += " Standard TensorRT may fuse differently."
    if unread := sum(layer.kind == UNREAD for layer in engine.layers):
        summary += f" {unread:,} line(s) of its list of layers could not be read, so those layers have no tensors."
    return " ".join([summary, *map(printable, engine.notes)])


def _linked_layer(
    layer: EngineLayer,
    link: Link,
    work: Work,
    flops: Mapping[int, int | None],
    counted: NetworkWork,
    network: StageRecord,
    tables: OriginTables,
) -> LinkedLayer:
    """`link` and `flops` count the network's layers, and not its inputs."""
    first_layer = len(network.nodes) - len(counted.flops)
    fused = {index: network.nodes[first_layer + index] for index in link.layers}
    # A constant that many lines share would tie this layer to all of them.
    computing = {index: node for index, node in fused.items() if node.role == "op"} or fused
    traffic = counted.traffic(flops.keys() & computing.keys())
    ops = [
        FusedOp(
            operation=counted.operation(index),
            names=[call_of(tables, origin).name for origin in node.origins],
            origins=node.origins,
            flops=flops.get(index, 0),
            bytes=traffic.get(index, 0),
            runs_here=index in flops,
        )
        for index, node in computing.items()
    ]
    linked = replace(
        layer_node(layer, work, ops, added=bool(link.inferred)),
        module=common_module(node.module for node in computing.values()),
        fused=[first_layer + index for index in link.layers],
        inferred=link.inferred or None,
    )
    grounds = "inferred from" if link.inferred else "from"
    comment = f"{grounds} {', '.join(node.name for node in computing.values())}" if fused else ""
    return LinkedLayer(layer, linked, comment, types_around(network, fused.values()))


def describe_engine(
    compilation: Compilation, counted: NetworkWork, network: StageRecord, tables: OriginTables
) -> StageRecord:
    engine = compilation.engine()
    links = link_layers(engine.layers, compilation.readback().layers)
    work, flops = counted.of_engine(engine.layers, links), counted.flops_by_layer(engine.layers, links)
    layers = [
        _linked_layer(*each, counted, network, tables) for each in zip(engine.layers, links, work, flops, strict=True)
    ]
    inputs = {node.name: node for node in network.nodes if node.role == "input"}
    stage = engine_stage(_summary(engine), inputs, layers, compilation.network().output_names)
    return replace(
        stage,
        warnings=engine.warnings,
        plan_digest=engine.digest,
        target=str(engine.target),
        memory=MemoryRecord(*engine.memory) if engine.memory else None,
        allows_tf32=compilation.options.allow_tf32,
    )
