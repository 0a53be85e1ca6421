"""What TensorRT makes of the last MLIR module."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from tripscope_core.base.origins import Stack
from tripscope_core.building.compilation import Compilation
from tripscope_core.building.shared import SharedArrays
from tripscope_core.mlir.module import Module
from tripscope_core.network.definition import Network, Options
from tripscope_core.network.from_mlir import GraphNetwork


class ModuleBlueprint:
    """Pickles as the module's text and its weights. The builder maps those that lie in shared memory."""

    def __init__(self, module: Module) -> None:
        self._module = module

    @cached_property
    def _text(self) -> str:
        return self._module.print(locations=False)

    def network(self) -> Network:
        return GraphNetwork(self._module.graph)

    def contents(self) -> Iterator[bytes | memoryview]:
        yield self._text.encode()
        yield from (data.data for data in self._module.weights.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return _parsed, (self._text, SharedArrays(self._module.weights))


def _parsed(text: str, weights: Mapping[str, Any]) -> ModuleBlueprint:
    return ModuleBlueprint(Module.parse(text, weights))


class ModuleCompilation(Compilation):
    def __init__(self, module: Module, options: Options, entry: Stack) -> None:
        super().__init__(ModuleBlueprint(module), options, entry)
        self.module = module
