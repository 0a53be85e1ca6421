"""Runs an engine on the GPU, through CuPy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tripscope_core import dtypes
from tripscope_core.engine import gpu
from tripscope_core.engine.bindings import DTYPES, logged_errors, logger, tensorrt
from tripscope_core.engine.gpu import AnyArray, DeviceArray
from tripscope_core.errors import TripyException

_ALIGNMENT = 256


def _allocator() -> Any:
    """For an output whose shape depends on data. After a run it has the attributes `memory` and `shape`."""

    def reallocate_output_async(self: Any, name: str, old: int, size: int, alignment: int, stream: int) -> int:
        self.memory = gpu.cupy().cuda.alloc(max(size, 1))
        return int(self.memory.ptr)

    def notify_shape(self: Any, name: str, shape: Any) -> None:
        self.shape = tuple(shape)

    methods = {"reallocate_output_async": reallocate_output_async, "notify_shape": notify_shape}
    return type("Allocator", (tensorrt().IOutputAllocator,), methods)()


class Runner:
    """An engine loaded on the current GPU. `context` is TensorRT's execution context."""

    def __init__(self, plan: Any, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self._cupy, trt = gpu.cupy(), tensorrt()
        with logged_errors() as errors:
            self._runtime = trt.Runtime(logger())
            self.engine = self._runtime.deserialize_cuda_engine(plan)
            self.context = self.engine and self.engine.create_execution_context()
        if not self.context:
            raise TripyException("\nTensorRT: ".join(["The engine could not be loaded on this GPU.", *errors]))
        self.stream = self._cupy.cuda.Stream(non_blocking=True)
        self._inputs = inputs
        self._outputs = {name: DTYPES[self.engine.get_tensor_dtype(name).name] for name in outputs}
        host = trt.TensorLocation.HOST
        self._on_host = {name for name in (*inputs, *outputs) if self.engine.get_tensor_location(name) == host}
        self._allocators: dict[str, Any] = {}
        self._nothing = self._cupy.cuda.alloc(1)  # even an empty tensor needs an address

    def __call__(self, inputs: Sequence[AnyArray], stream: Any = None) -> list[AnyArray]:
        """Takes inputs that `check_inputs` has passed. Waits for the outputs, which are new arrays."""
        stream = stream or self.stream
        try:
            with logged_errors() as errors:
                bound = [self._bind_input(name, array) for name, array in zip(self._inputs, inputs, strict=True)]
                outputs = [] if errors else [self._bind_output(name, of, errors) for name, of in self._outputs.items()]
                stream.wait_event(self._cupy.cuda.get_current_stream().record())  # for whatever fills the inputs
                succeeded = not errors and self.context.execute_async_v3(stream.ptr)
                stream.synchronize()
        except self._cupy.cuda.memory.OutOfMemoryError as error:
            raise TripyException(f"The GPU has too little memory for this run: {error}") from None
        del bound  # held until the run was over
        if not succeeded:
            raise TripyException("\nTensorRT: ".join(["The engine could not run on these inputs.", *errors]))
        return [self._finish(output, of) for output, of in zip(outputs, self._outputs.values(), strict=True)]

    def _bind(self, name: str, memory: Any) -> Any:
        address = memory.ctypes.data if isinstance(memory, np.ndarray) else memory.data.ptr
        self.context.set_tensor_address(name, address or self._nothing.ptr)
        return memory

    def _bind_input(self, name: str, array: AnyArray) -> Any:
        self.context.set_input_shape(name, array.shape)
        if name in self._on_host:
            return self._bind(name, np.array(gpu.to_host(array), order="C"))
        memory = gpu.to_device(array).memory
        return self._bind(name, memory.copy() if memory.data.ptr % _ALIGNMENT else memory)

    def _bind_output(self, name: str, of: dtypes.dtype, errors: list[str]) -> Any:
        shape = self.context.get_tensor_shape(name)
        if errors:
            return None
        if -1 in tuple(shape):
            if name not in self._allocators:
                self._allocators[name] = _allocator()
                self.context.set_output_allocator(name, self._allocators[name])
            return self._allocators[name]
        return self._bind(name, (np if name in self._on_host else self._cupy).empty(tuple(shape), dtypes.storage(of)))

    def _finish(self, output: Any, of: dtypes.dtype) -> AnyArray:
        if isinstance(output, np.ndarray):
            return output.view(of.numpy)
        if not isinstance(output, self._cupy.ndarray):
            memory = output.memory if math.prod(output.shape) else None
            output = self._cupy.ndarray(output.shape, dtypes.storage(of), memory)
        if of is dtypes.int4:
            return dtypes.unpack_int4(output.get().ravel(), output.shape)
        return DeviceArray(output, of.numpy)
