"""The one exception, which shows the user's line."""

from collections.abc import Sequence
from typing import Any

from tripscope_core.base.origins import NO_STACK, Origin, Stack, current_stack

LONGEST_QUOTE = 2000  # characters
_MOST_QUOTED = 10


class TripyException(Exception):
    """A program or an input that cannot be traced, lowered or run.

    `message` is the bare cause. The string adds the user's lines from `stack`, which by default are
    the ones running now.
    """

    def __init__(self, message: str, stack: Stack | None = None) -> None:
        self.message = message
        self.stack = current_stack() if stack is None else stack
        super().__init__(f"{message}\n\n{self.stack.excerpt()}".rstrip())

    @property
    def lines(self) -> list[tuple[str, int]]:
        return self.stack.lines

    def __reduce__(self) -> tuple[Any, ...]:
        """For a pool of processes. The default would call `__init__` with the whole text as its one argument."""
        return Exception.__new__, (type(self), *self.args), vars(self)


def quoting(summary: str, messages: Sequence[str]) -> str:
    """Our summary, and beneath it the first of TensorRT's own messages."""
    return "\n".join([summary, *(f"TensorRT: {message[:LONGEST_QUOTE]}" for message in messages[:_MOST_QUOTED])])


class Unbuildable(TripyException):
    """An op that TensorRT cannot build. `fault` names the kind of limit, and `said` is TensorRT's own text."""

    def __init__(self, summary: str, origins: Sequence[Origin], fault: str = "", said: str = "") -> None:
        self.summary, self.fault, self.said = summary, fault, said
        self.call = origins[0].call.name if origins else "an op"
        super().__init__(quoting(summary, [said] if said else []), origins[0].call.stack if origins else NO_STACK)
