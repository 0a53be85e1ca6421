"""Keeps a module as it is now, so that neither later training nor the export can reach the other.

`copy.deepcopy` will not do. It copies the weights into memory, it fails on a module that holds a lock or a tensor
with a gradient function, and it leaves a hook that is a closure pointing at the original.
"""

import functools
import types
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tripscope.sources.torch import containers
from tripscope.sources.torch.tensors import numpy_dtype, to_array, to_tensor
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.building.shared import SharedFile, writable_views

#: A module's configuration is copied, and so are the objects in that. A trainer's data sets lie deeper, and are not.
_OBJECTS_DEEP = 2
_CALLABLES = (types.FunctionType, types.MethodType, functools.partial)


@dataclass(eq=False)
class _Weight:
    """Stands for a tensor or an array in the frozen module."""

    index: int
    kind: type
    requires_grad: bool


def unwrapped(module: torch.nn.Module) -> torch.nn.Module:
    """The module inside what `torch.compile` or data parallelism made of it."""
    if isinstance(module, torch._dynamo.OptimizedModule):
        return unwrapped(module._orig_mod)
    if isinstance(module, (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)):
        return unwrapped(module.module)
    return module


def refuse_torchscript(module: torch.nn.Module, path: str) -> None:
    if isinstance(module, torch.jit.ScriptModule):
        raise TripyException(
            f"{f'The submodule {path!r}' if path else 'This module'} is TorchScript, which torch.export does not "
            "take. Explore the module that it was scripted or traced from."
        )


class _Copier:
    """Copies all that leads to a weight. `replace` gives what stands for a weight, and is told where that is."""

    def __init__(self, replace: Callable[[Any, str], Any]) -> None:
        self._replace = replace
        self._copies: dict[int, Any] = {}  # by the id of the original
        self._originals: list[Any] = []  # which keeps those ids unique

    def copy(self, value: Any, path: str = "", depth: int = 0) -> Any:
        if value is None or isinstance(value, (int, float, str)):
            return value
        if id(value) not in self._copies:
            self._originals.append(value)
            self._copies[id(value)] = self._new_copy(value, path, depth)
        return self._copies[id(value)]

    def _new_copy(self, value: Any, path: str, depth: int) -> Any:
        if isinstance(value, (torch.Tensor, _Weight)) or (type(value) is np.ndarray and value.dtype.kind in "biufc"):
            return self._replace(value, path)
        if isinstance(value, torch.nn.Module):
            return self._module(value, path)
        if isinstance(value, _CALLABLES):
            self._copies[id(value)] = value  # for a function that calls itself
            return self._callable(value, path, depth)
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if type(value) is weakref.ref and id(value()) in self._copies:
            return weakref.ref(self._copies[id(value())])
        if type(value) is set:
            return set(value)
        if type(value) is deque:
            return deque(self.copy(list(value), path, depth), value.maxlen)
        depth += not containers.is_collection(value)
        parts = containers.parts_of(value) if depth <= _OBJECTS_DEEP else None
        return value if parts is None else self._container(value, parts, path, depth)

    def _container(self, value: Any, parts: dict[Any, Any], path: str, depth: int) -> Any:
        empty = containers.empty_like(value)
        if empty is not None:
            self._copies[id(value)] = empty
        for key, part in parts.items():
            is_unnamed = key in ("_parameters", "_buffers", "_modules")
            parts[key] = self.copy(part, path if is_unnamed else f"{path}.{key}".lstrip("."), depth)
        return containers.filled(empty, value, parts)

    def _module(self, module: torch.nn.Module, path: str) -> Any:
        refuse_torchscript(module, path)
        if unwrapped(module) is not module:
            return self.copy(unwrapped(module), path)
        parts = containers.attributes_of(module)
        parts.pop("_compiled_call_impl", None)  # from `module.compile()`
        return self._container(module, parts, path, 0)

    def _callable(self, value: Any, path: str, depth: int) -> Any:
        if isinstance(value, types.MethodType):
            is_of_module = isinstance(value.__self__, torch.nn.Module)
            return types.MethodType(value.__func__, self.copy(value.__self__, path)) if is_of_module else value
        if isinstance(value, functools.partial):
            function, args, keywords = self.copy((value.func, value.args, value.keywords), path, depth)
            return functools.partial(function, *args, **keywords)
        cells = tuple(self._cell(cell, path) for cell in value.__closure__ or ())
        if all(new is old for new, old in zip(cells, value.__closure__ or (), strict=True)):
            return value
        function = types.FunctionType(value.__code__, value.__globals__, value.__name__, value.__defaults__, cells)
        function.__kwdefaults__ = value.__kwdefaults__
        vars(function).update(vars(value))
        return function

    def _cell(self, cell: types.CellType, path: str) -> types.CellType:
        try:
            contents = cell.cell_contents
        except ValueError:  # its variable has not been assigned
            return cell
        if not isinstance(contents, (torch.nn.Module, torch.Tensor, np.ndarray, _Weight, *_CALLABLES)):
            return cell
        copied = self.copy(contents, path)
        return cell if copied is contents else types.CellType(copied)


class Frozen:
    """A module and its constant arguments. The weights are kept once, in the file that the builder will map."""

    def __init__(self, module: torch.nn.Module, arguments: Any) -> None:
        originals: list[Any] = []
        indices: dict[object, int] = {}

        def stand_in(weight: Any, path: str) -> _Weight:
            memory: object = id(weight)
            if isinstance(weight, torch.Tensor):
                numpy_dtype(weight, f"The weight {path!r}")
                memory = weight.device, weight.data_ptr(), weight.dtype, weight.shape, weight.stride()
            if memory not in indices:
                indices[memory] = len(originals)
                originals.append(weight)
            return _Weight(indices[memory], type(weight), getattr(weight, "requires_grad", False))

        try:
            copier = _Copier(stand_in)
            self._template = copier.copy(module), copier.copy(arguments, "arguments")
        except RecursionError:
            raise TripyException("The module's attributes nest too deeply to be copied.") from None
        file = SharedFile(sum(each.nbytes for each in originals), len(originals))
        self._arrays: list[Array] = []
        for weight in originals:  # one by one, so that a GPU's weights are never all in memory
            array = to_array(weight) if isinstance(weight, torch.Tensor) else weight
            self._arrays.append(file.add(array).view(array.dtype).reshape(array.shape))

    def thaw(self) -> tuple[torch.nn.Module, Any, dict[int, Array]]:
        """A copy on the CPU that may be run and written to. Its weights take no memory until they are written to.

        The dict has the kept array of each weight, by the address that the weight has in the copy.
        """
        views = writable_views(self._arrays)

        def revived(weight: _Weight, path: str) -> Any:
            if weight.kind is np.ndarray:
                return views[weight.index]
            tensor = to_tensor(views[weight.index])
            is_parameter = issubclass(weight.kind, torch.nn.Parameter)
            return torch.nn.Parameter(tensor, weight.requires_grad) if is_parameter else tensor

        kept = {view.ctypes.data: array for view, array in zip(views, self._arrays, strict=True) if array.size}
        module, arguments = _Copier(revived).copy(self._template)
        return module, arguments, kept
