"""Read-only copies of weights, which a child process maps instead of being sent them.

They lie in a file with no name, so nothing is ever left behind, and nothing outside can change or shorten them.
"""

import mmap
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from tripscope_core.base.dtypes import Array, bytes_of
from tripscope_core.base.errors import TripyException

ALIGNMENT = 64
#: A larger file goes on a disk, where the system can drop its pages at any time.
MOST_IN_MEMORY = 256 << 20
_CHUNK = 1 << 20


class _Mapping(mmap.mmap):
    file: IO[bytes]
    path: str  # by which another process can open the file, or "" if there is none


class _Span(NamedTuple):
    path: str
    start: int
    size: int


_mappings: weakref.WeakValueDictionary[int, _Mapping] = weakref.WeakValueDictionary()  # by address
_mappings_lock = threading.Lock()  # a build's thread may read them while another model is opened


def _folder() -> str:
    """/var/tmp is the place for large temporary files, since /tmp is often in memory."""
    if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return tempfile.gettempdir()


def _new_file(capacity: int) -> IO[bytes]:
    if capacity <= MOST_IN_MEMORY and hasattr(os, "memfd_create"):
        return open(os.memfd_create("tripscope"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0, dir=_folder())


def _path_for_others(file: IO[bytes]) -> str:
    """That takes Linux and its /proc, where the path is root's if this process has special privileges."""
    path = f"{os.path.realpath('/proc/self')}/fd/{file.fileno()}"
    return path if sys.platform == "linux" and os.path.lexists(path) and os.lstat(path).st_uid == os.geteuid() else ""


def _after_fork() -> None:
    """The paths lead to the parent's files, which it may close and replace with others."""
    for mapping in _mappings.values():
        mapping.path = _path_for_others(mapping.file)
    _mappings_lock.release()


if sys.platform == "linux":
    os.register_at_fork(
        before=_mappings_lock.acquire, after_in_parent=_mappings_lock.release, after_in_child=_after_fork
    )


class SharedFile:
    """Takes up to `count` pieces, of `size` bytes in all. Room that stays unused costs nothing."""

    def __init__(self, size: int, count: int) -> None:
        self._capacity, self._used = size + ALIGNMENT * (count + 1), 0
        self._memory: Array | None = None

    def _open(self) -> Array:
        self._file = _new_file(self._capacity)
        self._file.truncate(self._capacity)
        mapping = _Mapping(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        mapping.file, mapping.path = self._file, _path_for_others(self._file)
        weakref.finalize(mapping, self._file.close).atexit = False
        memory = np.frombuffer(mapping, np.uint8)
        with _mappings_lock:
            _mappings[memory.ctypes.data] = mapping
        return memory

    def _append(self, chunks: Iterable[memoryview]) -> Array:
        start = self._used = self._used + -self._used % ALIGNMENT
        for chunk in chunks:
            try:
                if self._memory is None:
                    self._memory = self._open()
                self._file.seek(self._used)
                self._used += len(chunk)
                while chunk:
                    chunk = chunk[self._file.write(chunk) :]
            except OSError as error:
                raise TripyException(
                    f"The weights could not be kept in {_folder()}: {error.strerror}. Set TMPDIR to another folder."
                ) from None
        return np.empty(0, np.uint8) if self._memory is None else self._memory[start : self._used]

    def zeros(self) -> Array:
        """All of the room, if nothing is added."""
        return self._open()

    def add(self, data: Array) -> Array:
        """Gives the copy's bytes."""
        return self._append([bytes_of(data).data])

    def add_from(self, file: IO[bytes], size: int) -> Array:
        """Copies the next bytes of a file. There are fewer if it ends before."""
        return self._append(memoryview(file.read(min(_CHUNK, size - done))) for done in range(0, size, _CHUNK))


def _span(array: Array) -> _Span | None:
    """Where the array lies, if that is in a shared file."""
    with _mappings_lock:
        mappings = list(_mappings.items())
    for address, mapping in mappings:
        if array.flags.c_contiguous and 0 <= (start := array.ctypes.data - address) <= len(mapping) - array.nbytes:
            return _Span(mapping.path, start, array.nbytes)
    return None


def is_shared(array: Array) -> bool:
    return _span(array) is not None


def shared_copies(arrays: Sequence[Array]) -> list[Array]:
    """Contiguous, read-only copies. An array that lies in a shared file already is not copied again."""
    unshared = {index: array for index, array in enumerate(arrays) if not is_shared(array)}
    file = SharedFile(sum(array.nbytes for array in unshared.values()), len(arrays))
    copies = {index: file.add(array).view(array.dtype).reshape(array.shape) for index, array in unshared.items()}
    return [copies.get(index, array) for index, array in enumerate(arrays)]


class SharedArrays(dict[str, Array]):
    """Bytes by name. A pickle of them can be loaded on this machine for as long as they live.

    It holds the bytes of only those that another process cannot map.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        spans = {name: _span(array) for name, array in self.items()}
        return _mapped, ({name: span if span and span.path else self[name] for name, span in spans.items()},)


def _mapped(entries: dict[str, _Span | Array]) -> dict[str, Array]:
    paths = {each.path for each in entries.values() if isinstance(each, _Span)}
    files = {path: np.memmap(path, np.uint8, "r") for path in paths}
    return {
        name: files[each.path][each.start : each.start + each.size] if isinstance(each, _Span) else each
        for name, each in entries.items()
    }


def writable_views(arrays: Sequence[Array]) -> list[Array]:
    """Copies of shared arrays that take no memory until they are written to. A write reaches no other array."""
    spans = [_span(array) if array.size else None for array in arrays]
    files = {path: np.memmap(path, np.uint8, "c") for path in {span.path for span in spans if span and span.path}}
    return [
        np.ndarray(array.shape, array.dtype, files[span.path], span.start) if span and span.path else array.copy()
        for array, span in zip(arrays, spans, strict=True)
    ]
