"""Finds the nodes that `keep=` stands for."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from os import PathLike
from pathlib import PureWindowsPath
from typing import Any, TypeGuard

import onnx_ir as ir

from tripscope.converting.kept import Kept
from tripscope.model.exported import Exported
from tripscope.model.model import Model
from tripscope.report.origins import origins_on_line
from tripscope.report.stages import Node, origins_of
from tripscope_core.base.arguments import describe
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Submodule

_FILE_AND_LINE = re.compile(r"(?:(.+):)?([0-9]{1,9})")


def _file_name(path: object) -> str:
    return PureWindowsPath(str(path)).name  # which takes both kinds of slash


def _is_file_and_line(entry: object) -> TypeGuard[tuple[Any, Integral]]:
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], Integral)


def _entries(keep: object, model: Model) -> list[object]:
    """`keep` is one entry or several. A line, a kept node and some modules are one, though they can be iterated."""
    if _is_file_and_line(keep):  # or else a name and a line, as in ("Softmax", 12)
        files = {name for source in model.tables.sources for name in map(_file_name, (source.path, source.label))}
        is_one = isinstance(keep[0], PathLike) or _file_name(keep[0]) in files
    else:
        is_one = isinstance(keep, (str, Kept)) or bool(_paths_of(keep, model.submodules))
    if isinstance(keep, Iterable) and not is_one:
        with suppress(TypeError):  # a tensor, or an array of no dims
            return list(keep)
    return [] if keep is None else [keep]


def _paths_of(entry: object, submodules: Sequence[Submodule]) -> list[str]:
    """Of a module object, or of every module of a class."""
    if isinstance(entry, type):
        return [each.path for each in submodules if issubclass(each.kind, entry)]
    return [each.path for each in submodules if entry is not None and each.reference() is entry]


def _shown(entry: object, submodules: Sequence[Submodule]) -> str:
    """It is saved in reports, so it has no folder of the user's machine."""
    if isinstance(entry, type):
        return entry.__name__
    if paths := _paths_of(entry, submodules):
        return repr(paths[0]) if paths[0] else type(entry).__name__
    if isinstance(entry, Integral):
        return str(entry)
    if isinstance(entry, str) and (line := _FILE_AND_LINE.fullmatch(entry)) and line[1]:
        return repr(f"{_file_name(line[1])}:{line[2]}")
    if _is_file_and_line(entry):
        return repr((_file_name(entry[0]), int(entry[1])))
    return repr(entry.node if isinstance(entry, Kept) else entry)


def _modules_around(node: ir.Node, source: Exported) -> set[str]:
    """The paths of every module that it is in. That of the outermost is empty."""
    origins = source.origins.get(str(node.name), ())
    parts = origins[0].call.module.split(".") if origins else []
    return {".".join(parts[:count]) for count in range(len(parts) + 1)}


def _names_of(node: ir.Node, source: Exported, classes: Mapping[str, str]) -> set[str]:
    """Its own name, its op type, the call that made it, and the path and the class of every module that it is in."""
    steps = str(node.name).split("/")  # the nodes of an inlined function are named under its call
    names = {node.op_type, *("/".join(steps[:count]) for count in range(1, len(steps) + 1))}
    names.update(origin.call.name for origin in source.origins.get(str(node.name), ())[:1])
    for path in _modules_around(node, source):
        names.update([path, classes.get(path, "")])
    return names - {""}


class _Finder:
    def __init__(self, source: Exported, model: Model) -> None:
        self._source, self._tables, self._submodules = source, model.tables, model.submodules
        classes = {each.path: each.kind.__name__ for each in model.submodules}
        self._names = {node: _names_of(node, source, classes) for node in source.model.graph.all_nodes()}

    def _with_origins(self, wanted: set[int]) -> list[ir.Node]:
        origins = self._source.origins
        return [
            node
            for node in self._names
            if any(self._tables.origin(origin) in wanted for origin in origins.get(str(node.name), ()))
        ]

    def _on_line(self, number: int, file: str | None) -> list[ir.Node]:
        if found := self._with_origins(origins_on_line(self._tables, number, file)):
            return found
        raise TripyException(f"keep= names line {number}{f' of {file}' if file else ''}, which makes no node.")

    def _named(self, name: str) -> list[ir.Node]:
        found = [node for node, names in self._names.items() if name in names or name.lower() == node.op_type.lower()]
        if found:
            return found
        if line := _FILE_AND_LINE.fullmatch(name):
            return self._on_line(int(line[2]), line[1])
        near = difflib.get_close_matches(name[:200], sorted(set().union(*self._names.values())), 3)
        advice = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise TripyException(f"keep= names {name!r:.200}, which is no node, op type or module of this model.{advice}")

    def find(self, entry: object) -> list[ir.Node]:
        if isinstance(entry, str):
            return self._named(entry)
        if paths := set(_paths_of(entry, self._submodules)):
            return [node for node in self._names if not paths.isdisjoint(_modules_around(node, self._source))]
        if isinstance(entry, Kept):
            return self._named(entry.node.name)
        if isinstance(entry, Node):
            return self._with_origins(set(origins_of(entry)))
        if _is_file_and_line(entry):
            return self._on_line(int(entry[1]), str(entry[0]))
        if isinstance(entry, Integral) and not isinstance(entry, bool):
            return self._on_line(int(entry), None)
        raise TripyException(
            'keep= takes lines such as 12 or ("model.py", 12), modules of this model or their classes, paths such as '
            f'"blocks.3.norm", op types such as "Softmax", and nodes or their names. It got {describe(entry)}.'
        )


def asked_for(keep: object, source: Exported, model: Model) -> dict[ir.Node, str]:
    """Each node with the reason for keeping it. `model` is the one that the user sees."""
    finder, asked = _Finder(source, model), dict[ir.Node, str]()
    for entry in _entries(keep, model):
        asked |= dict.fromkeys(finder.find(entry), f"was asked for, with keep={_shown(entry, model.submodules)}")
    return asked
