"""What a module does that its user is unlikely to want in an engine: training, and keeping state between calls."""

from collections.abc import Mapping, Sequence

import torch

from tripscope.report.findings import Finding, Place
from tripscope.sources.torch.stage import Node
from tripscope_core.base.origins import Stack

_ATTENTION = "aten.scaled_dot_product_attention"


def _trains(node: Node) -> bool:
    """A batch normalization that keeps no statistics is always told that it is training."""
    if "dropout" in node.kind or node.kind in ("aten.lstm", "aten.gru"):
        probability = node.attributes.get("p", node.attributes.get("dropout"))
        return node.attributes.get("train") == "True" and probability != "0.0"
    if node.kind == _ATTENTION:
        return node.attributes.get("dropout_p", "0.0") not in ("0", "0.0")
    if node.kind == "aten.batch_norm":
        return node.attributes.get("training") == "True" and isinstance(node.fx.args[3], torch.fx.Node)
    return False


def training_findings(paths: Sequence[str], nodes: Sequence[Node], entry: Stack) -> list[Finding]:
    """`paths` are those of the submodules in training mode, and `nodes` the graph's, if there is one yet."""
    first = next((index for index, node in enumerate(nodes) if _trains(node)), None)
    if paths:
        subject = f"The submodule {paths[0]!r}" if paths[0] else "The module"
        message = (
            f"{subject} is in training mode, and was exported as it is. In that mode dropout is random, and batch "
            "normalization uses each batch's own statistics. Call .eval() on the module before you explore it."
        )
    elif first is not None:
        mend = "dropout_p=0.0 unless self.training" if nodes[first].kind == _ATTENTION else "training=self.training"
        message = (
            f"This {nodes[first].kind} runs as in training. The functions of torch.nn.functional do not know their "
            f"module's mode, so pass {mend}. For an exported program, call .eval() before exporting."
        )
    else:
        return []
    if first is None:
        return [Finding.of_kind("training-mode", message, entry)]
    return [Finding.of_kind("training-mode", message, nodes[first].stack, Place("torch", first))]


def state_findings(writers: Mapping[str, Stack]) -> list[Finding]:
    """`writers` has, by the name of each tensor that the module changes, the line that gives its new value."""
    names_by_line: dict[object, list[str]] = {}
    for name, stack in writers.items():
        names_by_line.setdefault(stack.frames[:1], []).append(name)
    findings = []
    for name, *others in names_by_line.values():
        subject = f"{name!r} and {len(others)} more of its tensors" if others else f"its tensor {name!r}"
        message = (
            f"The module keeps this line's result in {subject}, and an engine keeps no state. Every run starts from "
            "what the module held when it was explored. Take the state as an input, and return its new value."
        )
        findings.append(Finding.of_kind("lost-state", message, writers[name]))
    return findings
