"""One call of a module, as it was when the user asked: the module, its arguments, and which of those are inputs."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from tripscope.sources.torch import caches, nesting
from tripscope.sources.torch.devices import OnCpu
from tripscope.sources.torch.examples import ModuleExamples
from tripscope.sources.torch.freezing import Frozen, refuse_torchscript, unwrapped
from tripscope.sources.torch.surroundings import Surroundings
from tripscope.sources.torch.tensors import to_array, to_tensor
from tripscope_core.base import dtypes
from tripscope_core.base.arguments import describe
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Submodule, capture_stack
from tripscope_core.cuda.gpu import to_host
from tripscope_core.frontend import dlpack
from tripscope_core.trace.inputs import DimensionInputInfo, InputInfo

#: The name of the user's module in `Flattened`, and so the start of every path that PyTorch records.
ROOT = "root"


def info_of(dims: Sequence[Any], dtype: np.dtype[Any], name: str) -> InputInfo:
    if dtype not in dtypes.ANY_BY_NUMPY:
        mend = {"f": "float32", "i": "int64", "u": "int64"}.get(dtype.kind, "real numbers")
        raise TripyException(f"The input {name!r} is {dtype}, which TensorRT does not have. Convert it to {mend}.")
    info = InputInfo(dims, dtypes.float32)
    info.dtype = dtypes.ANY_BY_NUMPY[dtype]  # a module may have inputs that `tp` may not, such as uint8
    return info


class Flattened(torch.nn.Module):
    """Takes the inputs and gives the outputs as flat tensors, so that PyTorch need not know the classes around them."""

    def __init__(self, module: torch.nn.Module, method: str, arguments: Any, names: list[str]) -> None:
        super().__init__()
        self.add_module(ROOT, module)
        self._method, self._names = method, names
        # They are kept in a function, where the export does not look for tensors.
        self._arguments: Callable[[], Any] = lambda: arguments

    def call(self, inputs: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
        def given(leaf: Any, name: str) -> Any:
            return inputs[leaf.index] if isinstance(leaf, nesting.Slot) else leaf

        # The pair, and the list and the dict in it, are no part of the user's nesting.
        args, kwargs = nesting.replace_leaves(self._arguments(), "", given, depth=-2)
        module = getattr(self, ROOT)
        with OnCpu():
            result = (module if self._method == "forward" else getattr(module, self._method))(*args, **kwargs)
        if not (outputs := nesting.named_outputs(result, self._names)):
            raise TripyException(f"The module must return at least one tensor, and it returns {describe(result)}.")
        return outputs


class ModuleCall:
    def __init__(self, module: torch.nn.Module, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Raises if the arguments do not fit the method."""
        module = unwrapped(module)
        self.name = type(module).__name__ if method == "forward" else f"{type(module).__name__}.{method}"
        self.entry = capture_stack()
        self.infos: dict[str, InputInfo] = {}
        self._given: dict[str, Array] = {}
        #: The paths of the submodules that are in training mode. The module's own is "".
        self.training = _in_training(module)
        self.submodules = [Submodule.of(*each) for each in module.named_modules(remove_duplicate=False)]
        self._method = method
        refuse_torchscript(module, "")
        named = zip(_names(module, method, args, kwargs), args, strict=True)
        args = [self._with_slots(module, name, value) for name, value in named]
        kwargs = {name: self._with_slots(module, name, value) for name, value in kwargs.items()}
        self._check_named_dims()
        self.examples = ModuleExamples(dict(self.infos), list(map(self._given.get, self.infos)))
        self._given.clear()  # they are the user's own memory
        self._frozen = Frozen(module, (args, kwargs))
        self.surroundings = Surroundings(module, method, self.entry)

    def _with_slots(self, module: torch.nn.Module, name: str, value: Any) -> Any:
        if caches.is_given_as_pairs(module, name, value):
            try:
                value = caches.from_pairs(value, module.config)
            except ValueError as error:
                raise TripyException(f"{name} does not fit the model: {error}.") from None
        return nesting.replace_leaves(value, name, self._add_input)

    def _add_input(self, value: Any, name: str) -> nesting.Slot:
        name = nesting.unique(name, self.infos)
        if isinstance(value, DimensionInputInfo):
            raise TripyException(f"A module's inputs are tensors, so {name!r} cannot be a DimensionInputInfo.")
        if isinstance(value, InputInfo):
            self.infos[name] = value
        else:
            is_torch = isinstance(value, torch.Tensor)
            array = to_array(value, f"The input {name!r}") if is_torch else to_host(dlpack.contiguous(value))
            self.infos[name], self._given[name] = info_of(array.shape, array.dtype, name), array
        return nesting.Slot(len(self.infos) - 1)

    def _check_named_dims(self) -> None:
        opts: dict[str, int] = {}
        for info in self.infos.values():
            for axis, label in info.dimension_names.items():
                opt = info.shape_bounds.opt[axis]
                if (first := opts.setdefault(label, opt)) != opt:
                    raise TripyException(f"The dims named {label!r} must have one `opt`, not {first} and {opt}.")

    def thaw(self) -> tuple[Flattened, dict[int, Array]]:
        """A copy to run or export, and its weights as `Frozen.thaw` gives them. Raises if the answer would differ."""
        self.surroundings.check()
        module, arguments, weights = self._frozen.thaw()
        return Flattened(module, self._method, arguments, list(self.infos)), weights

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """Eager PyTorch's outputs. It raises whatever the module raises."""
        flattened, _ = self.thaw()
        with torch.no_grad():
            return [to_array(each) for each in flattened.call(as_tensors(inputs)).values()]


def _in_training(module: torch.nn.Module) -> list[str]:
    """A traced graph has its mode in its ops. What its modules say means nothing, and cannot always be changed."""
    modules = dict(module.named_modules())
    traced = tuple(f"{path}.".lstrip(".") for path, each in modules.items() if isinstance(each, torch.fx.GraphModule))
    return [path for path, each in modules.items() if each.training and not f"{path}.".startswith(traced)]


def as_tensors(arrays: Sequence[Array]) -> list[torch.Tensor]:
    """Copies, since a module may write to its inputs."""
    return [to_tensor(np.array(array, order="C")) for array in arrays]


def _names(module: torch.nn.Module, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[str]:
    """A name for each positional argument."""
    try:
        signature = inspect.signature(getattr(module, method))
        bound = signature.bind(*args, **kwargs)
    except (TypeError, ValueError) as error:
        raise TripyException(f"The arguments do not fit {type(module).__name__}.{method}: {error}.") from None
    names = []
    for name, value in bound.arguments.items():
        is_many = signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        names += [f"{name}{index}" for index in range(len(value))] if is_many else [name]
    return names[: len(args)]
