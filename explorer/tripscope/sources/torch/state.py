"""Finds the tensors that a module keeps from one call to the next. An export drops those writes in silence."""

from collections import deque
from operator import attrgetter

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode, get_proxy_slot

from tripscope.sources.torch.program import PLACE_KEY


def held_tensors(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Its buffers and its plain attributes, also those in a tuple, a list or a deque, by their paths."""
    held: dict[str, torch.Tensor] = {}
    for path, owner in module.named_modules():
        for name, value in (*vars(owner).items(), *owner._buffers.items()):
            parts = value if isinstance(value, (tuple, list, deque)) else None
            named = {name: value} if parts is None else {f"{name}[{index}]": each for index, each in enumerate(parts)}
            held |= {f"{path}.{key}": each for key, each in named.items() if isinstance(each, torch.Tensor)}
    return held


def _node_of(tensor: torch.Tensor) -> torch.fx.Node | None:
    slot = get_proxy_slot(tensor, get_proxy_mode().tracer, None)
    return slot.proxy.node if slot else None


def _was_read(tensor: torch.Tensor) -> bool:
    """A buffer is an input of the graph. Any other tensor gets a node when it is first used."""
    if node := _node_of(tensor):
        return bool(node.users)
    tracer = get_proxy_mode().tracer
    return any(attrgetter(each.target)(tracer.root) is tensor for each in tracer.graph.find_nodes(op="get_attr"))


def replaced_state(before: dict[str, torch.Tensor], module: torch.nn.Module) -> dict[str, int]:
    """During an export: each tensor that was read and then assigned anew, with the place of the op that made it.

    One that is assigned without being read, as a pruned layer's weight is at each call, is no state.
    """
    places = {}
    for name, now in held_tensors(module).items():
        if name in before and now is not before[name] and _was_read(before[name]):
            if (new := _node_of(now)) and PLACE_KEY in new.meta:
                places[name] = new.meta[PLACE_KEY]
    return places
