"""How a child process reports: each message is a line of JSON on its standard error, with its kind and its text."""

import contextlib
import json
import re
import sys

KINDS = (
    "error",
    "warning",
    "made",  # the network exists; the text has the keys of its layers
    "layers",
    "memory",
    "digest",  # of the plan
    "timing",  # a timing cache, in Base64
    "done",  # the text names the TensorRT that did the work
)
_MESSAGE = re.compile(r'\["(\w+)", (".*")\]')


def say(kind: str, message: str) -> None:
    print(f"\n{json.dumps([kind, message])}", file=sys.stderr, flush=True)


def start_of(kind: str) -> bytes:
    """What to look for in a log that is still being written."""
    return f'\n["{kind}", "'.encode()


def read_messages(log: bytes) -> dict[str, list[str]]:
    """The messages by kind. Whatever else a library wrote among them is "printed"."""
    said: dict[str, list[str]] = {kind: [] for kind in (*KINDS, "printed")}
    for line in filter(None, log.decode(errors="replace").splitlines()):
        kind, message = "printed", line
        if (found := _MESSAGE.fullmatch(line)) and found[1] in said:
            with contextlib.suppress(ValueError):
                kind, message = found[1], json.loads(found[2])
        said[kind].append(message)
    return said
