"""The layers of a build whose model is not at hand. Each ONNX node that they name becomes an origin with no source."""

from collections.abc import Sequence

from msgspec.structs import replace

from tripscope.report.engine import LinkedLayer
from tripscope.report.layers import FusedOp, layer_node, main_module
from tripscope.report.operations import PRODUCTS
from tripscope.report.origins import call_of
from tripscope.report.schema.tables import CallRecord
from tripscope.report.tables import Tables
from tripscope.sources.trtexec import layer_names
from tripscope.sources.trtexec.exported_work import exported_work
from tripscope_core.listing.kernel_names import is_copy
from tripscope_core.listing.layers import EngineLayer

_TRAFFIC = {**dict.fromkeys(PRODUCTS, 2), "Quantize": 0, "Dequantize": 0}


def _traffic(operations: Sequence[str]) -> list[int]:
    """Which node reads which tensor is not known. A product reads the most, and folded quantizers read nothing."""
    if PRODUCTS.isdisjoint(operations):
        return [1] * len(operations)
    return [_TRAFFIC.get(name, 1) for name in operations]


def layers_without_model(layers: Sequence[EngineLayer], tables: Tables) -> list[LinkedLayer]:
    origins = {call_of(tables, origin).name: origin for origin in range(len(tables.origins))}
    linked = []
    for layer, work in zip(layers, exported_work(layers), strict=True):
        owners, inferred = layer_names.owners(layer)
        for owner in owners:
            if owner.name not in origins:
                origins[owner.name] = len(tables.origins)
                tables.calls.append(CallRecord(owner.name, owner.module, []))
                tables.origins.append(len(tables.calls) - 1)
        operations = layer_names.operations([owner.name for owner in owners])
        ops = [
            FusedOp(operation, [owner.name], [origins[owner.name]], None, traffic)
            for owner, operation, traffic in zip(owners, operations, _traffic(operations), strict=True)
        ]
        node = layer_node(layer, work, ops, added=is_copy(layer.name))
        linked.append(LinkedLayer(layer, replace(node, module=main_module(node, tables), inferred=inferred)))
    return linked
