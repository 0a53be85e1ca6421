"""`tp.compile`, and the Executable that it returns."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tripscope_core.base.arguments import describe, type_checked
from tripscope_core.base.errors import TripyException
from tripscope_core.base.logs import logger
from tripscope_core.cuda import gpu
from tripscope_core.cuda.bindings import is_installed
from tripscope_core.frontend import devices, dlpack
from tripscope_core.frontend.evaluation import compute, new_constant
from tripscope_core.frontend.signature import Place, find_inputs
from tripscope_core.frontend.tensor import DimensionSize, Tensor, wrap
from tripscope_core.frontend.tracing import trace_function
from tripscope_core.reference.interpreter import interpret
from tripscope_core.trace import prims as p
from tripscope_core.trace.inputs import DimensionInputInfo, Info, check_inputs

if TYPE_CHECKING:  # these load MLIR, so they are imported when first used
    from tripscope_core.compiling.lowering import Lowering
    from tripscope_core.compiling.module_compilation import ModuleCompilation

#: Each is told of every `tp.compile`, whether or not it succeeds.
observers: list[Callable[["Lowering"], None]] = []


def _evaluated_input(name: str, info: Info, value: Any) -> gpu.AnyArray:
    if isinstance(info, DimensionInputInfo):
        if not isinstance(value, DimensionSize):
            raise TripyException(f"Input {name!r} must be a tp.DimensionSize, but it is {describe(value)}.")
    elif not isinstance(value, Tensor):
        if dlpack.is_array(value):
            return dlpack.receive(value, may_copy=True, what=f"Input {name!r}")
        raise TripyException(f"Input {name!r} must be a tp.Tensor or an array, not {describe(value)}.")
    elif value.device != devices.GPU:
        raise TripyException(f"Input {name!r} is on the CPU. Call .eval() on it, which moves it to the GPU.")
    if value._value.op.prim is not p.CONSTANT:
        raise TripyException(f"Input {name!r} has not been evaluated. Call .eval() on it.")
    return compute(value._value)


class Executable:
    """A compiled function. It takes evaluated tensors or arrays, by position or by name, and returns evaluated tensors.

    A call queues the run on `stream` and returns. Reading a result waits for it.
    Where its engine cannot run, as with no GPU, it runs its final MLIR on the interpreter.
    """

    def __init__(self, compilation: "ModuleCompilation", places: Sequence[Place], returns_sequence: bool) -> None:
        self._compilation, self._places, self._returns_sequence = compilation, places, returns_sequence
        self._announced = False
        self.input_infos: dict[str, Info] = compilation.module.graph.infos
        self.stream = devices.default_stream()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = zip(self.input_infos.items(), find_inputs(self._places, args, kwargs), strict=True)
        inputs = [_evaluated_input(name, info, value) for (name, info), value in given]
        check_inputs(self.input_infos, inputs)
        tensors = tuple(wrap(new_constant(output, "gpu", "evaluated")) for output in self._run(inputs))
        return tensors if self._returns_sequence else tensors[0]

    def _run(self, inputs: Sequence[gpu.AnyArray]) -> Sequence[gpu.AnyArray]:
        obstacle = gpu.missing() or self._compilation.engine().cannot_run
        if not obstacle:
            return self._compilation.run(inputs, self.stream._cupy)
        graph = self._compilation.module.graph
        if not self._announced:
            self._announced = True
            logger.info(f"{graph.name} runs on the interpreter, not as an engine, because {obstacle}.")
        return interpret(graph, list(map(gpu.to_host, inputs)))

    @property
    def serialized_tensorrt_engine(self) -> bytes:
        return self._compilation.engine().plan[:]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one JSON file, which holds the weights. It makes the folders on the way to it."""
        from tripscope_core.compiling.executable_file import write

        write(path, self._compilation, self._places, self._returns_sequence)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Executable":
        """The engine is built again when first needed, so a file does not depend on one TensorRT or one GPU."""
        from tripscope_core.compiling.executable_file import read

        return Executable(*read(path))

    def __repr__(self) -> str:
        return f"<Executable {self._compilation.module.graph.name}({', '.join(self.input_infos)})>"


@type_checked
def compile(
    func: Callable[..., Any], optimization_level: int = 3, *, args: Sequence[Any] = [], kwargs: Mapping[str, Any] = {}
) -> Executable:
    """Compiles a function or a module.

    Each InputInfo or DimensionInputInfo among the arguments becomes an input. Everything else is baked in.
    """
    from tripscope_core.compiling.lowering import Lowering

    lowering = Lowering(trace_function(func, args, kwargs, examples=False), optimization_level)
    error = lowering.finish()
    for observer in observers:
        observer(lowering)
    compilation = lowering.compilation()
    if error and is_installed():  # with no TensorRT, MLIR alone is enough for the interpreter
        raise error
    if not gpu.missing():
        compilation.engine()
    return Executable(compilation, lowering.traced.places, lowering.traced.returns_sequence)
