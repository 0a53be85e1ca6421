"""The GPUs that an engine can be built for, and the names that users give them."""

import difflib
import re
from typing import NamedTuple

from tripscope_core.base.arguments import describe
from tripscope_core.base.errors import TripyException

Capability = tuple[int, int]


class GpuTarget(NamedTuple):
    """What an engine is built for. Fusion, and even whether a model builds, depend on it."""

    gpu: str = ""  # such as "L4", unless only a compute capability was given
    capability: Capability | None = None  # None for TensorRT-RTX's default targets
    is_local: bool = False  # whether the builder asks the GPU of this machine

    def __str__(self) -> str:
        if self.capability is None:
            return "the default targets"
        if not self.gpu:
            return f"compute capability {dotted(self.capability)}"
        named = f"{self.gpu} ({dotted(self.capability)})"
        return f"this machine's {named}" if self.is_local else named


#: One engine for Ampere and every later GPU that TensorRT-RTX supports.
DEFAULT = GpuTarget()

#: From developer.nvidia.com/cuda-gpus. The first of each is the one that messages give as an example.
GPUS: dict[Capability, tuple[str, ...]] = {
    (6, 0): ("P100",),
    (6, 1): ("GTX 1080", "GTX 1050", "GTX 1060", "GTX 1070", "P4", "P40"),
    (7, 0): ("V100", "Titan V"),
    (7, 2): ("Jetson Xavier", "Jetson AGX Xavier", "Jetson Xavier NX", "Xavier"),
    (7, 5): (
        *("T4", "T4G", "GTX 1650", "GTX 1660", "RTX 2060", "RTX 2070", "RTX 2080", "Titan RTX"),
        *("Quadro RTX 4000", "Quadro RTX 5000", "Quadro RTX 6000", "Quadro RTX 8000", "Turing"),
    ),
    (8, 0): ("A100", "A30", "A800"),
    (8, 6): (
        *("A10", "A10G", "A2", "A16", "A40", "RTX 3050", "RTX 3060", "RTX 3070", "RTX 3080", "RTX 3090"),
        *("RTX A2000", "RTX A4000", "RTX A4500", "RTX A5000", "RTX A6000"),
    ),
    (8, 7): ("Jetson Orin", "Jetson AGX Orin", "Jetson Orin NX", "Jetson Orin Nano", "Orin"),
    (8, 9): (
        *("L4", "L20", "L40", "L40S", "RTX 4050", "RTX 4060", "RTX 4070", "RTX 4080", "RTX 4090"),
        *("RTX 2000 Ada", "RTX 4000 Ada", "RTX 4500 Ada", "RTX 5000 Ada", "RTX 6000 Ada", "Ada"),
    ),
    (9, 0): ("H100", "H20", "H200", "H800", "GH200", "Hopper"),
    (10, 0): ("B200", "GB200"),
    (10, 3): ("B300", "GB300"),
    (11, 0): ("Jetson Thor", "Jetson AGX Thor", "Thor"),
    (12, 0): (
        *("RTX 5090", "RTX 5050", "RTX 5060", "RTX 5070", "RTX 5080"),
        *("RTX PRO 2000", "RTX PRO 4000", "RTX PRO 4500", "RTX PRO 5000", "RTX PRO 6000"),
    ),
    (12, 1): ("DGX Spark", "GB10"),
}

#: Those that TensorRT-RTX builds for with no such GPU at hand. A test holds this to its `ComputeCapability`.
RTX_CAPABILITIES: tuple[Capability, ...] = ((7, 5), (8, 0), (8, 6), (8, 9), (12, 0), (12, 1))

#: The default targets, and then one GPU of each of those capabilities.
EVERY_TARGET = (DEFAULT, *(GpuTarget(GPUS[capability][0], capability) for capability in RTX_CAPABILITIES))

_CAPABILITY = re.compile(r"(?:sm|cc|compute(?: capability)?)?[ _-]?([0-9]{1,2})\.?([0-9])", re.IGNORECASE)
#: Words of a product's name that do not change its compute capability.
_NO_MATTER = re.compile(
    r"\b(?:nvidia|geforce|tesla|gpu|ti|super|laptop|mobile|max-q|generation|blackwell|workstation|server|edition"
    r"|pcie|sxm[0-9]?|nvl|hbm[0-9]e?|[0-9]+ ?gb)\b|(?<=[0-9])ti\b"
)


def dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"


def _spelling(name: str) -> str:
    """What the ways to write one GPU's name have in common: "rtx4090", "4090" and nvidia-smi's name give the same."""
    words = _NO_MATTER.sub("", name.lower().replace("_", " "))
    return re.sub(r"^[rg]tx", "", re.sub(r"[^a-z0-9]", "", words))


def find_target(name: object) -> GpuTarget:
    """The target for a GPU's name, a compute capability or "default". Raises if there is no such GPU."""
    if isinstance(name, GpuTarget):
        return name
    if isinstance(name, bool) or not isinstance(name, (str, float, int)):
        raise TripyException(
            f'target must be a name such as "L4", or a compute capability such as "8.9", not {describe(name)}.'
        )
    text = str(name).strip()[:100]
    if text.lower() == "default":
        return DEFAULT
    if found := _CAPABILITY.fullmatch(text):
        capability = int(found[1]), int(found[2])
        if capability in GPUS:
            return GpuTarget("", capability)
    known = {_spelling(gpu): GpuTarget(gpu, capability) for capability, gpus in GPUS.items() for gpu in gpus}
    if target := known.get(_spelling(text)):
        return target
    similar = [known[each].gpu for each in difflib.get_close_matches(_spelling(text), known, n=3)]
    guess = f" Did you mean {' or '.join(similar)}?" if similar else ""
    raise TripyException(f"The target {text!r} is not a GPU that tripscope knows.{guess} {choices()}")


def choices() -> str:
    listed = ", ".join(map(str, EVERY_TARGET[1:]))
    return f'Give "default", a name or a compute capability. TensorRT-RTX builds for the likes of {listed}.'
