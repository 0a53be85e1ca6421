"""A module's examples, which may be given nested as its arguments are."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from tripscope.model.examples import Examples
from tripscope.sources.torch import caches, nesting
from tripscope.sources.torch.tensors import to_array
from tripscope_core.base.errors import TripyException
from tripscope_core.cuda.gpu import AnyArray


class ModuleExamples(Examples):
    def receive(self, value: Any, name: str) -> AnyArray:
        if isinstance(value, torch.Tensor):
            value = to_array(value, f"The input {name!r}")
        return super().receive(value, name)

    def inputs(self, given: Sequence[Any] = ()) -> list[AnyArray]:
        return super().inputs(_in_order(given))

    def replace(self, given: Any) -> None:
        if isinstance(given, Mapping):
            super().replace(dict(each for name, value in given.items() for each in self._by_name(name, value)))
        else:
            super().replace(_in_order(given if isinstance(given, (list, tuple)) else [given]))

    def _by_name(self, name: str, value: Any) -> list[tuple[str, Any]]:
        """An argument's name stands for all the inputs in it, in their order."""
        inside = [each for each in self.infos if each.startswith(f"{name}.")]
        if name in self.infos or not inside:
            return [(name, value)]
        found = nesting.leaves(value, name)
        if not caches.is_pairs(value) or all(key in self.infos for key, _ in found):
            return [(nesting.unique(key, ()), leaf) for key, leaf in found]
        if len(found) != len(inside):
            raise TripyException(f"{name} holds {len(inside)} input(s), and its example holds {len(found)}.")
        return [(key, leaf) for key, (_, leaf) in zip(inside, found, strict=True)]


def _in_order(given: Sequence[Any]) -> list[Any]:
    """A value with no tensor in it, such as a list of numbers, is one input."""
    return [leaf for value in given for _, leaf in nesting.leaves(value, "") or [("", value)]]
