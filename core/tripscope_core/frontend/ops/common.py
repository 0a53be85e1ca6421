"""What many ops do to their arguments."""

import itertools
from collections.abc import Sequence

from tripscope_core.base import dtypes
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import because, here
from tripscope_core.frontend.data import infer_dtype
from tripscope_core.frontend.tensor import DimensionSize, Tensor, emit, literal
from tripscope_core.frontend.types import ShapeLike, TensorLike
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Dims


def call_name() -> str:
    return here.call.name if here.call else "tp"


def error(message: str) -> TripyException:
    return TripyException(f"{call_name()}: {message}")


def axis_of(dim: int, rank: int) -> int:
    if not -rank <= dim < rank:
        allowed = f"it must be from {-rank} to {rank - 1}" if rank else "a scalar has no dims"
        raise error(f"dim {dim} is out of range: {allowed}.")
    return int(dim) % rank


def axes_of(dim: int | Sequence[int] | None, rank: int) -> list[int]:
    if dim is None:
        return list(range(rank))
    axes = [axis_of(each, rank) for each in ([dim] if isinstance(dim, int) else dim)]
    if len(set(axes)) < len(axes):
        raise error(f"{dim} names a dim twice.")
    return axes


def as_count(number: int, what: str) -> int:
    """For an argument that becomes an int32, in which a larger one would wrap around. A bool becomes 0 or 1."""
    if not -(2**31) <= number < 2**31:
        raise error(f"{what} must fit an int32, which {number} does not.")
    return int(number)


def require_rank(tensor: Tensor, least: int, what: str = "the input") -> None:
    if tensor.rank < least:
        raise error(f"{what} must have at least {least} dim(s), but it has {tensor.rank}.")


def as_tensor(value: TensorLike) -> Tensor:
    """A Python int counts as a DimensionSize."""
    if isinstance(value, Tensor):
        return value
    of = infer_dtype(value)
    with because("hold a Python number"):
        return literal(value, of, DimensionSize if of is dtypes.int32 else Tensor)


def shape_vector(sizes: ShapeLike) -> Tensor:
    """The sizes as one int32 vector, in which neighbouring ints share a constant."""
    with because("put sizes into a vector"):
        parts = []
        for is_tensor, group in itertools.groupby(sizes, lambda size: isinstance(size, Tensor)):
            if is_tensor:
                parts += [
                    emit(p.RESHAPE, [as_tensor(size), literal([1], dtypes.int32)], dtypes.int32, 1) for size in group
                ]
            else:
                parts.append(literal(list(group), dtypes.int32))
        if len(parts) > 1:
            return emit(p.CONCATENATE, parts, dtypes.int32, (len(sizes),), dim=0)
        return declare(parts[0], (len(sizes),)) if parts else literal([], dtypes.int32)


def declare(tensor: Tensor, dims: Dims) -> Tensor:
    """Writes known sizes into a tensor's type, in the few places where nvtripy does."""
    tensor._value.dims = dims
    return tensor


def declare_channels(tensor: Tensor, channels: int) -> Tensor:
    dims = tensor._value.dims
    if dims[1] not in (None, channels):
        raise error(f"expected {channels} channels, but the input has {dims[1]}.")
    return declare(tensor, (dims[0], channels, *dims[2:]))


def reshaped(tensor: Tensor, sizes: ShapeLike) -> Tensor:
    return emit(p.RESHAPE, [tensor, shape_vector(sizes)], tensor.dtype, len(sizes))


def with_rank(tensor: Tensor, rank: int, reason: str) -> Tensor:
    if tensor.rank >= rank:
        return tensor
    with because(reason):
        return reshaped(tensor, [1] * (rank - tensor.rank) + list(tensor.shape))


def match_ranks(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    if left.rank == right.rank:
        return left, right
    name = call_name().removeprefix("a ").removesuffix(" b")
    return (
        with_rank(left, right.rank, f"give the left operand of `{name}` the rank of the right"),
        with_rank(right, left.rank, f"give the right operand of `{name}` the rank of the left"),
    )
