"""Reading a file, and writing one whole or not at all. Whatever goes wrong, the error names the cause."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tripscope_core.base.arguments import describe
from tripscope_core.base.errors import TripyException

StrPath = str | os.PathLike[str]

DRAFT_NAME = re.compile(r"\.[0-9a-f]{32}\.tmp")


def _cause(error: OSError | ValueError) -> str:
    return getattr(error, "strerror", None) or str(error)


def as_path(path: StrPath) -> Path:
    try:
        return Path(path)
    except TypeError:
        raise TripyException(f"Expected a file's path, but got {describe(path)}.") from None


def check_readable(path: StrPath, limit: int | None = None) -> None:
    """Raises unless `path` is an ordinary file of 1 to `limit` bytes. Opening a pipe could wait for ever."""
    try:
        status = as_path(path).stat()
    except (OSError, ValueError) as error:
        raise TripyException(f"Could not read {path}: {_cause(error)}.") from None
    if not stat.S_ISREG(status.st_mode):
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, a socket or a device"
        raise TripyException(f"{path} is {what}, and not a file.")
    if not status.st_size:
        raise TripyException(f"{path} is empty.")
    if limit is not None and status.st_size > limit:
        raise TripyException(f"{path} is too large: it has {status.st_size:,} bytes, and the limit is {limit:,}.")


def read_file(path: StrPath, limit: int | None = None) -> bytes:
    check_readable(path, limit)
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise TripyException(f"Could not read {path}: {_cause(error)}.") from None


@contextmanager
def replacing(path: StrPath, sync: bool = True, private: bool = False) -> Iterator[BinaryIO]:
    """Yields a new file, which takes the place and the permissions of `path` once the block has succeeded.

    A `private` file is its owner's alone from the start, and replaces a link at `path` instead of following it.
    """
    try:
        target = as_path(path) if private else Path(os.path.realpath(as_path(path)))
    except ValueError as error:  # it has a character that no path can
        raise TripyException(f"Could not write {str(path)!r}: {error}.") from None
    draft = target.parent / f".{os.urandom(16).hex()}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise TripyException(f"Could not write {path}: it is a folder, a pipe or a device.")
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            if not private:
                with suppress(OSError):  # there is no earlier file, or the file system has no permissions
                    draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            if sync:  # some file systems admit only now that they are full
                file.flush()
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise TripyException(f"Could not write {path}: {_cause(error)}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def is_one_of(path: StrPath, files: Iterable[StrPath]) -> bool:
    """Whether the path leads to one of those files, by whatever name or link."""
    return os.path.exists(path) and any(os.path.exists(each) and os.path.samefile(path, each) for each in files)
