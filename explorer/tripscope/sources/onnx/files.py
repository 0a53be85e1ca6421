"""Reads a model's file, in any of ONNX's formats."""

import re
import warnings
from pathlib import Path

import onnx
import onnx.parser
from google.protobuf import json_format, message, text_format  # type: ignore[import-untyped,unused-ignore]

from tripscope.sources.onnx.external import take_external_data
from tripscope.sources.onnx.formats import FORMATS
from tripscope.sources.onnx.graphs import Malformed
from tripscope.sources.onnx.limits import MOST_BYTES, check_size
from tripscope.sources.onnx.source import OnnxSource
from tripscope.sources.onnx.splitting import split
from tripscope_core.base.dtypes import Array
from tripscope_core.base.files import check_readable

MOST_TEXT_BYTES = 64 << 20
_DEEPEST_BRACKETS = 100  # ONNX's parser of text recurses in C++, where too deep a file would kill the process
_BRACKET_OR_SKIPPED = re.compile(r'"(?:[^"\\]|\\.)*+"?|#.*|=>|[{(<\[\]>)}]')
_LFS_POINTER = b"version https://git-lfs"
_TEXT_ERRORS = (onnx.parser.ParseError, text_format.Error, json_format.Error, ValueError, IndexError, RuntimeError)


def _read_binary(path: Path) -> tuple[onnx.ModelProto, dict[bytes, Array]]:
    if (size := path.stat().st_size) > MOST_BYTES:
        raise Malformed(f"it has {size:,} bytes, and the limit is {MOST_BYTES:,}. Save the weights as external data")
    with path.open("rb") as file:
        data, weights = split(file, size)
    if data.startswith(_LFS_POINTER):
        raise Malformed("it is a Git LFS pointer, not the model. Fetch that with `git lfs pull`")
    try:
        return onnx.ModelProto.FromString(data), weights
    except message.DecodeError:
        raise Malformed("it is not an ONNX model, or is cut short, damaged or nested too deeply") from None


def _check_brackets(text: str) -> None:
    depth = 0
    for found in _BRACKET_OR_SKIPPED.finditer(text):
        if found[0] in "{(<[":
            depth += 1
        elif found[0] in "})>]":
            depth = max(depth - 1, 0)
        if depth > _DEEPEST_BRACKETS:
            raise Malformed(f"its brackets nest more than {_DEEPEST_BRACKETS} deep, which is the limit")


def _read_text(path: Path, form: str) -> onnx.ModelProto:
    if (size := path.stat().st_size) > MOST_TEXT_BYTES:
        raise Malformed(f"it has {size:,} bytes, and the limit for text is {MOST_TEXT_BYTES:,}. Save it as .onnx")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise Malformed("its suffix stands for text, and it is not UTF-8. Name a binary model .onnx") from None
    _check_brackets(text)
    try:
        with warnings.catch_warnings(action="ignore"):  # that the format is experimental
            return onnx.load_model_from_string(text, format=form)
    except _TEXT_ERRORS as error:
        said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        cause = " ".join(said.split())[:300].removesuffix(".")
        raise Malformed(f"it is not an ONNX model in the format {form}: {cause}") from None


def read_source(path: Path) -> OnnxSource:
    """Raises Malformed or OSError. A file with any other suffix than ONNX's own is read as JSON."""
    check_readable(path)
    form = FORMATS.get(path.suffix.lower(), "json")
    model, weights = _read_binary(path) if form == "protobuf" else (_read_text(path, form), {})
    if not model.graph.output:
        raise Malformed("it is not an ONNX model, or its graph has no outputs")
    check_size(model)
    path = path.absolute()
    external = take_external_data(model, path)
    return OnnxSource(serialized(model), weights | external.weights, (path, *external.files), tuple(external.absent))


def serialized(model: onnx.ModelProto) -> bytes:
    try:
        data: bytes = model.SerializeToString()
    except message.EncodeError:
        raise Malformed("what it holds beside its large initializers passes protobuf's limit of 2 GiB") from None
    return data
