"""Builds one network for several targets, and says how each build went."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tripscope_core.building.compilation import Compilation
from tripscope_core.building.errors import BuildError
from tripscope_core.cuda import driver
from tripscope_core.cuda.bindings import is_rtx
from tripscope_core.cuda.targets import EVERY_TARGET, RTX_CAPABILITIES, GpuTarget
from tripscope_core.listing.memory import Memory


class TargetVerdict(NamedTuple):
    """It has `layers` and `memory` if the model builds for the target, and an `error` if it does not."""

    target: str
    layers: int | None = None
    memory: Memory | None = None
    error: BuildError | None = None

    @property
    def builds(self) -> bool:
        return self.error is None


def every_target() -> list[GpuTarget]:
    """TensorRT-RTX's targets, and this machine's GPU if none of those stands for it."""
    device = driver.device()
    if isinstance(device, str) or (is_rtx() and device.capability in RTX_CAPABILITIES):
        return list(EVERY_TARGET)
    return [*EVERY_TARGET, GpuTarget(device.name, device.capability, is_local=True)]


def _verdict(compilation: Compilation, target: GpuTarget) -> TargetVerdict:
    """The engine is dropped at once, since each holds a copy of the weights."""
    try:
        engine = compilation.engine_for(target)
    except BuildError as error:
        if error.ending in ("cancelled", "killed", "not run"):  # which says nothing about the target
            raise
        return TargetVerdict(str(target), error=error)
    return TargetVerdict(str(target), len(engine.layers), engine.memory)


def verdicts(
    compilation: Compilation, targets: Sequence[GpuTarget], progress: Callable[[float, str], None]
) -> list[TargetVerdict]:
    """One build at a time, because a large model's takes much of a machine's memory."""
    found = []
    for index, target in enumerate(targets):
        progress(index / len(targets), f"Building for {target}")
        found.append(_verdict(compilation, target))
    return found
