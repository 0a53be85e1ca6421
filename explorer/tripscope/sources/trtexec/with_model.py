"""The layers of a build that has been linked to its model."""

from msgspec.structs import replace

from tripscope.report.attribution import flops_by_layer, known_sum
from tripscope.report.dynamic_sizes import types_around
from tripscope.report.engine import LinkedLayer
from tripscope.report.layers import FusedOp, common_module, layer_node
from tripscope.report.origins import OriginTables, call_of
from tripscope.report.schema.timing import Work
from tripscope.sources.trtexec.exported_work import exported_work
from tripscope.sources.trtexec.linking.links import Links
from tripscope.sources.trtexec.linking.model_work import node_flops, traffic
from tripscope_core.listing.kernel_names import is_opaque


def layers_with_model(links: Links, tables: OriginTables) -> list[LinkedLayer]:
    """FLOPs come from the model's nodes where their shapes are known, and bytes from the layer's own tensors."""
    graph, layers = links.graph, links.layers
    counted = [node_flops(graph, node) if node in links.holders else None for node in range(len(graph.nodes))]
    held = [[] if link.serves else link.nodes for link in links.of]
    parts = flops_by_layer(layers, held, [each and each.elements for each in counted], graph.products)
    linked = []
    for layer, link, flops, own in zip(layers, links.of, parts, exported_work(layers), strict=True):
        is_exact = flops and all((size := counted[node]) and size.is_exact for node in flops)
        work = Work(known_sum(flops.values()) if is_exact else own.flops, own.bytes)
        if link.serves and len(link.nodes) > 1:  # it stands for a whole region
            claims = {node: (size := counted[node]) and size.elements for node in link.nodes}
        else:
            claims = {node: flops.get(node, 0) for node in link.nodes}
        moved = traffic(graph, {node for node in flops if graph.live[node]})
        nodes = [graph.nodes[each] for each in link.nodes]
        ops = [
            FusedOp(
                operation=graph.operations[index],
                names=[call_of(tables, origin).name for origin in node.origins]
                + ([node.name] if node.value_names else []),
                origins=node.origins,
                flops=claims[index],
                bytes=moved.get(index, 0),
                runs_here=index in flops and graph.live[index],
            )
            for index, node in zip(link.nodes, nodes, strict=True)
        ]
        live = [graph.nodes[each] for each in link.nodes if graph.live[each]] or nodes
        node = replace(
            layer_node(layer, work, ops, added=link.serves),
            module=common_module(each.module for each in live),
            inferred=link.inferred,
        )
        names = "" if is_opaque(layer.name) else ", ".join(each.name for each in live)
        comment = names and f"{'inferred from' if link.inferred else 'from'} {names}"
        linked.append(LinkedLayer(layer, node, comment, types_around(graph.stage, live)))
    return linked
