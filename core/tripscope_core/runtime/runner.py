"""Runs an engine on the GPU, through CuPy.

A run has a stream of its own, but is ordered as if it were on CuPy's current stream: it waits for what is queued
there, and what is queued later waits for it. So the host need not wait, and CuPy's pool, which hands a freed buffer
to the next run on that stream, is safe to use for inputs and outputs.
"""

import contextlib
import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.errors import TripyException
from tripscope_core.cuda import gpu
from tripscope_core.cuda.bindings import implement
from tripscope_core.cuda.gpu import AnyArray, DeviceArray
from tripscope_core.runtime.loaded import EngineError, LoadedEngine, Port, Purpose, on_gpu

_ALIGNMENT = 256
_FAILED = "The engine could not run on these inputs."


class _Growing:
    """The buffer of an output whose shape depends on data. TensorRT asks for it during the run."""

    def __init__(self) -> None:
        self.memory: Any = None
        self.shape: tuple[int, ...] = ()
        self.error: MemoryError | None = None

    def reallocate(self, name: str, old: int, size: int, alignment: int, stream: int) -> int:
        try:
            if self.memory is None or self.memory.mem.size < size:
                self.memory = gpu.cupy().cuda.alloc(max(size, 1))
        except MemoryError as error:  # the bindings would only print it
            self.error = error
            return 0
        return int(self.memory.ptr)

    def notify(self, name: str, shape: Any) -> None:
        self.shape = tuple(shape)


