"""Module, its parameters, and Sequential."""

import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from tripscope_core.base import dtypes
from tripscope_core.base.arguments import describe, type_checked
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import because, here
from tripscope_core.frontend.evaluation import shapes_at_opt
from tripscope_core.frontend.ops.common import declare
from tripscope_core.frontend.ops.conversion import cast
from tripscope_core.frontend.ops.creation import ones
from tripscope_core.frontend.recording import Recording, active
from tripscope_core.frontend.tensor import Tensor


class Placeholder:
    """A parameter that has no value yet."""

    advice = " That parameter has no value yet: use load_state_dict or initialize_dummy_parameters."

    def __init__(
        self, shape: Sequence[int], dtype: dtypes.dtype, optional: bool = False, any_shape: bool = False
    ) -> None:
        """With `any_shape`, the first value may have another shape than `shape`."""
        if min(shape, default=0) < 0:
            raise TripyException(f"A parameter cannot have the shape {tuple(shape)}.")
        self.shape, self.dtype, self.optional, self.any_shape = tuple(shape), dtype, optional, any_shape

    def __repr__(self) -> str:
        return f"Placeholder(shape={self.shape}, dtype={self.dtype})"


Parameter = Tensor | Placeholder
#: A name, then the container that holds the member and its key there.
_Slot = tuple[str, Any, Any]


def _shape(parameter: Parameter) -> tuple[Any, ...]:
    if isinstance(parameter, Placeholder):
        return parameter.shape
    value = parameter._value
    return shapes_at_opt()[value].shape if None in value.dims else value.dims


def _check_replacement(name: str, old: Parameter, new: Any) -> None:
    if not isinstance(new, Parameter):
        raise TripyException(f"The parameter {name!r} must be a tp.Tensor, not {describe(new)}. Use tp.Tensor(...).")
    if new.dtype is not old.dtype:
        raise TripyException(f"The parameter {name!r} is {old.dtype}, and cannot be replaced by one of {new.dtype}.")
    before, after = _shape(old), _shape(new)
    if before != after and not (isinstance(old, Placeholder) and old.any_shape):
        raise TripyException(f"The parameter {name!r} has the shape {before}, and cannot be replaced by {after}.")


