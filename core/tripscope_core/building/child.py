"""Starts the process that runs `worker`, or another module that takes a job."""

import mmap
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

_BUILDER = "tripscope_core.building.worker"
_PIPE_BYTES = 1 << 20  # the most that Linux allows by default. Weights pass through twice as fast as with its 64 KiB.


class Child:
    """It waits for its job. What it writes goes to files with no name, so nothing is ever left behind."""

    def __init__(self, module: str = _BUILDER, environment: Mapping[str, str] = {}) -> None:
        with ExitStack() as files:
            self.plan, self.log = (files.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            settings = {
                "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
                "OPENBLAS_NUM_THREADS": "1",  # or NumPy starts a thread for each core, which spins for a while
                # Huge pages for malloc. TensorRT copies the weights several times, and page faults are much of a build.
                "GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),
            }
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=subprocess.PIPE,
                stdout=self.plan,
                stderr=self.log,
                env={**os.environ, **settings, **environment},
                start_new_session=True,  # interrupting another cell should not end this build
            )
            self._files = files.pop_all()
        if sys.platform == "linux" and self.process.stdin:
            import fcntl

            with suppress(OSError):  # the user's pipes have used up their allowance
                fcntl.fcntl(self.process.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def send(self, job: Any) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # the exit status says why the pipe broke
            pickle.dump(job, self.process.stdin, protocol=5)  # which writes large buffers without copying them
            self.process.stdin.flush()

    def has_said(self, words: bytes) -> bool:
        """It reads through a mapping, because the log's position is shared with the process."""
        if not os.fstat(self.log.fileno()).st_size:
            return False
        with mmap.mmap(self.log.fileno(), 0, access=mmap.ACCESS_READ) as said:
            return said.find(words) >= 0

    def close(self) -> None:
        with self._files, suppress(BrokenPipeError), self.process:
            self.process.kill()


def how_it_ended(status: int) -> str:
    return f"signal {-status}: {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"


def receive_job() -> Any:
    """For the child to call. From then on, it exits as soon as its standard input closes."""

    def exit_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    return job


_spares = defaultdict[str, list[Child]](list)  # by module


def take_spare(module: str = _BUILDER) -> Child | None:
    try:
        return _spares[module].pop(0)
    except IndexError:
        return None


@contextmanager
def started_early(module: str = _BUILDER, count: int = 1) -> Iterator[None]:
    """For a block that will soon need such children: they start Python and load TensorRT while this process works.

    A model's weights must not change, because a spare builder is given them before the cache's key is taken.
    """
    with suppress(OSError):  # the job will meet it again, and report it
        _spares[module].extend(Child(module) for _ in range(count))
    try:
        yield
    finally:
        for _ in range(count):
            if spare := take_spare(module):
                spare.close()