class Runner:
    """One execution context, `context`, which serves one thread at a time."""

    def __init__(
        self, engine: LoadedEngine, inputs: Sequence[str], outputs: Sequence[str], purpose: Purpose = "running"
    ) -> None:
        self._in_flight: deque[tuple[Any, list[Any]]] = deque()  # the event that ends a run, and what that run reads
        self._cupy = gpu.cupy()
        self._inputs = [engine.inputs[name] for name in inputs]
        self._outputs = [engine.outputs[name] for name in outputs]
        self._sizes: Any = None  # what the context was last told, and `_shapes` follow from
        self._shapes: list[tuple[int, ...]] = []
        self._growing: dict[str, tuple[_Growing, Any]] = {}  # each with the allocator that TensorRT calls
        with on_gpu():
            self.stream = self._cupy.cuda.Stream(non_blocking=True)
            self._nothing = self._cupy.cuda.alloc(1)  # even an empty tensor needs an address
            self._owner = engine.new_context(purpose)

    def __del__(self) -> None:
        with contextlib.suppress(RuntimeError):  # the context must outlive its runs
            for end, _ in self._in_flight:
                end.synchronize()

    @property
    def context(self) -> Any:
        """Do not keep it beyond the runner's life."""
        return self._owner.context

    @property
    def needs_host(self) -> bool:
        """Whether the host must wait for a run to learn its outputs. It is known once inputs have been bound."""
        return bool(self._growing) or any(port.on_host for port in self._outputs)

    def __call__(self, inputs: Sequence[AnyArray], stream: Any = None) -> list[AnyArray]:
        """Takes inputs that `check_inputs` has passed. The outputs are new arrays."""
        stream = stream or self.stream
        with on_gpu() as errors:
            held, outputs = self.bind(inputs, errors)
            current = self._cupy.cuda.get_current_stream()
            stream.wait_event(current.record())
            while self._in_flight and self._in_flight[0][0].done:
                self._in_flight.popleft()
            if self._in_flight:  # which may be on another stream
                stream.wait_event(self._in_flight[-1][0])
            try:
                self.enqueue(stream, errors)
            finally:
                end = stream.record()
                current.wait_event(end)
                self._in_flight.append((end, held))  # another library's allocator knows nothing of these streams
            if self.needs_host:
                end.synchronize()
            return list(map(self._finish, self._outputs, self._shapes, outputs))

    def bind(self, inputs: Sequence[AnyArray], errors: list[str]) -> tuple[list[Any], list[Any]]:
        """Points the context at the inputs and at new outputs, and gives the memory of both, to be kept alive."""
        held = [self._bind(port, self._place(port, array)) for port, array in zip(self._inputs, inputs, strict=True)]
        values = [memory.tobytes() for port, memory in zip(self._inputs, held, strict=True) if port.on_host]
        sizes = [array.shape for array in inputs], values
        if sizes != self._sizes:
            self._sizes = None
            if self._in_flight:  # a new shape may rewrite memory that a run is reading
                self._in_flight[-1][0].synchronize()
            self._shapes = self._output_shapes(sizes[0], errors)
            self._sizes = sizes
        return held, list(map(self._new_output, self._outputs, self._shapes))

    def enqueue(self, stream: Any, errors: list[str]) -> None:
        if not self.context.execute_async_v3(stream.ptr):
            self._sizes = None
            lacks = [each.error for each, _ in self._growing.values() if each.error]
            raise lacks[0] if lacks else EngineError(_FAILED, errors)

    def _bind(self, port: Port, memory: Any) -> Any:
        address = memory.ctypes.data if port.on_host else memory.data.ptr
        self.context.set_tensor_address(port.name, address or self._nothing.ptr)
        return memory

    def _place(self, port: Port, array: AnyArray) -> Any:
        """The array where TensorRT wants it. One that is on the GPU is copied only if it is not aligned."""
        if port.on_host:
            return np.array(gpu.to_host(array), order="C")
        if port.dtype == dtypes.int4.numpy:
            array = dtypes.pack_int4(gpu.to_host(array))
        memory = gpu.to_device(array).memory
        if memory.device.id:
            raise TripyException(
                f"Input {port.name!r} is on GPU {memory.device.id}, and engines run on GPU 0. "
                "Choose which that is with CUDA_VISIBLE_DEVICES."
            )
        if memory.data.ptr % _ALIGNMENT == 0:
            return memory
        aligned = self._cupy.empty_like(memory)
        aligned.data.copy_from_device_async(memory.data, memory.nbytes)
        return aligned

    def _output_shapes(self, shapes: Sequence[tuple[int, ...]], errors: list[str]) -> list[tuple[int, ...]]:
        for port, shape in zip(self._inputs, shapes, strict=True):
            if not self.context.set_input_shape(port.name, shape):
                raise EngineError(f"The engine does not take the shape {shape} for {port.name!r}.", errors)
        found = [self.context.get_tensor_shape(port.name) for port in self._outputs]
        try:
            return [tuple(each) for each in found]
        except ValueError:  # sizes that do not fit together give a rank of -1
            raise EngineError(_FAILED, errors) from None

    def _new_output(self, port: Port, shape: tuple[int, ...]) -> Any:
        if -1 not in shape and port.name not in self._growing:
            return self._bind(port, (np if port.on_host else self._cupy).empty(shape, dtypes.storage(port.dtype)))
        if port.name not in self._growing:
            buffer = _Growing()
            allocator = implement(
                "IOutputAllocator", reallocate_output_async=buffer.reallocate, notify_shape=buffer.notify
            )
            self._growing[port.name] = buffer, allocator
            self.context.set_output_allocator(port.name, allocator)
        buffer = self._growing[port.name][0]
        buffer.memory, buffer.shape, buffer.error = None, shape, None  # the last run's output is the user's now
        self.context.set_tensor_address(port.name, 0)
        return buffer

    def _finish(self, port: Port, shape: tuple[int, ...], output: Any) -> AnyArray:
        if isinstance(output, np.ndarray):
            return output.view(port.dtype)
        if isinstance(output, _Growing):
            shape, memory = output.shape, output.memory if math.prod(output.shape) else None
            stored = ((math.prod(shape) + 1) // 2,) if port.dtype == dtypes.int4.numpy else shape
            output = self._cupy.ndarray(stored, dtypes.storage(port.dtype), memory)
        if port.dtype == dtypes.int4.numpy:
            return dtypes.unpack_int4(self._cupy.asnumpy(output).ravel(), shape)
        return DeviceArray(output, port.dtype)
