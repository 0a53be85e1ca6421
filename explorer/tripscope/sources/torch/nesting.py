"""Finds and names the tensors in a module's arguments and results, however they are nested."""

from collections import UserDict
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tripscope.sources.torch import caches, containers
from tripscope_core.base.errors import TripyException
from tripscope_core.frontend.dlpack import is_array
from tripscope_core.trace.inputs import DimensionInputInfo, InputInfo

_DEEPEST = 32


@dataclass(frozen=True)
class Slot:
    """Stands for an input among the arguments."""

    index: int


def _is_leaf(value: Any) -> bool:
    is_described = isinstance(value, (InputInfo, DimensionInputInfo, Slot))
    return is_described or (is_array(value) and not isinstance(value, np.generic))


def _name_of_part(container: Any, name: str, key: Any) -> str:
    if caches.is_of_a_cache(container):
        return caches.name_of_part(name, key)
    if isinstance(container, UserDict) and key == "data":
        return name
    if fields := getattr(container, "_fields", None):
        key = fields[key]
    return f"{name}.{key}" if name else str(key)


def replace_leaves(value: Any, name: str, replace: Callable[[Any, str], Any], depth: int = 0) -> Any:
    """A copy in which each tensor, array or `InputInfo` is what `replace` makes of it and its name.

    An object's private attributes are left as they are, and so is a module.
    """
    if _is_leaf(value):
        return replace(value, name)
    parts = None if isinstance(value, torch.nn.Module) else containers.parts_of(value)
    if not parts:
        return value
    if depth >= _DEEPEST:
        raise TripyException(f"{name.partition('.')[0] or 'The result'} nests more than {_DEEPEST} deep.")
    replaced = dict(parts)
    for key, part in parts.items():
        if containers.is_collection(value) or not key.startswith("_"):
            replaced[key] = replace_leaves(part, _name_of_part(value, name, key), replace, depth + 1)
    if all(replaced[key] is part for key, part in parts.items()):
        return value
    copy = containers.filled(containers.empty_like(value), value, replaced)
    if caches.is_of_a_cache(copy) and isinstance(getattr(copy, "keys", None), torch.Tensor):
        caches.count_tokens(copy)
    return copy


def leaves(value: Any, name: str) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []

    def note(leaf: Any, name: str) -> Any:
        found.append((name, leaf))
        return leaf

    replace_leaves(value, name, note)
    return found


def unique(name: str, taken: Container[str]) -> str:
    """Also makes the name one that TensorRT's tools can be given on a command line."""
    name = "".join(each if each.isascii() and (each.isalnum() or each in "._") else "_" for each in name)
    while not name or name in taken:
        name += "_"
    return name


def named_outputs(result: Any, inputs: list[str]) -> dict[str, torch.Tensor]:
    """The tensors of a result, in order. Whatever else it holds is left out."""
    has_names = not isinstance(result, (list, tuple)) and not _is_leaf(result)
    outputs: dict[str, torch.Tensor] = {}
    for name, leaf in leaves(result, "" if has_names else "output"):
        if isinstance(leaf, torch.Tensor):
            first, dot, rest = name.partition(".")
            outputs[unique(f"present.{rest}" if dot and first in caches.NAMES else name, {*inputs, *outputs})] = leaf
    return outputs
