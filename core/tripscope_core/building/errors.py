"""The error of a build that gave no engine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tripscope_core.base.errors import LONGEST_QUOTE, TripyException, quoting
from tripscope_core.base.origins import NO_STACK, Stack
from tripscope_core.cuda.targets import DEFAULT, GpuTarget

#: "refused": TensorRT said no. "crashed": its process died by itself. "killed": something else ended that process, as
#: the system does when memory runs out. "cancelled": the user ended it. "not run": it could not be started.
Ending = Literal["refused", "crashed", "killed", "cancelled", "not run"]

#: An error may quote the first values of a weight, and errors and warnings are saved in pages.
_WEIGHTS = re.compile(r"-\{[^{}]*\}")
#: TensorRT wraps a cause in its own functions, files and error codes.
_WRAPPER = re.compile(r"\S+: Error Code \d+: [\w ]+ \((?:\[[^\]]*\] )?(.*)\)")
_PLACE = re.compile(r" ?\bIn \S+ at /\S+:\d+ ?")


def without_weights(message: str) -> str:
    return _WEIGHTS.sub("", message)


def bare_cause(message: str) -> str:
    """One of TensorRT's errors, on one line and without the places in TensorRT's own source."""
    line = " ".join(message[:LONGEST_QUOTE].split())
    cause = _PLACE.sub("", _WRAPPER.sub(r"\1", line, count=1))
    return cause[1:-1] if cause.startswith("(") and cause.endswith(")") else cause


@dataclass(eq=False, repr=False)
class BuildError(TripyException):
    """Its `message` is the `summary`, and beneath that the `explanation`, or else TensorRT's first `messages`."""

    summary: str
    stack: Stack = NO_STACK
    ending: Ending = "refused"
    target: GpuTarget = DEFAULT
    signal: int | None = None  # that ended the builder's process
    messages: Sequence[str] = ()  # TensorRT's own errors, and what it printed last if it crashed
    layers: Sequence[int] = ()  # the indices of the network's layers that those name, in the order of naming
    explanation: str = ""

    def __post_init__(self) -> None:
        self.messages = list(map(without_weights, self.messages))
        message = f"{self.summary}\n{self.explanation}" if self.explanation else quoting(self.summary, self.messages)
        super().__init__(message, self.stack)

    @property
    def cause(self) -> str:
        """On one line."""
        return bare_cause(self.messages[0] if self.messages else self.summary)
