"""Opens a program that `torch.export` made. It is exported again, and so goes the same way as any module."""

import io
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import torch

from tripscope.report.findings import Finding
from tripscope.sources.onnx.recorded import RecordedTables
from tripscope.sources.torch.archive import Archive, Argument, Range, read_archive
from tripscope.sources.torch.call import ModuleCall, info_of
from tripscope.sources.torch.model import TorchModel
from tripscope.sources.torch.nesting import leaves, unique
from tripscope.sources.torch.replaying import SavedProgram, is_tensor_input
from tripscope.sources.torch.tensors import dtype_name
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath
from tripscope_core.base.origins import NO_STACK
from tripscope_core.network.definition import Options
from tripscope_core.trace.inputs import InputInfo, NamedDimension

#: A dim that was exported with no upper bound may grow to this many times the size that it was exported at.
_DEFAULT_GROWTH = 4
_UNBOUNDED = Range(None, None)
_SYMBOL = re.compile(r"Symbol\('(s\d+)'[^()]*\)")
_DERIVED = re.compile(rf"(?:Add\()?(?:Mul\(Integer\((\d+)\), )?{_SYMBOL.pattern}\)?(?:, Integer\((-?\d+)\)\))?")
_DAMAGE = (KeyError, IndexError, TypeError, AttributeError, RuntimeError, EOFError, zlib.error, msgspec.DecodeError)


class _Inputs:
    """The tensors that a saved program takes."""

    def __init__(self, archive: Archive, shapes: Mapping[str, Any]) -> None:
        self._archive = archive
        self.infos: dict[str, InputInfo] = {}
        self.defaults: dict[str, str] = {}  # a phrase for each dim that got a bound from us
        given = [spec for spec in archive.signature.input_specs if "user_input" in spec or "constant_input" in spec]
        for spec, path in zip(given, archive.input_paths, strict=True):
            if not is_tensor_input(spec):
                continue
            saved_name = spec["user_input"]["arg"]["as_tensor"]["name"]
            meta, name = archive.graph.tensor_values[saved_name], unique(path, self.infos)
            dtype = np.dtype(dtype_name(meta.torch_dtype))
            if isinstance(shape := shapes.get(name), InputInfo):
                self.infos[name] = shape
            else:
                dims = [self._dim(size, name, axis) for axis, size in enumerate(meta.sizes)] if shape is None else shape
                self.infos[name] = info_of(dims, dtype, name)
        if unknown := [name for name in shapes if name not in self.infos]:
            raise TripyException(f"There is no input {unknown[0]!r}. The inputs are {', '.join(self.infos)}.")

    def _dim(self, size: Argument, name: str, axis: int) -> Any:
        if "as_int" in size:
            return size["as_int"]
        opt, symbol = size["as_expr"]["hint"]["as_int"], _SYMBOL.fullmatch(size["as_expr"]["expr_str"])
        bounds = self._range(size["as_expr"]["expr_str"])
        low = min(max(bounds.min_val or 1, 1), opt)
        high = max(bounds.max_val or _DEFAULT_GROWTH * opt, opt)
        if not bounds.max_val:
            label = symbol[1] if symbol else f"{name}.shape[{axis}]"
            self.defaults[label] = f"{label} = {opt} (from {low} to {high})"
        return NamedDimension(symbol[1], low, opt, high) if symbol else (low, opt, high)

    def _range(self, expression: str) -> Range:
        """Of a symbol, or of a dim that was derived from one, such as `2 * n + 1`."""
        if not (found := _DERIVED.fullmatch(expression)):
            return _UNBOUNDED
        factor, offset = int(found[1] or 1), int(found[3] or 0)
        bounds = self._archive.ranges.get(found[2], _UNBOUNDED)
        return Range(*(None if end is None else factor * end + offset for end in (bounds.min_val, bounds.max_val)))


def _model_of(file: IO[bytes], name: str, shapes: Any, options: Options) -> TorchModel:
    if not isinstance(shapes or {}, Mapping):
        raise TripyException("For a saved program, `shapes` must be a dict by the names of its inputs.")
    archive, tables = read_archive(file), RecordedTables()
    inputs = _Inputs(archive, shapes or {})
    call = ModuleCall(SavedProgram(archive, list(inputs.infos), tables.stack_from), "forward", (), inputs.infos)
    call.name, call.entry = name, NO_STACK
    if len(archive.examples) == len(inputs.infos) and not shapes:
        call.examples.replace(archive.examples)
    notes = []
    if inputs.defaults:
        stated = f"Dynamic dims with no upper bound got a default one: {', '.join(inputs.defaults.values())}."
        notes.append(
            Finding.of_kind("default-shape", f"{stated} To choose it, give shapes, or --shape on the command line.")
        )
    return TorchModel(call, options, tables, notes)


def _reading(file: IO[bytes], name: str, what: str, shapes: Any, options: Options) -> TorchModel:
    try:
        return _model_of(file, name, shapes, options)
    except zipfile.BadZipFile:
        raise TripyException(f"Cannot open {what}: it is not a whole archive from torch.export.save.") from None
    except _DAMAGE as error:
        raise TripyException(f"Cannot open {what}: it is damaged ({error!r:.200}).") from None
    except ValueError as error:
        raise TripyException(f"Cannot open {what}: {error}. Explore the module itself instead.") from None


def open_program(
    path: StrPath,
    shapes: Any = None,
    examples: Any = None,
    optimization_level: int = 3,
    target: Any = None,
    **others: Any,
) -> TorchModel:
    if others:
        raise TripyException(f"Only an ONNX model takes {' and '.join(others)}, and {path} is a saved program.")
    file, options = Path(path), Options.at_level(optimization_level, target)
    with file.open("rb") as opened:
        model = _reading(opened, file.stem.encode(errors="replace").decode(), str(path), shapes, options)
    model.files = [file.absolute()]
    if examples is not None:
        model.examples.replace(examples)
    return model


def explore_program(
    program: torch.export.ExportedProgram, args: Sequence[Any], kwargs: Mapping[str, Any], options: Options
) -> TorchModel:
    """Takes the program's tensors, since its other arguments are fixed. By default it keeps its own examples."""
    torch.export.save(program, file := io.BytesIO())
    model = _reading(file, "program", "the exported program", None, options)
    if args or kwargs:
        in_order = [leaf for _, leaf in leaves(list(args), "")]
        if len(in_order) > len(names := list(model.examples.infos)):
            raise TripyException(f"The program takes {len(names)} tensor(s), and was given {len(in_order)}.")
        model.examples.replace({**dict(zip(names, in_order, strict=False)), **kwargs})
    return model
