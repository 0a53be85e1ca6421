"""Tensor and DimensionSize. `methods.py` attaches the methods that are public ops."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.arguments import type_checked
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Call, because, capture_stack, here, new_origin
from tripscope_core.cuda import gpu
from tripscope_core.frontend import devices, dlpack
from tripscope_core.frontend.data import from_python
from tripscope_core.frontend.evaluation import compute, evaluated, new_constant, printed
from tripscope_core.frontend.recording import active
from tripscope_core.reference.numerics import widened
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Dims, Op, Value

_Binary = Callable[["Tensor", "Tensor | float"], "Tensor"]
_Method = Callable[..., "Tensor"]
_MOST_LITERAL = 16


class Tensor:
    """An immutable, lazy tensor. An op only records itself, until something needs the values.

    `data` is a number, nested lists, or any array that speaks DLPack, whose memory is shared and not copied.
    """

    __slots__ = ("__weakref__", "_value")

    _value: Value
    __add__: ClassVar[_Binary]
    __radd__: ClassVar[_Binary]
    __sub__: ClassVar[_Binary]
    __rsub__: ClassVar[_Binary]
    __mul__: ClassVar[_Binary]
    __rmul__: ClassVar[_Binary]
    __truediv__: ClassVar[_Binary]
    __floordiv__: ClassVar[_Binary]
    __rfloordiv__: ClassVar[_Binary]
    __pow__: ClassVar[_Binary]
    __lt__: ClassVar[_Binary]
    __le__: ClassVar[_Binary]
    __gt__: ClassVar[_Binary]
    __ge__: ClassVar[_Binary]
    __eq__: ClassVar[_Binary]  # type: ignore[assignment]
    __matmul__: ClassVar[_Binary]
    __neg__: ClassVar[_Method]
    __invert__: ClassVar[_Method]
    __getitem__: ClassVar[_Method]

    @type_checked
    def __init__(
        self,
        data: Any,
        dtype: dtypes.dtype | None = None,
        device: devices.device | None = None,
        name: str | None = None,
    ) -> None:
        if isinstance(data, Tensor):
            raise TripyException("This is a tp.Tensor already. Use it as it is, or tp.cast or tp.copy it.")
        if dlpack.is_array(data):
            if dtype or device:
                raise TripyException("An array brings its own dtype and device. Use tp.cast or tp.copy afterwards.")
            array = dlpack.receive(data, may_copy=False)
            self._value = new_constant(array, "gpu" if isinstance(array, gpu.DeviceArray) else "cpu", "weight")
        else:
            array = from_python(data, dtype)
            weight = "weight" if array.size > _MOST_LITERAL else None
            self._value = new_constant(array, (device or devices.CPU).kind, weight)
        self._value.name = name

    @property
    def dtype(self) -> dtypes.dtype:
        return self._value.dtype

    @property
    def rank(self) -> int:
        return len(self._value.dims)

    ndim = rank

    @property
    def name(self) -> str:
        value = self._value
        suffix = "" if value is value.op else "_1"
        return value.name or f"%t{value.op.origins[0].serial}{suffix}"

    @name.setter
    def name(self, name: str) -> None:
        self._value.name = name

    @property
    def device(self) -> devices.device:
        """What nvtripy would say. With no GPU, the memory is on the host either way."""
        op = self._value.op
        return devices.CPU if op.attrs.get("device") == "cpu" or op.prim is p.GET_DIMENSION_SIZE else devices.GPU

    @property
    def shape(self) -> tuple[Any, ...]:
        """Ints if they are all known and cannot depend on a compiled function's input, else DimensionSizes."""
        value = self._value
        if not value.dims or not (value.from_input or None in value.dims):
            return value.dims
        outer = here.call
        here.call = outer or Call("Tensor.shape", capture_stack(), here.module)
        try:
            with because("read a tensor's sizes"):
                sizes = [emit(p.SHAPE, [self], dtypes.int32, (len(value.dims),))._value]
                ops = [
                    Op(p.GET_DIMENSION_SIZE, sizes, {"dim": axis}, [(dtypes.int32, ())], (new_origin(""),))
                    for axis in range(len(value.dims))
                ]
        finally:
            here.call = outer
        return tuple([wrap(op.result, DimensionSize) for op in ops])

    def eval(self) -> Self:
        """Computes the tensor and turns it, in place, into a constant on the GPU."""
        is_size = isinstance(self, DimensionSize)
        if self._value.op.prim is not p.CONSTANT or not (is_size or self.device == devices.GPU):
            self._value = evaluated(self._value, is_size)
        return self

    def _array(self) -> gpu.AnyArray:
        """Evaluates the tensor, but leaves a constant on its device."""
        return compute(self._value if self._value.op.prim is p.CONSTANT else self.eval()._value)

    def tolist(self) -> Any:
        return widened(gpu.to_host(self._array())).tolist()

    def __bool__(self) -> bool:
        array = gpu.to_host(self._array())
        if array.size != 1:
            raise TripyException(
                f"Only a tensor of one element has a truth value, and this one's shape is {array.shape}."
            )
        return bool(array.item())

    def _shown(self) -> Array:
        """Printing while tracing leaves the trace as it was."""
        return widened(gpu.to_host(printed(self._value, active.recording) if active.recording else self._array()))

    def __repr__(self) -> str:
        array = self._shown()
        values = np.array2string(array, separator=", ", prefix="tensor(")
        remark = "  # as if the inputs were all ones" if self._value.from_input else ""
        return f"tensor({values}, dtype={self.dtype}, loc={self.device}, shape={array.shape}){remark}"

    def __dlpack_device__(self) -> tuple[int, int]:
        really_on_gpu = self.device == devices.GPU and not isinstance(self, DimensionSize) and not gpu.missing()
        return (dlpack.CUDA if really_on_gpu else dlpack.CPU, 0)

    def __dlpack__(self, stream: Any = None) -> Any:
        array = self._array()
        return dlpack.export(gpu.to_device(array) if self.__dlpack_device__()[0] == dlpack.CUDA else array, stream)

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("A tensor is not iterable. Use tp.split, or .tolist().")

    def __deepcopy__(self, memo: Any) -> "Tensor":
        return wrap(self._value, type(self))  # which is immutable

    def __hash__(self) -> int:
        return id(self)


