"""Notices a change in what a module's methods read from outside it: global variables, and those of a closure.

These cannot be kept with the module, because its code looks them up when it runs.
"""

import dis
import inspect
import sys
from collections.abc import Iterator
from enum import Enum
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import blake3
import numpy as np
import torch

from tripscope.sources.torch import containers
from tripscope.sources.torch.tensors import to_array
from tripscope_core.base.dtypes import bytes_of
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Stack

_SETTINGS = (int, float, str, np.generic, Enum, torch.dtype)
_DEEPEST = 3
_MOST_PARTS = 1000  # a longer list is data that happens to be in reach, and no setting of the model


class _Uses(NamedTuple):
    """What a function's code does with names."""

    variables: set[str]  # that it reads from outside
    assigned: set[str]  # the variables and the attributes that it sets
    keys: set[str | int]  # its attribute names and its constants
    assigns_items: bool


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _uses(function: FunctionType) -> _Uses:
    steps = [step for code in _with_nested(function.__code__) for step in dis.get_instructions(code)]
    variables = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"} | set(function.__code__.co_freevars)
    keys = {step.argval for step in steps if isinstance(step.argval, (str, int))}
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")}
    assigns_items = any(step.opname == "STORE_SUBSCR" for step in steps)
    return _Uses(variables - assigned, assigned, keys - assigned, assigns_items)


def _is_users(function: Any) -> bool:
    """An installed library's globals are its own business."""
    if not isinstance(function, FunctionType):
        return False
    package = str(function.__module__).partition(".")[0]
    is_installed = "-packages" in function.__code__.co_filename
    return not (is_installed or package in sys.stdlib_module_names or package.startswith("tripscope"))


def _look_up(function: FunctionType, name: str) -> Any:
    if name not in function.__code__.co_freevars:
        return function.__globals__.get(name)
    assert function.__closure__
    try:
        return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents
    except ValueError:  # it has not been assigned
        return None


def _fingerprints(value: Any, name: str, uses: _Uses, depth: int = 0) -> Iterator[tuple[str, object]]:
    """What the function itself writes to, such as a count of its calls, is left out."""
    if isinstance(value, torch.Tensor) or (isinstance(value, np.ndarray) and not value.dtype.hasobject):
        array = to_array(value, f"The variable {name!r}") if isinstance(value, torch.Tensor) else value
        yield name, (array.dtype, array.shape, blake3.blake3(bytes_of(array).data).digest())
    elif isinstance(value, _SETTINGS) or value is None:
        yield name, repr(value)
    elif _is_users(value):
        yield name, value.__code__  # which is equal again if its cell was only run again
    elif isinstance(value, torch.nn.Module):
        for key, tensor in (*value.named_parameters(), *value.named_buffers()):
            yield from _fingerprints(tensor, f"{name}.{key}", uses)
    elif depth < _DEEPEST and containers.is_collection(value):
        if not uses.assigns_items and len(value) <= _MOST_PARTS:
            for key, part in (containers.parts_of(value) or {}).items():
                yield from _fingerprints(part, f"{name}[{key!r}]", uses, depth + 1)
    elif depth < _DEEPEST:
        for key, part in (containers.parts_of(value) or {}).items():
            if key in uses.keys:
                yield from _fingerprints(part, f"{name}.{key}", uses, depth + 1)


def _hooks(module: torch.nn.Module) -> list[FunctionType]:
    tables = [table for each in module.modules() for table in (each._forward_pre_hooks, each._forward_hooks)]
    return [hook for table in tables for hook in table.values() if isinstance(hook, FunctionType)]


def _may_fill_in(writers: list[_Uses], name: str) -> bool:
    """One of the module's functions may set what another reads, as with a table that is made on first use."""
    is_item = name.endswith("]")
    return any(uses.assigns_items if is_item else name.rpartition(".")[2] in uses.assigned for uses in writers)


class Surroundings:
    def __init__(self, module: torch.nn.Module, method: str, entry: Stack) -> None:
        self._entry = entry
        self._functions = _reachable_functions(module, method)
        writers = [*self._functions.values(), *map(_uses, _hooks(module))]
        self._before = {
            (function, name): fingerprint
            for (function, name), fingerprint in self._fingerprints().items()
            if not (fingerprint == repr(None) and _may_fill_in(writers, name))
        }

    def _fingerprints(self) -> dict[tuple[FunctionType, str], object]:
        return {
            (function, name): fingerprint
            for function, uses in self._functions.items()
            for variable in uses.variables
            for name, fingerprint in _fingerprints(_look_up(function, variable), variable, uses)
        }

    def check(self) -> None:
        """Raises if anything has changed."""
        now = self._fingerprints()
        for (function, name), before in self._before.items():
            if now.get((function, name)) != before:
                raise TripyException(
                    f"{name}, which {function.__qualname__} reads from outside the module, has changed since this "
                    "exploration was made. Explore the module again. Its own attributes and buffers may change freely.",
                    self._entry,
                )


def _reachable_functions(module: torch.nn.Module, method: str) -> dict[FunctionType, _Uses]:
    """The user's `forward` of each submodule, and the methods and functions that those name."""
    pending = [(kind, getattr(kind, "forward", None)) for kind in {type(each) for each in module.modules()}]
    pending.append((type(module), getattr(type(module), method, None)))
    found: dict[FunctionType, _Uses] = {}
    while pending:
        kind, function = pending.pop()
        function = inspect.unwrap(function) if isinstance(function, FunctionType) else function
        if _is_users(function) and function not in found:
            assert isinstance(function, FunctionType)
            uses = found[function] = _uses(function)
            pending += [(kind, _look_up(function, name)) for name in uses.variables]
            pending += [(kind, vars(base)[key]) for base in kind.__mro__ for key in vars(base).keys() & uses.keys]
    return found
