"""Calls NVIDIA's ONNX parser, and gives the facts of its refusals."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tripscope_core.base.dtypes import Array
from tripscope_core.cuda.bindings import is_error, listening, logger, tensorrt

#: The parser is given a model whose nodes have been renamed to this form, since their own names may be absent or equal.
NODE_KEY = re.compile(r"node#(\d+)#")
_UNREADABLE = "NVIDIA's parser cannot read this tensor."
_LONGEST_MESSAGE = 1000
#: The parser quotes its C++ conditions, and TensorRT its own functions and files.
_NOISE = re.compile(r'^.*&& "|"$|^Assertion failed: .*?[^:]: |^\S+: Error Code \d+: | In \S+ at /\S+:\d+')
_ABOUT_THE_DRIVER = re.compile(r" Error Code 1: Cuda Runtime \(In catchCudaError.*driver version.*\)\)")
_END_OF_NODE = re.compile(r"node#\d+# \[\w+\] outputs: ")


def node_key(index: int) -> str:
    return f"node#{index}#"


def key_number(key: str) -> int:
    return int(NODE_KEY.findall(key)[0])


class Refusal(NamedTuple):
    node: int | None
    #: These three are those of a `Case`.
    fault: str = ""
    detail: str = ""
    said: str = ""
    inner_op: str = ""  # if the node calls a function, the op in that which was refused
    by_check: bool = False  # of the op and its attributes, which comes before anything is translated
    initializer: str | None = None  # the name of the one that is at fault


def _own_words(description: str) -> str:
    lines = [_ABOUT_THE_DRIVER.sub(")", line) if not line.startswith("[") else line for line in description.split("\n")]
    lines = [line[:_LONGEST_MESSAGE] for line in lines if is_error("ERROR", line) and "Invalid Node -" not in line]
    return NODE_KEY.sub("this node", " ".join(dict.fromkeys(_NOISE.sub("", line) for line in lines)))[:_LONGEST_MESSAGE]


def _refusal(error: Any, by_check: bool, unfinished: int | None) -> Refusal:
    """An error that names no node is put down to the one that was `unfinished`."""
    description, own = error.desc(), NODE_KEY.search(error.node_name())
    if "(importInitializers)" in description:
        name = description.rpartition("Failed to import initializer: ")[2]
        return Refusal(None, "unreadable", _UNREADABLE, by_check=by_check, initializer=name)
    caller = NODE_KEY.search(" ".join(reversed(error.local_function_stack())))  # a function's nodes have no keys
    key, said = own or caller or NODE_KEY.search(description), _own_words(description)
    inner_op = error.node_operator() if caller and not own else ""
    refusal = Refusal(int(key[1]) if key else unfinished, said=said, inner_op=inner_op, by_check=by_check)
    if description == "false":
        return refusal._replace(fault="missing op", said="")
    if "Plugin not found" in description:
        return refusal._replace(fault="missing op")
    if re.search(r"not found in (the )?plugin registry|failed to load \w+ plugin", description):
        return refusal._replace(fault="missing plugin")
    if not said and error.node_operator() == "Constant":
        return refusal._replace(fault="unreadable", detail=_UNREADABLE)
    return refusal._replace(said=said or error.code().name)


def parse(
    definition: Any,
    model: bytes,
    lent: Mapping[str, Array],
    reaching: Callable[[int], None] = lambda node: None,
) -> tuple[Any, list[Refusal]]:
    """Fills the network, and gives the parser. A malformed model can kill the process.

    The network points into `lent`, and into the parser for all other weights, so both must outlive it.
    """
    by_check, unfinished = True, None

    def listen(severity: str, message: str) -> None:
        nonlocal by_check, unfinished
        if message.startswith("Parsing node: ") and (key := NODE_KEY.search(message)):
            by_check, unfinished = False, int(key[1])
            reaching(unfinished)
        elif _END_OF_NODE.match(message):
            unfinished = None

    with listening(listen):
        parser = tensorrt().OnnxParser(definition, logger())
        parsed = (
            parser.load_model_proto(model)
            and all(parser.load_initializer(name, data.ctypes.data, data.size) for name, data in lent.items())
            and parser.parse_model_proto()
        )
    refusals = [_refusal(parser.get_error(index), by_check, unfinished) for index in range(parser.num_errors)]
    return parser, [] if parsed else refusals or [Refusal(None, said="The parser gave no reason.")]
