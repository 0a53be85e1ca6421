"""Takes apart and puts together the Python objects that hold tensors: lists, tuples, dicts and plain objects."""

import argparse
import enum
import sys
import types
from collections import OrderedDict, UserDict, UserList, defaultdict
from typing import Any

import torch

#: The standard library's other objects, such as files, loggers and locks, are not data.
_DATA_OF_THE_STANDARD_LIBRARY = (types.SimpleNamespace, argparse.Namespace, UserDict, UserList)
#: During an export a size is one of the symbolic ones, whose attributes lead to all of the tracer's tensors.
_ONE_VALUE = (enum.Enum, torch.SymInt, torch.SymFloat, torch.SymBool)
_HEAP_TYPE = 1 << 9  # Py_TPFLAGS_HEAPTYPE, which a class such as `torch.dtype` lacks


def _slots(kind: type) -> list[str]:
    """A dataclass's come in the order of its fields. Python itself sorts them by name."""
    members = (each for base in kind.__mro__ for each in vars(base).values())
    names = [each.__name__ for each in members if isinstance(each, types.MemberDescriptorType)]
    fields = [name for name in getattr(kind, "__dataclass_fields__", ()) if name in names]
    return list(dict.fromkeys([*fields, *names]))


def _is_plain_object(value: Any) -> bool:
    """Whether all of its state is in its attributes."""
    kind: Any = type(value)
    if isinstance(value, _DATA_OF_THE_STANDARD_LIBRARY):
        return True
    if str(kind.__module__).partition(".")[0] in sys.stdlib_module_names or isinstance(value, _ONE_VALUE):
        return False
    is_pure_python = all(base.__flags__ & _HEAP_TYPE for base in kind.__mro__[:-1])
    return is_pure_python and kind.__new__ is object.__new__ and not hasattr(kind, "__del__")


def attributes_of(value: Any) -> dict[str, Any]:
    if isinstance(value, types.SimpleNamespace):
        return dict(vars(value))
    in_slots = {name: getattr(value, name) for name in _slots(type(value)) if hasattr(value, name)}
    return {**getattr(value, "__dict__", {}), **in_slots}


def is_collection(value: Any) -> bool:
    """A tuple of another kind, such as a `torch.Size`, counts as one value."""
    return isinstance(value, (list, dict)) or type(value) is tuple or _is_named_tuple(value)


def _is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and (hasattr(value, "_fields") or hasattr(value, "n_fields"))


def parts_of(value: Any) -> dict[Any, Any] | None:
    """By index, key or attribute. None if the value cannot be taken apart."""
    if is_collection(value):
        return dict(value.items() if isinstance(value, dict) else enumerate(value))
    return attributes_of(value) if _is_plain_object(value) else None


def empty_like(value: Any) -> Any:
    """An object of the same class, for `filled`. None of the class's own code runs."""
    base: Any
    for base in (OrderedDict, defaultdict, dict, list, types.SimpleNamespace):
        if isinstance(value, base):
            return base.__new__(type(value))
    return None if isinstance(value, tuple) else object.__new__(type(value))


def filled(empty: Any, like: Any, parts: dict[Any, Any]) -> Any:
    """Gives `empty` the parts that stand for those of `like`. A tuple has to be made anew."""
    if isinstance(like, tuple):
        return getattr(like, "_make", type(like))(list(parts.values()))
    attributes = parts
    if isinstance(like, list):
        list.extend(empty, parts.values())
        attributes = attributes_of(like)
    elif isinstance(like, dict):
        base = OrderedDict if isinstance(like, OrderedDict) else dict
        for key, part in parts.items():
            base.__setitem__(empty, key, part)
        # Hugging Face's outputs have each item as an attribute too.
        attributes = {name: parts.get(name, each) for name, each in attributes_of(like).items()}
    slots = [] if isinstance(like, types.SimpleNamespace) else _slots(type(like))
    for name, each in attributes.items():
        if name in slots:
            object.__setattr__(empty, name, each)
        else:
            vars(empty)[name] = each
    return empty
