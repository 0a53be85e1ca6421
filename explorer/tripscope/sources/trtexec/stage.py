"""Makes the engine stage of a build that trtexec has described, and the findings about its files."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from tripscope.base.plain_text import printable, shorten
from tripscope.report.engine import LinkedLayer, engine_stage
from tripscope.report.findings import Finding
from tripscope.report.layers import tensor_type
from tripscope.report.schema.stages import MemoryRecord, StageNode, StageRecord
from tripscope.report.tables import Tables
from tripscope.sources.trtexec.linking.edges import with_model_edges
from tripscope.sources.trtexec.linking.linker import link_layers
from tripscope.sources.trtexec.linking.links import Links
from tripscope.sources.trtexec.linking.ports import OtherModel, check_outputs, graph_at, paired_inputs
from tripscope.sources.trtexec.listed_ports import engine_inputs, engine_outputs
from tripscope.sources.trtexec.reading.merging import layers_that_ran
from tripscope.sources.trtexec.reading.records import MAX_LAYERS, Export, Listing, Setting, file_names
from tripscope.sources.trtexec.with_model import layers_with_model
from tripscope.sources.trtexec.without_model import layers_without_model
from tripscope_core.base.errors import TripyException
from tripscope_core.listing.kernel_names import is_opaque
from tripscope_core.listing.layers import EngineLayer, EngineTensor

_FLAG = "--profilingVerbosity=detailed"
_NAMES_ONLY = f"The layers are bare names, with no types, shapes or edges. Build the engine with {_FLAG} to get them."
_EDGES_INFERRED = (
    f"Some layers are bare names, so the edges and shapes are the model's. {_FLAG} gives the engine's own."
)
_NO_LAYERS = "No layers are listed. Run trtexec with --dumpLayerInfo --dumpProfile to get them."


def _parameter(value: Any) -> str:
    return shorten(printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)), 300)


def _with_parameters(linked: LinkedLayer) -> LinkedLayer:
    layer = linked.layer
    stated = {**layer.parameters, "Metadata": layer.metadata} if layer.metadata.strip() else layer.parameters
    attributes = linked.node.attributes | {printable(key): _parameter(value) for key, value in stated.items()}
    return linked._replace(node=replace(linked.node, attributes=attributes))


def _input_node(tensor: EngineTensor, of_model: StageNode | None) -> StageNode:
    name, attributes = printable(tensor.name), {"format": printable(tensor.format)} if tensor.format else {}
    origins = of_model.origins if of_model else []
    return StageNode(name, "input", name, "input", "", [], [tensor_type(tensor)], attributes, origins, 0)


def _target(setting: Setting) -> str | None:
    if setting.gpu and setting.compute_capability:
        return f"{setting.gpu} ({setting.compute_capability})"
    return setting.gpu


def _provenance(export: Export) -> list[str]:
    setting = export.setting
    made = f"Built by {setting.tensorrt}" if setting.tensorrt else "Built"
    if setting.gpu:
        made += f" for {_target(setting)}"
    if setting.gpu and setting.gpu_mebibytes:
        made += f" with {setting.gpu_mebibytes:,} MiB"
    files = f"trtexec's {file_names(*export.paths)}"
    sentences = [f"{made}, and read from {files}." if setting.tensorrt or setting.gpu else f"Read from {files}."]
    if setting.context_mebibytes is not None:
        sentences.append(f"Its execution context took {setting.context_mebibytes:g} MiB.")
    return sentences


def _findings(export: Export, layers: Sequence[EngineLayer], has_model: bool) -> list[Finding]:
    found = [Finding.of_kind("incomplete-log", message) for message in export.shortfalls]
    if not layers:
        found.append(Finding.of_kind("no-layers", _NO_LAYERS))
    elif not all(layer.kind for layer in layers):
        found.append(Finding.of_kind("names-only", _EDGES_INFERRED if has_model else _NAMES_ONLY))
    if count := sum(is_opaque(layer.name) for layer in layers):
        message = (
            f"{count} of the layers {'is' if count == 1 else 'are'} opaque: TensorRT reports a whole "
            "{ForeignNode[...]} region as one, so there is no telling what is slow inside. "
            f"TensorRT 10 with {_FLAG} lists the kernels of a region that runs on the GPU."
        )
        found.append(Finding.of_kind("opaque", message))
    return found


def _linked_stage(links: Links, inputs: dict[str, EngineTensor], outputs: Iterable[str], tables: Tables) -> StageRecord:
    graph = links.graph
    linked = list(map(_with_parameters, layers_with_model(links, tables)))
    paired = paired_inputs(graph.stage, list(inputs))
    nodes = {name: _input_node(tensor, paired.get(name)) for name, tensor in inputs.items()}
    summary = f"Its batch is {graph.batch} times the model's." if graph.batch != 1 else ""
    if all(layer.kind for layer in links.layers):
        return engine_stage(summary, nodes, linked, outputs)
    own = {node.label: replace(node, name=node.label) for node in graph.nodes if node.role == "input"}
    own |= {node.label: nodes[name] for name, node in paired.items()}
    return with_model_edges(engine_stage(summary, own, linked, ()), links)


def describe_build(
    export: Export, model: StageRecord | None, tables: Tables, name: str
) -> tuple[StageRecord, list[Finding]]:
    """`model` is the stage that trtexec was given, and `name` that of the exploration. Raises for another model."""
    listing, chosen, profiles = layers_that_ran(export)
    if listing and not 0 < len(listing.layers) <= MAX_LAYERS:
        raise TripyException(
            f"{listing.path} lists {len(listing.layers):,} layers, and an engine must have from 1 to {MAX_LAYERS:,}."
        )
    listing = listing or Listing(export.paths[-1], [])
    layers, setting = listing.layers, export.setting
    if export.rows and not export.rows.is_whole and not export.listing:
        raise TripyException(
            f"{export.rows.path} lacks some rows: their percentages add up to less than 100. Give the whole file, or "
            "give the file from --exportLayerInfo with it, so that the layers with no time are known."
        )
    inputs, outputs = engine_inputs(listing, setting), engine_outputs(listing, setting)
    findings = _findings(export, layers, bool(model))
    if model:
        try:
            graph = graph_at(model, {key: tensor.shape for key, tensor in inputs.items()})
            check_outputs(graph, outputs)
            links = link_layers(graph, layers) if layers else Links(graph, [], [])
        except OtherModel as difference:
            raise TripyException(
                f"{listing.path} is of another engine, and of another model than {name}: {difference}."
            ) from None
        stage = _linked_stage(links, inputs, outputs, tables)
        for doubt in links.doubts:
            message = f"The build fits the model only in part: {doubt}. Check that trtexec was given this model."
            findings.append(Finding.of_kind("partial-fit", message))
    else:
        linked = list(map(_with_parameters, layers_without_model(layers, tables)))
        stage = engine_stage("", {key: _input_node(tensor, None) for key, tensor in inputs.items()}, linked, outputs)
    sentences = [*_provenance(export), stage.summary]
    if profiles > 1:
        sentences.append(f"It has {profiles} optimization profiles, and these are the layers of profile {chosen}.")
    sentences += [each.message for each in findings if each.kind in ("names-only", "no-layers")]
    memory = setting.memory and MemoryRecord(*(min(size, 2**53) for size in setting.memory))
    return replace(stage, summary=" ".join(filter(None, sentences)), target=_target(setting), memory=memory), findings
