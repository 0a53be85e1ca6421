"""The file of a saved Executable. docs/formats.md describes it."""

import base64
import itertools
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath, as_path, read_file, replacing
from tripscope_core.base.json_text import MAX_NESTING, parse_json
from tripscope_core.base.origins import capture_stack
from tripscope_core.compiling.module_compilation import ModuleCompilation
from tripscope_core.frontend.signature import Place
from tripscope_core.mlir.module import Module
from tripscope_core.network.definition import Options
from tripscope_core.trace.graph import Graph
from tripscope_core.trace.shapes import Shapes, known_dims

FORMAT, VERSION = "tripscope-executable", 1

_NO_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|//.*|->|\s')  # strings, comments, arrows and spaces
_INLINE_SIZES = re.compile(r"dense<[^<>]*+>:tensor<((?:[0-9]++x)*+)")
_MOST_INLINE = 1024  # larger constants are among the weights
#: The target is not among them, because a file is built for the machine that loads it.
_SAVED_OPTIONS = ("optimization_level", "allow_tf32")


def write(path: StrPath, compilation: ModuleCompilation, places: Sequence[Place], returns_sequence: bool) -> None:
    for argument, keys in places:
        if not all(isinstance(key, (str, int)) for key in keys):
            raise TripyException(
                f"Only str and int keys can be saved, but an input is at {list(keys)} in {argument!r}."
            )
    head = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": [place._asdict() for place in places],
        "returns_sequence": returns_sequence,
        "options": {name: getattr(compilation.options, name) for name in _SAVED_OPTIONS},
        "mlir": compilation.module.print(locations=False),
    }
    with suppress(OSError, ValueError):  # `replacing` then names the cause
        as_path(path).parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:  # one weight at a time, so as never to hold them all twice
        file.write(f'{json.dumps(head)[:-1]}, "weights": {{'.encode())
        for index, (name, data) in enumerate(compilation.module.weights.items()):
            separator = ", " if index else ""
            file.writelines([f'{separator}{json.dumps(name)}: "'.encode(), base64.b64encode(data.data), b'"'])
        file.write(b"}}\n")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise TripyException(otherwise)


def _check_text(mlir: str) -> None:
    """Refuses what would kill the process: MLIR's parser recurses, and one value can stand for any number of them."""
    bare = _NO_STRUCTURE.sub("", mlir)
    steps = (1 if bracket in "([{<" else -1 for bracket in re.findall(r"[][(){}<>]", bare))
    _require(max(itertools.accumulate(steps), default=0) <= MAX_NESTING, "its MLIR is nested too deeply.")
    for sizes in _INLINE_SIZES.findall(bare):
        count = 1
        for size in re.findall("[0-9]+", sizes):
            count = min(count * int(size), _MOST_INLINE + 1)
        _require(count <= _MOST_INLINE, "a constant in its MLIR has too many elements.")


def _check_shapes(graph: Graph) -> None:
    shapes = Shapes(at_opt=True)
    for op in (*graph.inputs, *graph.ops):
        sizes, dims = shapes.add(op).shape, op.dims
        pairs = zip(dims, known_dims(sizes), strict=False)
        fits = len(dims) == len(sizes) and all(None in pair or pair[0] == pair[1] for pair in pairs)
        _require(fits, f"the type of a {op.prim.name} does not fit its operands.")


def _restore(saved: dict[str, Any]) -> tuple[ModuleCompilation, list[Place], bool]:
    weights, options = saved["weights"], Options(*(saved["options"][name] for name in _SAVED_OPTIONS))
    level, allow_tf32 = options.optimization_level, options.allow_tf32  # either may have been saved as 1 or as true
    _require(isinstance(level, int) and 0 <= level <= 5 and isinstance(allow_tf32, int), "its options are wrong.")
    _require(isinstance(saved["returns_sequence"], bool), "a flag is neither true nor false.")
    for name in weights:
        weights[name] = base64.b64decode(weights[name], validate=True)
    _check_text(saved["mlir"])
    module = Module.parse(saved["mlir"], weights)
    _check_shapes(module.graph)
    places = [Place(each["argument"], tuple(each["keys"])) for each in saved["inputs"]]
    names = [*module.graph.infos, *(place.argument for place in places)]
    _require(
        len(places) == len(module.graph.inputs) == len(module.graph.infos)
        and all(isinstance(name, str) for name in names)
        and all(isinstance(key, (str, int)) for place in places for key in place.keys),
        "its inputs do not match its MLIR.",
    )
    return ModuleCompilation(module, options, capture_stack()), places, saved["returns_sequence"]


def read(path: StrPath) -> tuple[ModuleCompilation, list[Place], bool]:
    saved = parse_json(read_file(path), path)
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise TripyException(f"{path} is not an executable that tripscope saved.")
    if (version := saved.get("version")) != VERSION:
        raise TripyException(f"{path} has format version {version!s:.40}, and this tripscope reads {VERSION}.")
    try:
        return _restore(saved)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, TripyException) as error:
        raise TripyException(f"{path} is damaged: {getattr(error, 'message', repr(error)):.1000}") from None
