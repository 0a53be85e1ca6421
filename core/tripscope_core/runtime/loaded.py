"""A plan, loaded on the GPU."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.errors import TripyException, quoting
from tripscope_core.cuda import gpu
from tripscope_core.cuda.bindings import DTYPES, is_rtx, logged_errors, logger, product_name, tensorrt
from tripscope_core.listing.inspection import read_inspection
from tripscope_core.trace.inputs import Bounds

#: How a plan of TensorRT-RTX starts. NVIDIA does not document it, so a test holds it to the pinned version.
RTX_MAGIC = b"vtrt"
_NUMPY = {name: each.numpy for name, each in DTYPES.items() if each is not dtypes.float4}
_FAULTS = {  # by EngineInvalidityDiagnostics
    "MALFORMED_ENGINE": "It is damaged, or is not a plan of TensorRT-RTX.",
    "VERSION_MISMATCH": "Another version of TensorRT-RTX built it. Install the same one on both machines.",
    "UNSUPPORTED_CC": "It was not built for this kind of GPU, or TensorRT-RTX does not support this GPU.",
    "OLD_CUDA_DRIVER": "The NVIDIA driver is too old for it.",
    "OLD_CUDA_RUNTIME": "The CUDA runtime is too old for it.",
    "INSUFFICIENT_GPU_MEMORY": "The GPU has too little memory for it.",
    "CUDA_ERROR": "The CUDA driver or runtime is not installed properly.",
}


def numpy_dtype(data_type: Any) -> np.dtype[Any] | None:
    return _NUMPY.get(data_type.name)


def plan_digest(plan: memoryview) -> str:
    """Its length and CRC-32, which tell one engine from another."""
    return f"{plan.nbytes}-{zlib.crc32(plan):08x}"


class EngineError(TripyException):
    """TensorRT could not load or run an engine. `messages` are its own errors."""

    def __init__(self, summary: str, messages: list[str]) -> None:
        self.summary = gpu.OUT_OF_MEMORY if any(map(gpu.is_out_of_memory, messages)) else summary
        self.messages = messages
        super().__init__(quoting(self.summary, messages))


@contextmanager
def on_gpu() -> Iterator[list[str]]:
    """Collects the errors that TensorRT logs, and turns CuPy's into the user's."""
    try:
        with logged_errors() as errors:
            yield errors
    except (MemoryError, RuntimeError) as error:
        raise gpu.explained(error) or error from None


class Port(NamedTuple):
    """An input or an output."""

    name: str
    dtype: np.dtype[Any]
    on_host: bool


#: "timing" makes TensorRT-RTX finish compiling for a shape before it runs, where it would run stand-in kernels
#: meanwhile. "timing as a graph" also asks it to capture its runs as a CUDA graph by itself.
Purpose = Literal["running", "timing", "timing as a graph"]


class Context:
    """Owns `context`, TensorRT's execution context. The bindings do not keep all that it uses alive, so this does."""

    def __init__(self, context: Any, config: Any, engine: Any, runtime: Any) -> None:
        self.context, self._config, self._engine, self._runtime = context, config, engine, runtime

    def __del__(self) -> None:
        del self.context, self._config, self._engine, self._runtime  # each must go before the next


class LoadedEngine:
    """`engine` is TensorRT's own object. `inputs` and `outputs` are in its order."""

    def __init__(self, plan: Any) -> None:
        self.engine: Any = None
        self._runtime: Any = None
        trt = tensorrt()
        with logged_errors() as errors:
            if not is_rtx():  # the plan may use NVIDIA's own plugins, and this process may not have parsed it
                trt.init_libnvinfer_plugins(logger(), "")
            try:
                self._runtime = trt.Runtime(logger())
            except TypeError:  # the library gave the bindings no runtime
                raise EngineError(f"{product_name()} could not start on this GPU.", errors) from None
            self.engine = self._runtime.deserialize_cuda_engine(plan)
        if self.engine is None:
            raise EngineError(" ".join([f"{product_name()} could not load the engine.", *self._faults(plan)]), errors)
        self.inputs: dict[str, Port] = {}
        self.outputs: dict[str, Port] = {}
        for name in map(self.engine.get_tensor_name, range(self.engine.num_io_tensors)):
            is_input = self.engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT
            (self.inputs if is_input else self.outputs)[name] = self._port(name)

    def __del__(self) -> None:
        del self.engine, self._runtime  # in this order

    def _faults(self, plan: Any) -> list[str]:
        if not is_rtx():
            return []
        _, found = self._runtime.get_engine_validity(plan)
        flags = tensorrt().EngineInvalidityDiagnostics
        return [text for name, text in _FAULTS.items() if found & getattr(flags, name).value]

    def _port(self, name: str) -> Port:
        trt, of, layout = tensorrt(), self.engine.get_tensor_dtype(name), self.engine.get_tensor_format(name)
        dtype = numpy_dtype(of)
        if dtype is None or layout != trt.TensorFormat.LINEAR:
            raise TripyException(f"tripscope cannot bind {name!r}, which is {of.name} in the format {layout.name}.")
        return Port(name, dtype, self.engine.get_tensor_location(name) == trt.TensorLocation.HOST)

    def shape_bounds(self, name: str) -> Bounds:
        """Of an input, in the first optimisation profile."""
        shape = tuple(self.engine.get_tensor_shape(name))
        return Bounds(*map(tuple, self.engine.get_tensor_profile_shape(name, 0) if -1 in shape else [shape] * 3))

    def value_bounds(self, name: str) -> Bounds | None:
        """Of an input whose values decide a shape."""
        if not self.engine.is_shape_inference_io(name):
            return None
        # The bindings call the arguments (name, profile_index), but take the index first.
        return Bounds(*map(tuple, self.engine.get_tensor_profile_values(0, name)))

    def _config_for(self, purpose: Purpose) -> Any:
        if purpose == "running" or not is_rtx():
            return None
        trt, config = tensorrt(), self.engine.create_runtime_config()
        config.dynamic_shapes_kernel_specialization_strategy = trt.DynamicShapesKernelSpecializationStrategy.EAGER
        if purpose == "timing as a graph":
            config.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        return config

    def new_context(self, purpose: Purpose) -> Context:
        config, create = self._config_for(purpose), self.engine.create_execution_context
        with logged_errors() as errors:
            context = create() if config is None else create(config)
        if context is None:
            raise EngineError(f"{product_name()} could not prepare the engine for this GPU.", errors)
        return Context(context, config, self.engine, self._runtime)

    def layer_names(self) -> list[str]:
        """As the inspector lists them, or none if its list cannot be read."""
        try:
            return [layer.name for layer in read_inspection(json.loads(self.inspect(), strict=False))[0]]
        except ValueError:
            return []

    def inspect(self) -> str:
        """The layers, as the JSON that `trtexec --exportLayerInfo` writes."""
        return str(self.engine.create_engine_inspector().get_engine_information(tensorrt().LayerInformationFormat.JSON))