class Module:
    """A model or a part of one. Subclasses define `forward`.

    Attributes that hold a tensor are its parameters, and those that hold a module are its children. Both may also
    be one level inside a list or a dict.
    """

    _fixed: ClassVar[tuple[str, ...]] = ()  # attributes that the parameters were made to fit

    def __init__(self) -> None:
        pass

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise TripyException(f"{type(self).__name__} must define `forward`.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if unset := [name for name, holder, key in self._slots(Placeholder) if not holder[key].optional]:
            raise TripyException(
                f"{type(self).__name__} has no values for {unset}. Use load_state_dict or initialize_dummy_parameters."
            )
        if not active.recording:
            return self.forward(*args, **kwargs)
        outer, here.module = here.module, self._path(active.recording)
        try:
            return self.forward(*args, **kwargs)
        finally:
            here.module = outer

    def _path(self, recording: Recording) -> str:
        """A module that is no child of one met before goes by its class's name."""
        if id(self) not in recording.module_paths:
            name = f"{here.module}.{type(self).__name__}".lstrip(".")
            count = recording.module_names[name] = recording.module_names.get(name, 0) + 1
            self._enrol(recording, name if count == 1 else f"{name}_{count}")
        return recording.module_paths[id(self)][0]

    def _enrol(self, recording: Recording, path: str) -> None:
        if id(self) not in recording.module_paths:
            recording.module_paths[id(self)] = (path, self)
            for name, child in self.named_children():
                child._enrol(recording, f"{path}.{name}".lstrip("."))

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        if name in self._fixed and name in vars(self):
            raise TripyException(f"{type(self).__name__}.{name} cannot be changed once the module is made.")
        if isinstance(old, Parameter) and value is not None:
            _check_replacement(name, old, value)
        super().__setattr__(name, value)

    def _members(self) -> Iterator[_Slot]:
        attributes = vars(self)
        for name, value in attributes.items():
            if isinstance(value, (list, dict)):
                keys = value if isinstance(value, dict) else range(len(value))
                yield from ((f"{name}.{key}", value, key) for key in keys)
            else:
                yield name, attributes, name

    def _slots(self, kind: Any) -> list[_Slot]:
        return [(name, holder, key) for name, holder, key in self._members() if isinstance(holder[key], kind)]

    def _parameter_slots(self, prefix: str = "", within: tuple[int, ...] = ()) -> Iterator[_Slot]:
        yield from ((prefix + name, holder, key) for name, holder, key in self._slots(Parameter))
        within += (id(self),)
        for name, child in self.named_children():
            if id(child) not in within:  # a child may refer to its parent
                yield from child._parameter_slots(f"{prefix}{name}.", within)

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        return ((name, holder[key]) for name, holder, key in self._slots(Module))

    def named_parameters(self) -> Iterator[tuple[str, Any]]:
        """This module's own parameters, without its children's."""
        return ((name, holder[key]) for name, holder, key in self._slots(Parameter))

    def state_dict(self) -> dict[str, Any]:
        """Own parameters first, then the children's, with keys like `heads.a.weight`."""
        return {name: holder[key] for name, holder, key in self._parameter_slots()}

    @type_checked
    def load_state_dict(self, state_dict: Mapping[str, Tensor], strict: bool = True) -> tuple[set[str], set[str]]:
        """Returns the missing and the unexpected keys, and if `strict` refuses both. On an error nothing is loaded."""
        slots = {name: (holder, key) for name, holder, key in self._parameter_slots()}
        needed = {name for name, (holder, key) in slots.items() if not getattr(holder[key], "optional", False)}
        missing, unexpected = needed - state_dict.keys(), state_dict.keys() - slots.keys()
        if strict and (missing or unexpected):
            raise TripyException(
                f"The state dict does not fit {type(self).__name__}. Missing: {sorted(missing)}. "
                f"Unexpected: {sorted(unexpected, key=str)}. To load what fits, pass strict=False."
            )
        given = [(name, *slot) for name, slot in slots.items() if name in state_dict]
        for name, holder, key in given:
            _check_replacement(name, holder[key], state_dict[name])
        for name, holder, key in given:
            holder[key] = state_dict[name]
        return missing, unexpected

    def initialize_dummy_parameters(self) -> None:
        """Fills the parameters that need a value and have none with lazy ones."""
        for _, holder, key in self._parameter_slots():
            if isinstance(old := holder[key], Placeholder) and not old.optional:
                with because("stand in for a parameter"):
                    filled = ones(old.shape, old.dtype if old.dtype in dtypes.ORDINARY else dtypes.float32)
                    holder[key] = declare(cast(filled, old.dtype), old.shape)

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        lines = [f"{name}: {each.dtype}{list(_shape(each))}," for name, each in self.named_parameters()]
        lines += [line for name, child in self.named_children() for line in f"{name}: {child!r},".split("\n")]
        body = "".join(f"    {line}\n" for line in lines)
        return f"{type(self).__name__}(\n{body})" if body else f"{type(self).__name__}()"


class Sequential(Module):
    """Applies callables in turn. Give them one by one, or as one dict that names them."""

    def __init__(self, *modules: Callable[..., Any] | Mapping[str, Callable[..., Any]]) -> None:
        super().__init__()
        named = modules[0] if len(modules) == 1 and isinstance(modules[0], Mapping) else dict(enumerate(modules))
        self.modules: dict[str, Any] = {str(name): module for name, module in named.items()}
        for name, module in self.modules.items():
            if not callable(module):
                raise TripyException(f"Sequential takes callables, but item {name} is {describe(module)}.")

    def forward(self, input: Any) -> Any:
        for module in self.modules.values():
            input = module(input)
        return input

    def _members(self) -> Iterator[_Slot]:
        for name, holder, key in super()._members():
            yield (key if holder is self.modules else name), holder, key

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("modules", ()):
            raise AttributeError(f"{type(self).__name__} has no attribute or module {name!r}")
        return self.modules[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("modules", ()):
            self.modules[name] = value
        else:
            super().__setattr__(name, value)

    def __getitem__(self, idx: int | str) -> Any:
        if isinstance(idx, int) and -len(self) <= idx < len(self):
            return list(self)[idx]
        if not isinstance(idx, str) or idx not in self.modules:
            raise TripyException(f"There is no module {idx!r} among {list(self.modules)}.")
        return self.modules[idx]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.modules.values())

    def __len__(self) -> int:
        return len(self.modules)
