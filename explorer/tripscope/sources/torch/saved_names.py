"""Names the inputs and the outputs of a saved program by their paths, as those of a module are named.

PyTorch's own reader of this nesting imports the modules that the file names, so it is not used.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

_SEQUENCES = ("builtins.tuple", "builtins.list", "collections.namedtuple", "collections.deque")


class _Tree(msgspec.Struct):
    type: str | None  # None for a leaf
    context: Any
    children_spec: list["_Tree"]


class CallSignature(msgspec.Struct):
    in_spec: str
    out_spec: str
    forward_arg_names: list[str] | None = None


class NamedTupleFields(msgspec.Struct):
    field_names: list[str]


def _tree(text: str) -> _Tree:
    _, tree = msgspec.json.decode(text, type=tuple[int, _Tree])
    return tree


def _keys(tree: _Tree, named_tuples: Mapping[str, NamedTupleFields]) -> Sequence[object]:
    """Of its children. A class that keeps its keys in a way of its own gets positions."""
    if tree.type == "collections.namedtuple":
        return named_tuples[tree.context].field_names
    if tree.type == "collections.defaultdict":
        return list(tree.context["dict_context"])
    listed: Sequence[object]
    try:
        listed = msgspec.json.decode(tree.context, type=list[str | int | list[str]])
    except (msgspec.DecodeError, TypeError):
        listed = []
    if listed and isinstance(listed[0], list):  # a dataclass lists the fields that are set, and then the others
        listed = listed[0]
    return listed if len(listed) == len(tree.children_spec) else range(len(tree.children_spec))


def _paths(tree: _Tree, name: str, named_tuples: Mapping[str, NamedTupleFields]) -> Iterator[str]:
    if tree.type is None:
        yield name
        return
    for key, child in zip(_keys(tree, named_tuples), tree.children_spec, strict=True):
        yield from _paths(child, f"{name}.{key}" if name else str(key), named_tuples)


def input_paths(signature: CallSignature, named_tuples: Mapping[str, NamedTupleFields]) -> list[str]:
    """Of the constants among the arguments too."""
    args, kwargs = _tree(signature.in_spec).children_spec
    names = signature.forward_arg_names or [f"args{index}" for index in range(len(args.children_spec))]
    paths = [
        path for name, arg in zip(names, args.children_spec, strict=False) for path in _paths(arg, name, named_tuples)
    ]
    return [*paths, *_paths(kwargs, "", named_tuples)]


def output_paths(signature: CallSignature, named_tuples: Mapping[str, NamedTupleFields]) -> list[str]:
    """Of the results that are not tensors too."""
    result = _tree(signature.out_spec)
    return list(_paths(result, "output" if result.type in (None, *_SEQUENCES) else "", named_tuples))