class DimensionSize(Tensor):
    """An int32 scalar that can be a size in a shape."""

    __slots__ = ()

    @type_checked
    def __init__(self, data: int, name: str | None = None) -> None:
        if not -(2**31) <= data < 2**31:
            raise TripyException(f"A DimensionSize is an int32, which {data} does not fit.")
        super().__init__(int(data), name=name)

    def __int__(self) -> int:
        return int(self.tolist())

    def __repr__(self) -> str:
        return str(self._shown())


def wrap(value: Value, kind: type[Tensor] = Tensor) -> Tensor:
    tensor = object.__new__(kind)
    tensor._value = value
    return tensor


def literal(data: Any, of: dtypes.dtype, kind: type[Tensor] = Tensor) -> Tensor:
    """A constant that an op needs for itself."""
    try:
        with np.errstate(over="ignore"):
            return wrap(new_constant(np.array(data, of.numpy)), kind)
    except OverflowError:
        raise TripyException(f"{data} does not fit {of}.") from None


def emit(prim: p.Prim, operands: Sequence[Tensor], of: dtypes.dtype, dims: Dims | int, /, **attrs: Any) -> Tensor:
    """Records an op of one result. An int for `dims` is a rank, with no size known."""
    dims = (None,) * dims if isinstance(dims, int) else dims
    op = Op(prim, [operand._value for operand in operands], attrs, [(of, dims)], (new_origin(prim.name),))
    if of is dtypes.int32 and not dims:
        sources = operands[1:] if prim is p.WHERE else operands
        if all(isinstance(source, DimensionSize) for source in sources):
            return wrap(op.result, DimensionSize)
    return wrap(op.result)


def emit_several(
    prim: p.Prim, operands: Sequence[Tensor], types: Sequence[tuple[dtypes.dtype, int]], /, **attrs: Any
) -> list[Tensor]:
    values, results = [operand._value for operand in operands], [(of, (None,) * rank) for of, rank in types]
    return [wrap(value) for value in Op(prim, values, attrs, results, (new_origin(prim.name),)).results]
