"""Has child processes build a blueprint for one target, and try a plan on the GPU."""

import base64
import contextlib
import json
import mmap
import pickle
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import IO

from tripscope_core.base.origins import Stack
from tripscope_core.building import cache, child
from tripscope_core.building.engine import Engine, Job
from tripscope_core.building.errors import BuildError, Ending, bare_cause, without_weights
from tripscope_core.building.messages import read_messages, start_of
from tripscope_core.cuda import driver
from tripscope_core.cuda.bindings import is_rtx
from tripscope_core.cuda.choice import CHOICE
from tripscope_core.cuda.targets import DEFAULT, RTX_CAPABILITIES, GpuTarget
from tripscope_core.listing.inspection import read_inspection
from tripscope_core.listing.log import parse_layers
from tripscope_core.listing.memory import read_memory
from tripscope_core.network.definition import Blueprint, Network, Options
from tripscope_core.network.renumbering import Renumbering
from tripscope_core.network.writer import NAME, TAG

_SECONDS_BETWEEN_LOOKS = 0.02
_SIGKILL = 9  # which `signal` lacks on Windows
_SKIPPED_TACTIC = "Skipping tactic"


def environment_for(target: GpuTarget) -> dict[str, str]:
    """Only a build for this machine sees its GPU. Any other is TensorRT-RTX's, and goes as it would with no GPU."""
    if target.is_local or isinstance(driver.first_device(), str):
        return {}
    return {"CUDA_VISIBLE_DEVICES": "-1", CHOICE: "rtx"}


def _has_own_tensorrt(target: GpuTarget) -> bool:
    """Whether the builder for a target uses the same TensorRT as this process."""
    return target.is_local or isinstance(driver.device(), str) or is_rtx()


def warnings_of(said: dict[str, list[str]]) -> list[str]:
    """An error that the builder got past is a warning. Standard TensorRT logs one for each kernel that it rules out."""
    messages = list(map(without_weights, said["warning"] + said["error"]))
    skipped = [message for message in messages if _SKIPPED_TACTIC in message]
    others = [message for message in messages if _SKIPPED_TACTIC not in message]
    if skipped:
        others.append(f"TensorRT ruled out {len(skipped):,} tactic(s). The first: {skipped[0]}")
    return others


