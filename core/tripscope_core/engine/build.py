"""Builds an engine in a child process, in the background."""

import contextlib
import json
import mmap
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import IO, NamedTuple

from tripscope_core.engine import gpu
from tripscope_core.engine.bindings import product_name
from tripscope_core.engine.log import EngineLayer, parse_layers
from tripscope_core.engine.network import Blueprint, Network, Options
from tripscope_core.engine.writer import NAME
from tripscope_core.errors import TripyException
from tripscope_core.trace.origins import Stack


class Job(NamedTuple):
    blueprint: Blueprint
    options: Options
    for_this_gpu: bool


class Engine(NamedTuple):
    plan: mmap.mmap  # of a file with no name, so the weights in it take no memory here and nothing is left behind
    layers: list[EngineLayer]
    warnings: list[str]
    builder: str
    seconds: float  # with the start of the child process


class Build:
    """One attempt. When it has ended, it has an `engine` or an `error`."""

    def __init__(self, blueprint: Blueprint, options: Options, entry: Stack, network: Callable[[], Network]) -> None:
        """A failure is blamed on an op of `network`, which is asked for only then, or else on the line `entry`."""
        self.engine: Engine | None = None
        self.error: TripyException | None = None
        self.cancelled = False
        self._network, self._entry = network, entry
        self._job = Job(blueprint, options, not gpu.missing())
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._ended = threading.Event()

    def start(self, on_end: Callable[[], None]) -> None:
        """`on_end` is called from another thread."""
        threading.Thread(target=self._run, args=[on_end], name="tripscope build", daemon=True).start()

    def join(self) -> None:
        """Waits for the end. An interrupt while waiting cancels the build."""
        try:
            self._ended.wait()
        except BaseException:
            self.cancel()
            raise

    def wait(self) -> Engine:
        self.join()
        if self.error:
            raise self.error.with_traceback(None)
        assert self.engine
        return self.engine

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            if self._process:
                self._process.kill()
        self._ended.wait()

    def _run(self, on_end: Callable[[], None]) -> None:
        try:
            with tempfile.TemporaryFile() as plan, tempfile.TemporaryFile() as log:
                start = time.perf_counter()
                status = self._run_child(plan, log)
                self.engine = self._collect(status, plan, log, time.perf_counter() - start)
        except TripyException as error:
            self.error = error
        except Exception as error:
            self.error = TripyException(f"The builder could not be run: {error!r}", self._entry)
        self._ended.set()
        on_end()

    def _run_child(self, plan: IO[bytes], log: IO[bytes]) -> int:
        with self._lock:
            if self.cancelled:
                return 1
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tripscope_core.engine.worker"],
                stdin=subprocess.PIPE,
                stdout=plan,
                stderr=log,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,  # interrupting another cell should not end this build
            )
        assert process.stdin
        with contextlib.suppress(BrokenPipeError), process.stdin:  # the exit status says why the pipe broke
            pickle.dump(self._job, process.stdin, protocol=5)  # which writes large buffers without copying them
            process.stdin.flush()
            process.wait()
        return process.wait()

    def _collect(self, status: int, plan: IO[bytes], log: IO[bytes], seconds: float) -> Engine:
        if self.cancelled:
            raise TripyException("The build was interrupted. Use the engine again to start another.", self._entry)
        said: dict[str, list[str]] = {"error": [], "warning": [], "layers": [], "printed": []}
        log.seek(0)
        for line in filter(None, log.read().decode(errors="replace").splitlines()):
            kind, message = json.loads(line) if line.startswith('["') and line.endswith('"]') else ("printed", line)
            said[kind].append(message)
        if status:
            raise self._crash(status, said["error"] + said["printed"][-10:])
        if said["error"] or not os.fstat(plan.fileno()).st_size:
            raise self._failure("TensorRT could not build the engine.", said["error"])
        layers = parse_layers(said["layers"][-1]) if said["layers"] else []
        memory = mmap.mmap(plan.fileno(), 0, access=mmap.ACCESS_READ)
        return Engine(memory, layers, said["warning"], product_name(), seconds)

    def _crash(self, status: int, messages: list[str]) -> TripyException:
        how = f"signal {-status}: {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        summary = f"TensorRT's builder crashed ({how})."
        if status == -signal.SIGFPE and (op := self._network().suspect_division()):
            return op.error(f"{summary} It does that on dividing an integer constant by 0, most likely here.")
        return self._failure(summary, messages)

    def _failure(self, summary: str, messages: list[str]) -> TripyException:
        text = "\n".join([summary, *(f"TensorRT: {message[:2000]}" for message in messages[:10])])
        sources = self._network().sources
        named = [sources[int(index)].op for index in NAME.findall(text) if int(index) < len(sources)]
        return TripyException(text, named[0].stack if named and named[0].origins else self._entry)
