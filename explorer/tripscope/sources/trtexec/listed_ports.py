"""The inputs and the outputs of a build, from its list of layers and from its log."""

import re
from collections import Counter
from collections.abc import Sequence

from tripscope.sources.trtexec.reading.records import Listing, Setting
from tripscope_core.listing.layers import EngineTensor

_INNER = re.compile(r"^__my|_myl\d+$")  # a tensor of a compiled region, often a view of one with another name


def _port_names(listing: Listing, setting: Setting) -> Sequence[str] | None:
    """None if they must be told from the layers' tensors, which cannot be done where some layers list none."""
    if stated := listing.bindings or [*setting.inputs, *setting.outputs]:
        return stated
    return None if all(layer.kind for layer in listing.layers) else []


def _listed_inputs(listing: Listing, names: Sequence[str] | None) -> list[EngineTensor]:
    written = {tensor.name for layer in listing.layers for tensor in layer.outputs}
    read = [tensor for layer in reversed(listing.layers) for tensor in layer.inputs]
    unwritten = {tensor.name: tensor for tensor in read if tensor.name not in written}
    if names is None:
        return [tensor for name, tensor in reversed(unwritten.items()) if not _INNER.search(name)]
    return [unwritten[name] for name in dict.fromkeys(names) if name in unwritten]


def _listed_outputs(listing: Listing, names: Sequence[str] | None) -> list[EngineTensor]:
    written: dict[str, EngineTensor] = {}
    unread: dict[str, None] = {}
    for layer in listing.layers:
        for tensor in layer.inputs:
            unread.pop(tensor.name, None)
        written |= {tensor.name: tensor for tensor in layer.outputs}
        unread |= {tensor.name: None for tensor in layer.outputs if not _INNER.search(tensor.name)}
    return [written[name] for name in dict.fromkeys(unread if names is None else names) if name in written]


def engine_inputs(listing: Listing, setting: Setting) -> dict[str, EngineTensor]:
    """A log has the shapes at which the engine ran, where a list of layers may have dynamic ones."""
    listed = {tensor.name: tensor for tensor in _listed_inputs(listing, _port_names(listing, setting))}
    for name, (shape, dtype) in setting.inputs.items():
        tensor = listed.get(name, EngineTensor(name, shape, dtype, ""))
        listed[name] = tensor._replace(shape=shape)
    return listed


def engine_outputs(listing: Listing, setting: Setting) -> dict[str, tuple[int, ...]]:
    """The shape of each. Where several layers fill one output, each lists only its part, so it is left dynamic."""
    listed = _listed_outputs(listing, _port_names(listing, setting))
    writes = Counter(tensor.name for layer in listing.layers for tensor in layer.outputs)
    shapes = {tensor.name: tensor.shape if writes[tensor.name] == 1 else (-1,) for tensor in listed}
    return shapes | {name: binding.shape for name, binding in setting.outputs.items()}