class Builder:
    """It has one child process at a time. `cancel` may be called from any thread."""

    def __init__(self, blueprint: Blueprint, options: Options, entry: Stack, network: Callable[[], Network]) -> None:
        """A failure is blamed on an op of `network`, or else on the line `entry`."""
        self.cancelled = False
        self.process: subprocess.Popen[bytes] | None = None
        self.made_network = False  # whether a child with this process's TensorRT has made the network
        self.tried_network = threading.Event()  # set once the first child has made its network or has failed to
        self._blueprint, self._options, self._entry, self._network = blueprint, options, entry, network
        self._started = 0.0
        self._lock = threading.Lock()

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            if self.process:
                self.process.kill()

    def build(self, target: GpuTarget) -> Engine:
        """From the cache if it is there. Raises BuildError."""
        job, store = Job(self._blueprint, self._options._replace(target=target)), cache.configured()
        environment = environment_for(target)
        with contextlib.ExitStack() as cleanup:
            # One that was started early goes to work at once, and is killed if the cache has the engine.
            worker = None if environment else child.take_spare()
            if worker:
                self._send_job(worker, job, cleanup)
            key = cache.key_of(job) if store else ""
            with tempfile.TemporaryFile() as plan, tempfile.TemporaryFile() as log:
                if store and (seconds := store.fetch(key, {"plan": plan, "log": log})) is not None:
                    self._note_network(target, is_made=True)
                    return self._collect(target, 0, plan, log, seconds)._replace(cached=True)
            if not worker:
                worker = child.Child(environment=environment)
                self._send_job(worker, job, cleanup)
            self._note_network(target, self._await_network(worker))
            status = worker.process.wait()
            engine = self._collect(target, status, worker.plan, worker.log, time.perf_counter() - self._started)
            if store:
                store.store_in_background(key, {"plan": worker.plan, "log": worker.log}, engine.seconds)
            return engine

    def load(self, engine: Engine) -> Engine:
        """Tries the engine on this machine's GPU. The result has the inspector's layers, or says why it cannot run."""
        device = driver.device()
        # On a GPU that TensorRT-RTX does not list, a plan may load and then fail to compile for its first context.
        with_context = is_rtx() and not isinstance(device, str) and device.capability not in RTX_CAPABILITIES
        try:
            with contextlib.ExitStack() as cleanup:
                worker = child.Child("tripscope_core.building.load_worker")
                self._send_job(worker, (pickle.PickleBuffer(engine.plan), with_context), cleanup)
                status = worker.process.wait()
                said = self._messages(engine.target, worker.log)
        except OSError as error:
            return engine._replace(cannot_run=f"no process could be started to try it ({error.strerror})")
        if not said["done"]:
            errors = said["error"] or [f"Its process ended with {child.how_it_ended(status)}.", *said["printed"][-1:]]
            cause = " ".join(map(bare_cause, errors[:2])).removesuffix(".")
            return engine._replace(cannot_run=f"the engine for {engine.target} does not load on this GPU ({cause})")
        return with_inspected_layers(engine, said["layers"][-1])

    def _send_job(self, worker: child.Child, job: object, cleanup: contextlib.ExitStack) -> None:
        cleanup.callback(worker.close)
        with self._lock:
            self.process, self._started = worker.process, time.perf_counter()
            if self.cancelled:
                worker.process.kill()
        worker.send(job)

    def _await_network(self, worker: child.Child) -> bool:
        """Waits until the worker has made its network or has ended, and returns whether it made one."""
        while worker.process.poll() is None and not worker.has_said(start_of("made")):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return worker.has_said(start_of("made"))

    def _note_network(self, target: GpuTarget, is_made: bool) -> None:
        self.made_network |= is_made and _has_own_tensorrt(target)
        self.tried_network.set()

    def _messages(self, target: GpuTarget, log: IO[bytes]) -> dict[str, list[str]]:
        if self.cancelled:
            summary = "The build was interrupted. Use the engine again to start another."
            raise BuildError(summary, self._entry, ending="cancelled", target=target)
        log.seek(0)
        return read_messages(log.read())

    def _collect(self, target: GpuTarget, status: int, plan: IO[bytes], log: IO[bytes], seconds: float) -> Engine:
        said = self._messages(target, log)
        if said["made"] and not _has_own_tensorrt(target):
            renumbering = Renumbering(json.loads(said["made"][0]), self._network().layer_keys)
            said |= {kind: list(map(renumbering.apply, said[kind])) for kind in ("layers", "error", "warning")}
        errors = sorted(said["error"], key=lambda message: _SKIPPED_TACTIC in message)  # the cause comes first
        if status:
            raise self._crash(target, status, errors + said["printed"][-10:])
        if not said["done"]:
            wanted = "" if target == DEFAULT else f" for {target}"
            raise self._failure(target, f"TensorRT could not build the engine{wanted}.", errors, "refused")
        return Engine(
            plan=mmap.mmap(plan.fileno(), 0, access=mmap.ACCESS_READ),
            layers=parse_layers(said["layers"][-1]) if said["layers"] else [],
            warnings=warnings_of(said),
            builder=said["done"][0],
            seconds=seconds,
            target=target,
            memory=read_memory(said["memory"]),
            digest=said["digest"][0],
            timing_cache=base64.b64decode("".join(said["timing"])),
        )

    def _crash(self, target: GpuTarget, status: int, messages: list[str]) -> BuildError:
        how, number = child.how_it_ended(status), -status if status < 0 else None
        if number in (_SIGKILL, signal.SIGTERM):
            advice = "The system does that when memory runs out. Explore or compile the model again to retry."
            summary = f"TensorRT's builder was killed ({how}). {advice}"
            return BuildError(summary, self._entry, ending="killed", target=target, signal=number)
        error = self._failure(target, f"TensorRT's builder crashed ({how}).", messages, "crashed", number)
        if number == signal.SIGFPE and (op := self._network().suspect_division()):
            guess = "It does that on dividing an integer constant by 0, most likely here."
            return replace(error, summary=f"{error.summary} {guess}", stack=op.stack)
        return error

    def _failure(
        self, target: GpuTarget, summary: str, messages: Sequence[str], ending: Ending, number: int | None = None
    ) -> BuildError:
        if not shutil.disk_usage(tempfile.gettempdir()).free:  # then the worker could not even say so
            summary += f" The disk that holds {tempfile.gettempdir()} is full."
        sources = self._network().sources
        named = dict.fromkeys(map(int, NAME.findall("\n".join(messages))))
        layers = [index for index in named if index < len(sources)]
        stack = sources[layers[0]].op.stack if layers and sources[layers[0]].op.origins else self._entry
        return BuildError(summary, stack, ending=ending, target=target, signal=number, messages=messages, layers=layers)


def with_inspected_layers(engine: Engine, inspection: str) -> Engine:
    """The profiler names layers as the inspector does, so its list wins, unless only the log's leads to the source."""
    try:
        layers = read_inspection(json.loads(inspection, strict=False))[0]
    except ValueError as error:
        return engine._replace(notes=(*engine.notes, f"The inspector's list of layers could not be read: {error}."))
    if engine.layers and not any(TAG.search(layer.metadata) for layer in layers):
        return engine
    return engine._replace(layers=layers)
