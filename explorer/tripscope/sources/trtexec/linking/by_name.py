"""The first step of linking: the nodes that a layer names."""

import re

from tripscope.sources.trtexec.layer_names import (
    is_weight,
    names_within,
    plain_name,
    region_ends,
    tagged_names,
    without_helper,
)
from tripscope.sources.trtexec.linking.links import Link
from tripscope.sources.trtexec.linking.model_graph import ModelGraph
from tripscope.sources.trtexec.linking.sizes import Size
from tripscope_core.listing.kernel_names import is_copy, is_opaque, region_of, without_place
from tripscope_core.listing.layers import EngineLayer

#: What TensorRT appends to the name of a node that it has copied or split.
_CLONE = re.compile(r"_clone_\d{1,9}$")
_PIECE = re.compile(r"_\d{1,2}$")


def _mentions(layer: EngineLayer, graph: ModelGraph) -> list[str]:
    if tagged := tagged_names(layer):
        return tagged
    name = plain_name(layer)
    if is_opaque(name):
        return [each for end in region_ends(name) for each in end]
    is_one_node = graph.names.node(without_place(name)) is not None  # whose own name may hold a comma or a plus
    return [without_place(name)] if is_one_node else names_within(name)


def _decorated(name: str, layer: EngineLayer, graph: ModelGraph) -> int | None:
    """The node from whose name TensorRT made this one."""
    bare = [without_helper(name), _CLONE.sub("", name)]
    if region_of(layer.name) is not None and not layer.metadata:
        bare.append(_PIECE.sub("", name))
    return next((node for each in bare if (node := graph.names.node(each)) is not None), None)


def _makers_of_outputs(layer: EngineLayer, graph: ModelGraph) -> list[int]:
    makers = [(graph.names.maker(tensor.name), Size.of(tensor.shape)) for tensor in layer.outputs]
    return [
        maker
        for maker, size in makers
        if maker is not None
        and graph.sources[maker]
        and any(size.may_equal(graph.size(each)) for each in graph.results(maker))
    ]


def link_by_name(layer: EngineLayer, graph: ModelGraph) -> Link:
    """An opaque region that names only its ends gets those as `near`, and no nodes yet."""
    link = Link()
    if is_copy(layer.name):
        return link
    for name in _mentions(layer, graph):
        node = graph.names.node(name)
        if node is None and (node := _decorated(name, layer, graph)) is not None:
            link.inferred = "TensorRT named it after this node"
        if node is None:
            node = graph.names.maker(name)
        if node is None:
            if not is_weight(name):
                link.missing.append(name)
            continue
        link.found.append(name)
        if graph.nodes[node].role == "op":
            link.nodes.append(node)
        else:
            link.near += graph.readers[node][:1]
    link.nodes = sorted(set(link.nodes))
    if is_opaque(layer.name) and not tagged_names(layer):
        link.near, link.nodes, link.inferred = link.nodes + link.near, [], None
    if not link.nodes:
        link.near += _makers_of_outputs(layer, graph)
    return link


def without_names(link: Link) -> Link:
    """For a build whose names are those of another export, where they stand for other nodes."""
    return Link(missing=[*link.found, *link.missing])
