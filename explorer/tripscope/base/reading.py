"""Reads the files that users open, within the limits of docs/limits.md."""

from typing import Any, TypeVar

import msgspec

from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath, read_file

T = TypeVar("T")

#: For a report, a page's reports once they are unpacked, or an export. The report of 50,000 ops takes a fifth of it.
MAX_BYTES = 1 << 30


def read_bytes(path: StrPath) -> bytes:
    """Refuses, with the cause, anything but an ordinary file that is neither empty nor too large."""
    return read_file(path, MAX_BYTES)


def converted(data: Any, shape: type[T], path: StrPath) -> T:
    """`data` is the JSON of the file `path`. Refuses it unless it has that shape."""
    try:
        return msgspec.convert(data, shape)
    except (ValueError, OverflowError) as error:  # msgspec's errors are among these
        raise TripyException(f"{path} is damaged: {error!s:.300}.") from None
