"""The part of an Exploration that runs it."""

from typing import Any

from tripscope.base import ExplorationBase
from tripscope_core.dtypes import Array
from tripscope_core.engine import gpu
from tripscope_core.errors import TripyException
from tripscope_core.reference.interpreter import interpret


class Running(ExplorationBase):
    def run(self, *inputs: Any, stage: str = "engine") -> tuple[Array, ...]:
        """The outputs as NumPy arrays, by default for the example inputs.

        The engine runs on the GPU. Any other stage runs on the interpreter.
        """
        subject = self._subject
        if stage != "engine":
            return tuple(interpret(subject.graph(stage), list(map(gpu.to_host, subject.inputs(inputs)))))
        target = subject.target()
        if lack := gpu.missing():
            raise TripyException(
                f'The engine cannot run here, because {lack}. Use run(stage="network") to run the same TensorRT '
                "network on the interpreter."
            )
        return tuple(map(gpu.to_host, target.run(subject.inputs(inputs))))
