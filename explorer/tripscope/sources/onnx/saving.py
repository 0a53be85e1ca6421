"""Writes a source as an ONNX file, whole or not at all. External data goes into one file beside it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import onnx

from tripscope.sources.onnx.graphs import all_tensors, nodes_with_functions
from tripscope.sources.onnx.limits import MOST_BYTES
from tripscope.sources.onnx.recorded import drop_source_text
from tripscope.sources.onnx.source import OnnxSource
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import is_one_of, replacing

_PAGE = 4096  # ONNX asks for offsets that can be mapped
_BYTES_TO_FRAME_A_TENSOR = 64


def _write_data(tensors: Sequence[onnx.TensorProto], source: OnnxSource, file: BinaryIO, location: str) -> None:
    for tensor in tensors:
        large = source.data_of(tensor)
        data = memoryview(tensor.raw_data) if large is None else large.data
        file.write(bytes(-file.tell() % (_PAGE if len(data) >= _PAGE else 8)))
        entries = {"location": location, "offset": file.tell(), "length": len(data)}
        file.write(data)
        tensor.ClearField("raw_data")
        tensor.ClearField("external_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=str(value))


def write_source(source: OnnxSource, path: Path, with_text: bool = True, read_from: Sequence[Path] = ()) -> None:
    """What was external data stays so, and past protobuf's limit all large tensors become so.

    Without `with_text`, recorded stacks keep only their files and line numbers. No file of `read_from` is replaced.
    """
    model = source.model()
    if not with_text:
        drop_source_text(nodes_with_functions(model))
    tensors = [(tensor, source.data_of(tensor)) for tensor in all_tensors(model)]
    inner = [
        data.size + _BYTES_TO_FRAME_A_TENSOR
        for tensor, data in tensors
        if data is not None and not tensor.external_data
    ]
    fits, external = len(source.serialized) + sum(inner) <= MOST_BYTES, []
    for tensor, data in tensors:
        if tensor.external_data or (data is not None and not fits):
            external.append(tensor)
        elif data is not None:
            tensor.raw_data = data.tobytes()
    if not external:
        with replacing(path) as file:
            file.write(model.SerializeToString())
        return
    data_path = path.with_name(f"{path.name}.data")
    if is_one_of(data_path, read_from):
        raise TripyException(f"The model was read from {data_path}, and saving would replace it. Choose another name.")
    with replacing(path) as file, replacing(data_path) as data_file:
        _write_data(external, source, data_file, data_path.name)
        file.write(model.SerializeToString())
        file.flush()
        os.fsync(file.fileno())  # so that a full disk is noticed before the earlier data is replaced
