"""Nodes that NVIDIA's parser accepts, and translates into something other than what ONNX defines.

These can be told from a node alone. ONNX's node cases keep the list true for the pinned TensorRT-RTX.
"""

from collections.abc import Callable

import onnx

from tripscope.report.findings import Finding, Place
from tripscope.sources.onnx.functions import callee, confusable_or_calling_one
from tripscope.sources.onnx.graphs import Attributes, all_nodes
from tripscope.sources.onnx.outline import Outline


def _may_start_in_padding(node: Attributes) -> bool:
    kernel = node.get("kernel_shape", [])
    after = node.get("pads", [])[len(kernel) :] or [0] * len(kernel)
    windows = zip(kernel, node.get("strides", []) or [1] * len(kernel), after, strict=False)
    return bool(node.get("ceil_mode", 0)) and any(stride + padding > size for size, stride, padding in windows)


#: The ops, when it happens, and the rest of the sentence "NVIDIA's parser ...".
_DEPARTURES: list[tuple[set[str], Callable[[Attributes], bool], str]] = [
    (
        {"Trilu"},
        lambda node: "upper" not in node,
        "keeps the lower triangle where `upper` is not set, and ONNX the upper one. Set upper=1",
    ),
    (
        {"Attention"},
        lambda node: max(node.get("left_window_size", -1), node.get("right_window_size", -1)) >= 0,
        "ignores the window sizes. Use a mask",
    ),
    ({"Attention"}, lambda node: any(node.inputs[6:7]), "ignores `nonpad_kv_seqlen`. Use a mask"),
    (
        {"RNN", "GRU", "LSTM"},
        lambda node: node.get("layout", 0) != 0,
        "ignores layout=1, and steps through the batch. Transpose around a node with layout=0",
    ),
    ({"SpaceToDepth"}, lambda node: node.get("mode", b"DCR") != b"DCR", "ignores `mode`, and always orders as DCR"),
    ({"MeanVarianceNormalization"}, lambda node: "epsilon" in node, "ignores `epsilon`, and uses 1e-9"),
    ({"HammingWindow"}, lambda node: node.opset >= 29, "ignores `alpha` and `beta`, and uses 25/46 and 21/46"),
    (
        {"GlobalLpPool", "LpPool"},
        lambda node: node.get("p", 2) % 2 == 1,
        "takes no absolute values, so negative elements count wrongly. Put an Abs before it",
    ),
    (
        {"MaxPool", "AveragePool"},
        _may_start_in_padding,
        "keeps a last window that starts in the padding, which ONNX drops. At some sizes the result is one longer",
    ),
    ({"NonMaxSuppression"}, lambda node: True, "orders the boxes of an image by score, and ONNX by class first"),
]


def _confusable_calls(model: onnx.ModelProto, outline: Outline) -> dict[int, str]:
    if not (mistaken_for := confusable_or_calling_one(model)):
        return {}
    return {
        index: f"NVIDIA's parser tells functions apart by name alone, and would use {mistaken_for[callee(node)]} here. "
        "tripscope has renamed them in its own copy, so what it shows is right. Before you build the file elsewhere, "
        "inline its functions with onnx_ir.passes.common.InlinePass."
        for index, node in zip(outline.in_model_order, all_nodes(model.graph.node), strict=True)
        if callee(node) in mistaken_for
    }


def departures(model: onnx.ModelProto, outline: Outline) -> list[Finding]:
    """The model's functions must still have their own names."""
    calls, findings = _confusable_calls(model, outline), []
    for index, node in enumerate(outline.nodes):
        sentences = [calls[index]] if index in calls else []
        for kinds, applies, words in _DEPARTURES:
            if node.kind in kinds and node.settings and applies(node.settings):
                sentences.append(f"NVIDIA's parser {words}.")
        if sentences:
            message = f"{node.name} ({node.kind}): {' '.join(sentences)}"
            findings.append(Finding.of_kind("departure", message, node.stack, Place("onnx", index)))
    return findings
