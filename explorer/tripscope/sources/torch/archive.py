"""Reads what `torch.export.save` wrote, as data alone.

`torch.export.load` runs code from the file: it unpickles, and it evaluates the text of sizes and guards. This reads
only the JSON and the raw weights, and the example inputs through PyTorch's restricted unpickler.
"""

import io
import zipfile
from contextlib import suppress
from typing import IO, Any, NamedTuple

import msgspec
import torch
from torch._export.serde.serialize import _SERIALIZE_TO_TORCH_DTYPE
from torch.utils._pytree import tree_leaves

from tripscope.sources.torch.saved_names import CallSignature, NamedTupleFields, input_paths, output_paths

#: Has one key, such as "as_int" or "as_tensor", which says what its value is.
Argument = dict[str, Any]

_SCHEMA_VERSION = 8
#: PyTorch compresses nothing. An archive that was packed again may grow this many times, beyond a first 64 MiB.
_MOST_GROWTH = 20


class NamedArgument(msgspec.Struct):
    name: str
    arg: Argument


class Node(msgspec.Struct):
    target: str
    inputs: list[NamedArgument]
    outputs: list[Argument]
    metadata: dict[str, str]


class TensorMeta(msgspec.Struct):
    dtype: int
    sizes: list[Argument]
    strides: list[Argument]
    storage_offset: Argument

    @property
    def torch_dtype(self) -> torch.dtype:
        return _SERIALIZE_TO_TORCH_DTYPE[self.dtype]


class Graph(msgspec.Struct):
    inputs: list[Argument]
    outputs: list[Argument]
    nodes: list[Node]
    tensor_values: dict[str, TensorMeta]


class Signature(msgspec.Struct):
    input_specs: list[dict[str, dict[str, Any]]]
    output_specs: list[dict[str, dict[str, Any]]]


class Range(msgspec.Struct):
    min_val: int | None
    max_val: int | None


class _ModuleCall(msgspec.Struct):
    signature: CallSignature | None = None


class _GraphModule(msgspec.Struct):
    graph: Graph
    signature: Signature
    module_call_graph: list[_ModuleCall]  # the outermost module comes first
    treespec_namedtuple_fields: dict[str, NamedTupleFields] = {}


class _Program(msgspec.Struct):
    graph_module: _GraphModule
    range_constraints: dict[str, Range]
    schema_version: dict[str, int]


class _Payload(msgspec.Struct):
    path_name: str
    use_pickle: bool
    tensor_meta: TensorMeta | None


class _Payloads(msgspec.Struct):
    config: dict[str, _Payload]


class Archive(NamedTuple):
    graph: Graph
    signature: Signature
    input_paths: list[str]  # one for each input that the user gives, tensor or constant
    output_paths: list[str]  # likewise, for each that the user gets
    ranges: dict[str, Range]
    weights: dict[str, torch.Tensor]
    examples: list[torch.Tensor]  # none if they cannot be read safely


def _read_weights(archive: zipfile.ZipFile, folder: str, listing: str) -> dict[str, torch.Tensor]:
    weights, files = {}, dict[str, bytearray]()
    for name, each in msgspec.json.decode(archive.read(f"{folder}/{listing}"), type=_Payloads).config.items():
        if each.use_pickle or (meta := each.tensor_meta) is None:
            raise ValueError(f"{name!r:.80} is stored as a pickle, which cannot be read without running code from it")
        if each.path_name not in files:
            files[each.path_name] = bytearray(archive.read(f"{folder}/{each.path_name}"))
        data, dtype = files[each.path_name], meta.torch_dtype
        flat = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
        sizes, strides = ([each["as_int"] for each in listed] for listed in (meta.sizes, meta.strides))
        weights[name] = flat.as_strided(sizes, strides, meta.storage_offset["as_int"])
    return weights


def _read_examples(data: bytes) -> list[torch.Tensor]:
    with suppress(Exception):  # they hold objects of other classes, or there are none
        found = tree_leaves(torch.load(io.BytesIO(data), map_location="cpu", weights_only=True))
        return [each for each in found if isinstance(each, torch.Tensor)]
    return []


def read_archive(file: IO[bytes]) -> Archive:
    """A file that is something else, or is damaged, raises whatever its reader does."""
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        if sum(each.file_size - _MOST_GROWTH * each.compress_size for each in entries) > 64 << 20:
            raise ValueError(f"it would unpack to more than {_MOST_GROWTH} times its size")
        names, model = archive.namelist(), "/models/model.json"
        root = next((name.removesuffix(model) for name in names if name.endswith(model)), None)
        if root is None or f"{root}/data/weights/model_weights_config.json" not in names:
            raise ValueError("it holds no exported program, or is from an older PyTorch that pickled the weights")
        program = msgspec.json.decode(archive.read(root + model), type=_Program)
        if (version := program.schema_version["major"]) != _SCHEMA_VERSION:
            raise ValueError(f"its format has version {version}, and tripscope reads version {_SCHEMA_VERSION}")
        weights = _read_weights(archive, f"{root}/data/weights", "model_weights_config.json")
        weights |= _read_weights(archive, f"{root}/data/constants", "model_constants_config.json")
        examples = _read_examples(archive.read(f"{root}/data/sample_inputs/model.pt"))
    module = program.graph_module
    call, named_tuples = module.module_call_graph[0].signature, module.treespec_namedtuple_fields
    if call is None:
        raise ValueError("it does not say how its program is called")
    inputs, outputs = input_paths(call, named_tuples), output_paths(call, named_tuples)
    return Archive(module.graph, module.signature, inputs, outputs, program.range_constraints, weights, examples)
