"""A TensorRT network, and what one is made from."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from tripscope_core.base import config
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.cuda import driver
from tripscope_core.cuda.bindings import is_rtx, logger, tensorrt
from tripscope_core.cuda.targets import DEFAULT, RTX_CAPABILITIES, GpuTarget, choices, find_target
from tripscope_core.network.ordering import typed_layers
from tripscope_core.network.renumbering import LayerKey
from tripscope_core.network.writer import NAME, Source
from tripscope_core.trace.graph import Op
from tripscope_core.trace.inputs import DimensionInputInfo
from tripscope_core.trace.prims import Prim


class Options(NamedTuple):
    optimization_level: int
    allow_tf32: bool
    target: GpuTarget | None = None  # None for this machine's GPU if that can be used, and else the default targets

    @classmethod
    def at_level(cls, level: int, target: object = None) -> "Options":
        """Checks the user's arguments. `target` is whatever `find_target` takes. The rest is as configured."""
        if not (isinstance(level, int) and 0 <= level <= 5):
            raise TripyException(f"optimization_level must be an int from 0 to 5, not {level!r}.")
        return cls(int(level), bool(config.allow_tf32), None if target is None else buildable_target(target))


def buildable_target(name: object) -> GpuTarget:
    """Like `find_target`, but it also refuses a GPU that nothing on this machine can build for."""
    target, device = find_target(name), driver.device()
    is_at_hand = not isinstance(device, str) and device.capability == target.capability
    if target == DEFAULT or target.capability in RTX_CAPABILITIES or is_at_hand:
        return target
    raise TripyException(
        f"TensorRT-RTX cannot build for {target}, and standard TensorRT builds only on the GPU itself. Explore the "
        f"model on that machine, or run trtexec there and attach its files. {choices()}"
    )


def capability_name(target: GpuTarget) -> str | None:
    """The member of `ComputeCapability` that asks for the target, or None if the builder needs no telling."""
    if target.capability is None or (target.is_local and not is_rtx()):
        return None
    return "CURRENT" if target.is_local else f"SM{target.capability[0]}{target.capability[1]}"


class StandIn(NamedTuple):
    """An op that TensorRT lacks and the interpreter has. A layer holds its place, in a network that is never built."""

    kind: str
    prim: Prim
    operands: list[str]  # the names of tensors
    attrs: dict[str, Any]


class Network:
    """`definition` is TensorRT's own object, which a subclass fills, and `sources[i]` says where layer `i` came from.

    Layer `i` has the metadata `[op<i>]`, and a name that starts with `op<i>_`.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.builder = tensorrt().Builder(logger())
        self.definition = self.builder.create_network(1 << int(tensorrt().NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        self.inputs: list[Op] = []  # as a graph has them
        self.input_names: list[str] = []  # as the engine has them
        self.output_names: list[str] = []
        self.sources: list[Source] = []
        self.stand_ins: dict[int, StandIn] = {}  # by the index of the layer
        self.arrays: dict[int, Array] = {}  # of the constant layers, by index
        #: Likewise, the kernels (1) and the biases (2) that convolutions hold as settings.
        self.parameters: dict[int, dict[int, Array]] = {1: {}, 2: {}}
        #: What another TensorRT's network can know each layer by. Layers that we write are the same in any.
        self.layer_keys: list[LayerKey] = []
        self.timing_cache = b""  # of an earlier build, whose kernels standard TensorRT should choose again

    def layers(self) -> list[Any]:
        """In the order in which they run, which is that of their numbers."""
        return sorted(typed_layers(self.definition), key=lambda layer: int(NAME.findall(layer.name)[0]))

    def suspect_division(self) -> Op | None:
        """The op that most likely made the builder divide by zero."""
        return None

    def input_lacking_values(self) -> int | None:
        """The index of an input whose values decide a shape, and were not given."""
        return None

    def compile(self, options: Options) -> Any:
        """The plan, or None. This can kill the process, so users' models are built by the worker."""
        return self.builder.build_serialized_network(self.definition, self.settings(options))

    def settings(self, options: Options) -> Any:
        """TensorRT's builder configuration."""
        trt, settings = tensorrt(), self.builder.create_builder_config()
        settings.profiling_verbosity = trt.ProfilingVerbosity.DETAILED  # or the layers are not listed
        settings.max_aux_streams = 0  # or the list is strewn with signals and waits
        settings.builder_optimization_level = options.optimization_level
        if not options.allow_tf32:
            settings.clear_flag(trt.BuilderFlag.TF32)
        if name := capability_name(options.target or DEFAULT):
            settings.num_compute_capabilities = 1
            settings.set_compute_capability(getattr(trt.ComputeCapability, name), 0)
        settings.add_optimization_profile(self.profile())
        return settings

    def profile(self) -> Any:
        profile = self.builder.create_optimization_profile()
        for index, (op, name) in enumerate(zip(self.inputs, self.input_names, strict=True)):
            info = op.attrs["info"]
            if not isinstance(info, DimensionInputInfo):
                profile.set_shape(name, *vars(info.shape_bounds).values())
            elif self.definition.get_input(index).is_shape_tensor:
                profile.set_shape_input(name, *vars(info.value_bounds).values())
        return profile


class Blueprint(Protocol):
    """What a network is made from. It is pickled for the builder's child process, which makes the same network."""

    def network(self) -> Network: ...

    def contents(self) -> Iterator[bytes | memoryview]:
        """Everything that the network depends on, to be hashed."""
