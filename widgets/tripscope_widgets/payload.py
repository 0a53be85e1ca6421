"""What goes to the browser: the parts of a report, which may hold msgspec structs.

A part is one JSON object, as gzipped lines. The first line is the object with its long lists and texts left empty.
Each later line is `[field, more]`, and adds to one of those. No line takes long to parse.
"""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

BUNDLES = Path(__file__).parent / "static"

Json = dict[str, Any]

#: How many items of a list, or characters of a text, go on one line.
_MOST_ON_A_LINE: dict[type, int] = {list: 2_000, str: 500_000}
_MOST_ON_THE_FIRST_LINE = 2_000


def compress(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=5, mtime=0)


def _lines(part: Json) -> Iterator[Any]:
    long = {
        field: value
        for field, value in part.items()
        if type(value) in _MOST_ON_A_LINE and len(value) > _MOST_ON_THE_FIRST_LINE
    }
    yield part | {field: value[:0] for field, value in long.items()}
    for field, value in long.items():
        step = _MOST_ON_A_LINE[type(value)]
        yield from ([field, value[start : start + step]] for start in range(0, len(value), step))


def encode(part: Json) -> bytes:
    lines = (json.dumps(msgspec.to_builtins(line), separators=(",", ":")) + "\n" for line in _lines(part))
    return compress("".join(lines).encode())


def unpack(data: bytes, limit: int) -> bytes:
    """The lines of an encoded part, which may be `limit` bytes long."""
    stream = zlib.decompressobj(wbits=31)
    lines = stream.decompress(data, limit + 1)
    if len(lines) > limit:
        raise OverflowError
    if not stream.eof:
        raise zlib.error("the data ends early")
    return lines


def decode(lines: bytes) -> Json:
    first, *rest = map(json.loads, lines.splitlines())
    pieces: dict[str, list[Any]] = {}
    for field, more in rest:
        pieces.setdefault(field, []).append(more)
    for field, each in pieces.items():
        first[field] = "".join(each) if first[field] == "" else [item for piece in each for item in piece]
    return {**first}
