"""A model's own functions. ONNX tells them apart by domain, name and overload, and NVIDIA's parser by name alone."""

from collections import Counter

import onnx

from tripscope.sources.onnx.graphs import all_nodes, nodes_with_functions, text

FunctionKey = tuple[str, str, str]


def function_key(function: onnx.FunctionProto) -> FunctionKey:
    return function.domain, function.name, function.overload


def callee(node: onnx.NodeProto) -> FunctionKey:
    return node.domain, node.op_type, node.overload


def _confusable(model: onnx.ModelProto) -> dict[FunctionKey, str]:
    """The functions that the parser would take for something else, each with what that is."""
    counts, found = Counter(text(function.name) for function in model.functions), {}
    for function in model.functions:
        if function.domain not in ("", "ai.onnx") and onnx.defs.has(function.name):
            found[function_key(function)] = f"ONNX's own {function.name}"
        elif counts[function.name] > 1:
            found[function_key(function)] = f"the first function named {function.name}"
    return found


def confusable_or_calling_one(model: onnx.ModelProto) -> dict[FunctionKey, str]:
    """Like `_confusable`, with the functions that call one of those, however indirectly."""
    callers: dict[FunctionKey, list[FunctionKey]] = {}
    for function in model.functions:
        for node in all_nodes(function.node):
            callers.setdefault(callee(node), []).append(function_key(function))
    found = _confusable(model)
    pending = list(found)
    while pending:
        key = pending.pop()
        for caller in callers.get(key, []):
            if caller not in found:
                found[caller] = found[key]
                pending.append(caller)
    return found


def rename_apart(model: onnx.ModelProto) -> None:
    """Gives each confusable function, and its calls, a name of its own."""
    names = {key: f"{key[1]}#{number}" for number, key in enumerate(_confusable(model))}
    if not names:
        return
    for node in nodes_with_functions(model):
        node.op_type = names.get(callee(node), node.op_type)
    for function in model.functions:
        function.name = names.get(function_key(function), function.name)
