"""What the name of an engine layer says about it.

TensorRT hands whole regions of a network to its compiler, Myelin. It lists such a region either as one layer, named
`{ForeignNode[first...last]}`, or as its kernels, named `<something>_myl<region>_<position>`. A kernel that the compiler
generated is named after its steps, as in `__myl_MaxrSubExpSum_myl5_4`.
"""

import re

_PLACE = re.compile(r"_myl(\d{1,9})_\d+$")
_STEPS = re.compile(r"__myl_([A-Za-z]+)")
_COPY = re.compile(r"Reformatting CopyNode for (Input|Output) Tensor \d+ to ")
_COPY_ENDINGS = (" copy", " copy finish", " to nvm", " from nvm", " input reformatter 0", " output reformatter 0")
_UNNAMED = re.compile(r"\(Unnamed Layer\* \d+\) \[(\w+)\]")
_BOOKKEEPING = re.compile(r"\[trainStation\d*\]|__mye\d+_0_myl\d+_0$|.{0,1000}\[(?:HostToDevice|Deviceto\w+)Copy\]$")


def is_opaque(name: str) -> bool:
    """Whether this is a whole compiled region, which TensorRT reports as one layer."""
    return name.startswith("{ForeignNode[")


def region_of(name: str) -> int | None:
    """The number of the compiled region that this kernel belongs to."""
    found = _PLACE.search(name[-40:])
    return int(found[1]) if found else None


def without_place(name: str) -> str:
    return name[:-40] + _PLACE.sub("", name[-40:])


def steps_of(name: str) -> list[str]:
    """The steps of a generated kernel, such as "Resh" and "Tran". Any other layer has none."""
    found = _STEPS.match(name)
    return re.findall(r"[A-Z][a-z]*", found[1]) if found else []


def is_fused_attention(name: str) -> bool:
    return name.startswith("_gemm_mha")


def copied_for(name: str) -> tuple[str, bool] | None:
    """For a copy that TensorRT added: the name of the layer that it serves, and whether it comes before that."""
    found = _COPY.match(name)
    return (name[found.end() :], found[1] == "Input") if found else None


def copied_tensor(name: str) -> str | None:
    """For a copy that is named after a tensor, such as one into a concatenation or to and from Jetson's DLA."""
    return next((name.removesuffix(ending) for ending in _COPY_ENDINGS if name.endswith(ending)), None)


def is_copy(name: str) -> bool:
    return bool(copied_for(name) or copied_tensor(name))


def is_bookkeeping(name: str) -> bool:
    """Whether this layer works out shapes, or waits for them, and computes nothing of the model."""
    return bool(_BOOKKEEPING.match(name))


def unnamed_kinds(name: str) -> list[str]:
    """The kinds of the network layers that the ONNX parser added, as in `(Unnamed Layer* 7) [Shuffle]`."""
    return _UNNAMED.findall(name)


def merged_products(name: str) -> int:
    """How many products the compiler merged into this kernel, whose name then joins theirs with a bare plus."""
    return len(re.findall(r"\S\+(?=\S)", name)) + 1 if region_of(name) is not None else 1
