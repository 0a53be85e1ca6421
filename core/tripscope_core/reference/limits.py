"""What the interpreter refuses to do, since a model of a few bytes can ask for any amount of memory or time.

Each check comes before the work that it guards against, and raises at the op. `tp.config` has the limits.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tripscope_core.base import config
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.trace.graph import Op
from tripscope_core.trace.shape_rules import RULES, misfit
from tripscope_core.trace.shapes import array_facts

#: Working on one element takes about as long as this many multiply-adds of a matrix product.
ELEMENT_COST = 32
#: Calling NumPy at all takes about as long as working on this many elements.
CALL_ELEMENTS = 4096
#: All the results that are alive at one time may take this many times the memory of one.
_LIVE_RESULTS = 4


def _refusal(op: Op, problem: str, setting: str) -> TripyException:
    return misfit(op, f"{problem} Use smaller inputs, or raise tp.config.{setting}.")


def _gibibytes(count: int) -> str:
    return f"{count / 2**30:,.3g} GiB"


def check_size(op: Op, shape: Sequence[int], operands: Sequence[Array] = (), what: str = "result") -> None:
    """An array may always be as large as one of the `operands`, so that a model's own weights are never refused."""
    # Narrow dtypes are widened to compute with, and even an empty array's dims may be counted through.
    elements = max(math.prod(shape), max(shape, default=0))
    needed = elements * max(op.dtype.numpy.itemsize, 4)
    if needed > config.interpreter_max_bytes and all(elements > operand.size for operand in operands):
        problem = (
            f"there is not enough memory for its {what}, of shape {tuple(shape)}. That takes {_gibibytes(needed)}, "
            f"and the interpreter's limit is {_gibibytes(config.interpreter_max_bytes)}."
        )
        raise _refusal(op, problem, "interpreter_max_bytes")


def checked_shape(op: Op, operands: Sequence[Array]) -> tuple[Any, ...]:
    """A kernel that works out its own shape has unknowns in this one, and checks the size for itself."""
    shape = RULES[op.prim](op, *map(array_facts, operands))
    if operands:
        check_size(op, [size for size in shape if isinstance(size, int)], operands)
    return shape


def check_live(op: Op, live_bytes: int) -> None:
    most = _LIVE_RESULTS * config.interpreter_max_bytes
    if live_bytes > most:
        problem = (
            f"there is not enough memory for its result beside the earlier ones that are still needed. Together they "
            f"take {_gibibytes(live_bytes)}, and the interpreter's limit is {_gibibytes(most)}."
        )
        raise _refusal(op, problem, "interpreter_max_bytes")


@dataclass
class Spent:
    """What a loop has done so far, with the loops inside it."""

    loop: Op
    ops: int = 0
    work: int = 0

    def check(self, more_ops: int = 0, more_work: int = 0) -> None:
        """Raises if the loop is past a limit, or will be after that much more."""
        if self.ops + more_ops > config.interpreter_max_loop_ops:
            problem = f"the loop runs more than {config.interpreter_max_loop_ops:,} ops, the interpreter's limit."
            raise _refusal(self.loop, problem, "interpreter_max_loop_ops")
        if self.work + more_work > config.interpreter_max_work:
            problem = (
                f"the loop takes more than {config.interpreter_max_work:.2g} multiply-adds, the interpreter's limit."
            )
            raise _refusal(self.loop, problem, "interpreter_max_work")


_spent: ContextVar[Spent | None] = ContextVar("spent", default=None)


@contextlib.contextmanager
def looping(loop: Op) -> Iterator[Spent]:
    """A loop inside another draws on the allowance of the outermost."""
    spent = _spent.get() or Spent(loop)
    token = _spent.set(spent)
    try:
        yield spent
    finally:
        _spent.reset(token)


def count_op(results: Sequence[Array]) -> None:
    """Counts an op towards the loop that it runs in, if there is one."""
    if spent := _spent.get():
        spent.ops += 1
        spent.work += ELEMENT_COST * sum(result.size for result in results)


def check_work(op: Op, multiply_adds: int) -> None:
    """For an op that takes more than a few passes over its operands and its result."""
    if multiply_adds > config.interpreter_max_work:
        problem = (
            f"it takes as long as {multiply_adds:.2g} multiply-adds, and the interpreter's limit is "
            f"{config.interpreter_max_work:.2g}."
        )
        raise _refusal(op, problem, "interpreter_max_work")
    if spent := _spent.get():
        spent.work += multiply_adds
