"""Reads the layers from the JSON of TensorRT's engine inspector, which `trtexec --exportLayerInfo` also writes.

The versions from 8.2 to 11 differ in their keys, and none states its version.
"""

import re
from typing import Annotated, Any

import msgspec

from tripscope_core.listing.layers import EngineLayer, EngineTensor

_DTYPE_IN_PROSE = re.compile(r"\b(?:[FB]P?F?\d+|U?Int\d+|Bool|Half|Float|BFloat16|E8M0)\b", re.IGNORECASE)
_READ = {"Name", "LayerType", "Inputs", "Outputs", "Constants", "TacticName", "Metadata"}
_Size = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class _Tensor(msgspec.Struct, rename="pascal"):
    name: str = ""
    dimensions: Annotated[list[_Size | str], msgspec.Meta(max_length=16)] = []
    both: str = msgspec.field(default="", name="Format/Datatype")
    format: str = ""
    datatype: str = ""
    data_type: str = ""

    def read(self) -> EngineTensor:
        in_prose = _DTYPE_IN_PROSE.search(self.both or self.format)
        dtype = self.datatype or self.data_type or (in_prose[0] if in_prose else "")
        shape = tuple(size if isinstance(size, int) and size >= 0 else -1 for size in self.dimensions)
        return EngineTensor(self.name, shape, dtype, self.format or ("" if self.both == dtype else self.both))


class _Layer(msgspec.Struct, rename="pascal"):
    name: str
    layer_type: str = ""
    inputs: list[_Tensor] = []
    constants: list[_Tensor] = []
    outputs: list[_Tensor] = []
    tactic_name: str = ""
    metadata: str | None = ""


class _Engine(msgspec.Struct, rename="pascal"):
    layers: list[_Layer | str]
    bindings: list[_Tensor | str] | None = None
    io_tensors: list[_Tensor | str] | None = msgspec.field(default=None, name="I/O Tensors")


def _layer(layer: _Layer | str, raw: Any) -> EngineLayer:
    if isinstance(layer, str):
        return EngineLayer(layer, "", [], [], [], "", "")
    inputs, constants, outputs = (
        [each.read() for each in side] for side in (layer.inputs, layer.constants, layer.outputs)
    )
    rest = {key: value for key, value in raw.items() if key not in _READ}
    return EngineLayer(
        layer.name, layer.layer_type, inputs, constants, outputs, layer.tactic_name, layer.metadata or "", rest
    )


def read_inspection(data: Any) -> tuple[list[EngineLayer], list[str] | None]:
    """The layers, and the names of the engine's inputs and outputs if they are given. Raises ValueError.

    An engine that was built without detailed verbosity has layers with a name and nothing else.
    """
    data = {"Layers": data} if isinstance(data, list) else data
    engine = msgspec.convert(data, _Engine)
    ports = engine.io_tensors or engine.bindings
    names = [port if isinstance(port, str) else port.name for port in ports] if ports else None
    return list(map(_layer, engine.layers, data["Layers"])), names
