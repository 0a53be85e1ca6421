"""The only import of TensorRT, and what it has to say."""

import functools
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tripscope_core.base import dtypes
from tripscope_core.base.errors import TripyException
from tripscope_core.base.interrupts import deferring_interrupts
from tripscope_core.cuda import driver
from tripscope_core.cuda.choice import RTX, Choice, choose

Listener = Callable[[str, str], None]  # severity, message

DATA_TYPES = {
    dtypes.float32: "FLOAT",
    dtypes.float16: "HALF",
    dtypes.bfloat16: "BF16",
    dtypes.float8: "FP8",
    dtypes.int4: "INT4",
    dtypes.int8: "INT8",
    dtypes.int32: "INT32",
    dtypes.int64: "INT64",
    dtypes.bool_: "BOOL",
    dtypes.uint8: "UINT8",
    dtypes.float4: "FP4",
    dtypes.e8m0: "E8M0",
}
DTYPES = {name: each for each, name in DATA_TYPES.items()}
_NO_GPU = ("driver version", "no CUDA-capable device")  # in CUDA's errors 35 and 100
_listeners: dict[int, Listener] = {}  # by thread
_names: dict[tuple[type, int], str] = {}


@functools.cache
def chosen() -> Choice:
    with deferring_interrupts():
        return choose(driver.device(), lambda module: module.Builder(_logger_of(module)))


@functools.cache
def tensorrt() -> Any:
    """Standard TensorRT if it works on this machine's GPU, and else TensorRT-RTX."""
    try:
        with deferring_interrupts():
            return importlib.import_module(chosen().module)
    except ImportError as error:
        advice = "It has no build for macOS" if sys.platform == "darwin" else "Install the package tensorrt-rtx-cu13"
        raise TripyException(f"Lowering stops at MLIR, because TensorRT is missing ({error}). {advice}.") from None


def is_installed() -> bool:
    return importlib.util.find_spec(chosen().module) is not None


def is_rtx() -> bool:
    return chosen().module == RTX


def product_name() -> str:
    return f"{'TensorRT-RTX' if is_rtx() else 'TensorRT'} {tensorrt().__version__}"


def _implement(interface: type, methods: dict[str, Callable[..., Any]]) -> Any:
    members = {name: lambda self, *args, function=function: function(*args) for name, function in methods.items()}
    return type(interface.__name__[1:], (interface,), members)()


def implement(interface: str, **methods: Callable[..., Any]) -> Any:
    """An object of one of TensorRT's callback interfaces. The functions take no `self`."""
    return _implement(getattr(tensorrt(), interface), methods)


def name_of(member: Any) -> str:
    """Of a member of one of TensorRT's enums, whose own `name` searches through all the members each time."""
    key = type(member), int(member)
    return _names.get(key) or _names.setdefault(key, member.name)


def data_type(of: dtypes.dtype) -> Any:
    return getattr(tensorrt().DataType, DATA_TYPES[of])


def is_error(severity: str, message: str) -> bool:
    """With no GPU, most errors are followed by a second one about the driver, which has nothing to do with them."""
    is_about_no_gpu = "catchCudaError" in message and any(words in message for words in _NO_GPU)
    return severity.endswith("ERROR") and not is_about_no_gpu


@functools.cache
def _logger_of(module: Any) -> Any:
    """TensorRT wants one logger for the whole process."""

    def log(severity: Any, message: str) -> None:
        own = _listeners.get(threading.get_ident())
        for listener in [own] if own else list(_listeners.values()):  # TensorRT has threads of its own
            listener(name_of(severity), message)

    return _implement(module.ILogger, {"log": log})


def logger() -> Any:
    return _logger_of(tensorrt())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Passes on what TensorRT logs during the block. Of nested blocks, the innermost gets it."""
    thread = threading.get_ident()
    outer, _listeners[thread] = _listeners.get(thread), listener
    try:
        yield
    finally:
        if outer:
            _listeners[thread] = outer
        else:
            del _listeners[thread]


@contextmanager
def logged_errors() -> Iterator[list[str]]:
    """Many calls report a failure only to the log."""
    errors: list[str] = []
    with listening(lambda severity, message: errors.append(message) if is_error(severity, message) else None):
        yield errors
