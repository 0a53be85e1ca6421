"""Keeps what the builder wrote, so that the same job is not built twice.

An entry is one ZIP file, which appears by a rename and is never changed, so processes share the folder without locks.
Nothing depends on the cache: an entry that cannot be read is a miss, and one that cannot be written is dropped.
An engine holds the model's weights, so only its owner may read an entry, whoever may enter the folder.
"""

import functools
import importlib.util
import os
import pickle
import re
import shutil
import stat
import sys
import threading
import time
import weakref
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import DRAFT_NAME, replacing
from tripscope_core.building.engine import Job
from tripscope_core.cuda import driver
from tripscope_core.cuda.bindings import is_rtx, product_name
from tripscope_core.cuda.choice import RTX, wheel_of

DEFAULT_MEGABYTES = 4000
_ENTRY_NAME = re.compile(r"[0-9a-f]{64}\.zip")
_SECONDS_UNTIL_ABANDONED = 600  # for a draft that nobody writes to: its process was killed
_PRIVATE = 0o600
_CHUNK = 1 << 20
_storing: weakref.WeakValueDictionary[str, threading.Thread] = weakref.WeakValueDictionary()  # by key


@functools.cache
def code_of(package: str) -> bytes:
    """Read once: a build's thread would wait for the interpreter's lock after each of these many files."""
    folders = getattr(sys.modules[package], "__path__", [])
    return b"".join(path.read_bytes() for folder in folders for path in sorted(Path(folder).rglob("[!.]*.py")))


def _own_code(job: Job) -> Iterator[bytes]:
    return map(code_of, sorted({"tripscope_core", type(job.blueprint).__module__.partition(".")[0]}))


def _machine(job: Job) -> str:
    """Only a build for this machine depends on its GPU and its driver. Any other is TensorRT-RTX's."""
    if job.options.target and job.options.target.is_local:
        return repr([product_name(), driver.device()])
    return product_name() if is_rtx() else repr(wheel_of(RTX))


def key_of(job: Job) -> str:
    """A digest of everything that affects the build."""
    from blake3 import blake3  # hashlib's are 3 to 15 times slower, and every build waits for its key

    settings = {name: value for name, value in job._asdict().items() if name != "blueprint"}
    machine = _machine(job), os.environ.get("NVIDIA_TF32_OVERRIDE")
    digest = blake3()
    for parts in ([pickle.dumps(settings), repr(machine).encode()], _own_code(job), job.blueprint.contents()):
        for part in parts:
            digest.update(memoryview(part).nbytes.to_bytes(8))
            digest.update(part)
    return digest.hexdigest()


def _is_own_file(status: os.stat_result) -> bool:
    """An engine is code that the GPU runs, so one that another user has put in the folder is not trusted."""
    return stat.S_ISREG(status.st_mode) and (sys.platform == "win32" or status.st_uid == os.geteuid())


class Cache(NamedTuple):
    folder: Path
    capacity: float  # in bytes

    def fetch(self, key: str, files: Mapping[str, IO[bytes]]) -> float | None:
        """Fills the empty `files`, and gives the seconds that their build took. On a miss it leaves them empty.

        They are copies, so nothing that later happens to the entry can harm an engine that is in use.
        """
        if thread := _storing.get(key):
            thread.join()
        path = self.folder / f"{key}.zip"
        try:
            if not _is_own_file(path.lstat()):
                return None
            with zipfile.ZipFile(path) as entry:  # which verifies each member's checksum
                seconds = float(entry.read(f"{key}/seconds"))
                for name, file in files.items():
                    with entry.open(f"{key}/{name}") as member:
                        shutil.copyfileobj(member, file, _CHUNK)
                    file.flush()
        except Exception:  # zipfile meets damage with a dozen kinds
            for file in files.values():
                file.seek(0)
                file.truncate()
            return None
        with suppress(OSError):
            os.utime(path)
        return seconds

    def store(self, key: str, files: Mapping[str, IO[bytes]], seconds: float) -> None:
        size = sum(os.fstat(file.fileno()).st_size for file in files.values())
        if size > self.capacity:
            return
        with suppress(OSError, TripyException):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._shrink(self.capacity - size)
            if shutil.disk_usage(self.folder).free < 2 * size:  # the user's own files come first
                return
            path = self.folder / f"{key}.zip"
            with replacing(path, sync=False, private=True) as draft, zipfile.ZipFile(draft, "w") as entry:
                entry.writestr(f"{key}/seconds", repr(seconds))
                for name, file in files.items():
                    file.seek(0)
                    with entry.open(f"{key}/{name}", "w", force_zip64=True) as member:
                        shutil.copyfileobj(file, member, _CHUNK)
            self._shrink(self.capacity)  # another process may have taken the same room

    def store_in_background(self, key: str, files: Mapping[str, IO[bytes]], seconds: float) -> None:
        """The caller may close the files at once. A `fetch` of this key waits for it, and so does Python's exit."""

        def work(copies: dict[str, IO[bytes]]) -> None:
            try:
                self.store(key, copies, seconds)
            finally:
                for file in copies.values():
                    file.close()

        with suppress(OSError, RuntimeError):  # no more files or threads are to be had
            copies = {name: os.fdopen(os.dup(file.fileno()), "rb") for name, file in files.items()}
            thread = threading.Thread(target=work, args=[copies], name="tripscope cache", daemon=False)
            thread.start()
            _storing[key] = thread

    def _shrink(self, room: float) -> None:
        """Removes the entries that were used longest ago. It touches no file that this user's cache did not make."""
        entries = []
        for path in self.folder.iterdir():
            with suppress(OSError):  # another process has removed it
                status = path.lstat()
                if not _is_own_file(status):
                    continue
                if _ENTRY_NAME.fullmatch(path.name):
                    entries.append((status.st_mtime_ns, status.st_size, path))
                    if stat.S_IMODE(status.st_mode) != _PRIVATE:  # an earlier release wrote it
                        path.chmod(_PRIVATE)
                elif DRAFT_NAME.fullmatch(path.name) and time.time() - status.st_mtime > _SECONDS_UNTIL_ABANDONED:
                    path.unlink()
        for _, size, path in sorted(entries, reverse=True):
            room -= size
            if room < 0:
                with suppress(OSError):
                    path.unlink()


def configured() -> Cache | None:
    """The cache that the environment asks for, or None if it is switched off."""
    megabytes = os.environ.get("TRIPSCOPE_CACHE_MB", "").strip() or str(DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]+(\.[0-9]*)?", megabytes):
        raise TripyException(f"TRIPSCOPE_CACHE_MB must be a number of megabytes, or 0 for no cache, not {megabytes!r}.")
    # The sources also run uninstalled, on a bare GPU machine.
    if not float(megabytes) or not all(map(importlib.util.find_spec, ("blake3", "platformdirs"))):
        return None
    if not (folder := os.environ.get("TRIPSCOPE_CACHE_DIR")):
        import platformdirs

        folder = platformdirs.user_cache_dir("tripscope", appauthor=False)
    return Cache(Path(os.path.expanduser(folder), "engines").absolute(), float(megabytes) * 1e6)
