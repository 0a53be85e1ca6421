"""Cuts a network that TensorRT cannot build down to a small part that fails in the same way.

Each trial runs, in a child process, the very script that would be offered. So that script is known to fail.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tripscope.base.background import Progress
from tripscope.findings.size_ranges import ranges, shapes_at, static_shape
from tripscope.model.model import Model
from tripscope.report.schema.report import ReproductionRecord
from tripscope.report.stages import Node
from tripscope_core.base import dtypes
from tripscope_core.base.errors import LONGEST_QUOTE, TripyException
from tripscope_core.base.files import StrPath, as_path, is_one_of, replacing
from tripscope_core.building.child import how_it_ended
from tripscope_core.cuda.bindings import is_error
from tripscope_core.network.script import FAILED, Feed, input_feeds, script_layers, write_script

#: Past either, it starts no more trials, and gives the smallest part so far.
_MOST_TRIALS, _MOST_SECONDS = 60, 120
_SECONDS_BETWEEN_LOOKS = 0.1
_ERROR = re.compile(r"\[TRT\] \[[EF]\] (.*)")
Part = tuple[int, ...]  # layers, by index


@dataclass(frozen=True, repr=False)
class Reproduction:
    """The smallest failing part that was found. `script` builds it with TensorRT alone, and holds no weights."""

    nodes: list[Node]  # of the network; the build stops failing without the last
    message: str
    script: str
    _read_from: Sequence[StrPath]  # the model's files, and its source files

    @property
    def lines(self) -> list[tuple[str, int]]:
        return self.nodes[-1].lines

    def save(self, path: StrPath) -> None:
        if is_one_of(as_path(path), self._read_from):
            raise TripyException(f"The model was read from {path}, and saving would replace it. Choose another name.")
        with replacing(path) as file:
            file.write(self.script.encode())

    def __repr__(self) -> str:
        place = "".join(f", ending at {file}:{line}" for file, line in self.lines[:1])
        return f"<Reproduction of {len(self.nodes)} layer(s){place}: {self.message}>"


class NotReproduced(TripyException):
    """No part fails. `layers` are those that no trial could hold, and that are therefore under suspicion."""

    def __init__(self, message: str, layers: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.layers = layers


def run_script(script: str, waiting: Callable[[], None]) -> str:
    """How its build failed, or nothing. `waiting` may raise, to end it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "reproduction.py")
        path.write_text(script, "utf-8")
        with subprocess.Popen(
            [sys.executable, "-P", path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,  # for a core dump
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # interrupting another cell should not look like a crash
        ) as process:
            try:
                while True:
                    try:
                        said = process.communicate(timeout=_SECONDS_BETWEEN_LOOKS)[0].decode(errors="replace")
                        break
                    except subprocess.TimeoutExpired:
                        waiting()
            finally:
                process.kill()
    if process.returncode < 0:
        return f"The builder crashed ({how_it_ended(process.returncode)})."
    errors = [message for message in _ERROR.findall(said) if is_error("ERROR", message)]
    first = errors[0][:LONGEST_QUOTE] if errors else ""
    return f"TensorRT: {first}" if FAILED in said else ""


def _gist(message: str) -> str:
    """Without what differs between parts that fail alike: names, sizes, and what follows the first of those."""
    return message if "crashed" in message else re.split(r"\{|\[|\(Unnamed|\b[a-z_]+\d", message)[0][:120]


class Bisector:
    def __init__(self, model: Model, progress: Progress) -> None:
        self._compilation, self._progress = model.compilation(), progress
        network = self._compilation.network()
        self._layers = script_layers(network)
        self._feeds = self._possible_feeds(model)
        self._makers = self._writable_makers()
        self._results: dict[Part, str] = {}
        self._wanted, self._deadline = "", time.monotonic() + _MOST_SECONDS

    def _possible_feeds(self, model: Model) -> dict[str, Feed]:
        """The network's inputs, and each tensor that could be one."""
        network = self._compilation.network()
        feeds = input_feeds(network)
        of_data = {name for name, feed in feeds.items() if not feed.is_size}
        dynamic, values = ranges(model.graph("network")), model.node_values("network")[len(network.inputs) :]
        ends = [shapes_at({each: each.bounds[end] for each in dynamic}) for end in range(3)]
        for layer, results in zip(self._layers, values, strict=True):
            if layer.kind == "SHAPE" or not any(tensor.name in of_data for tensor in layer.inputs.values()):
                continue
            of_data.update(tensor.name for tensor in layer.outputs)
            for tensor, value in zip(layer.outputs, results, strict=False):
                sizes = [list(shape) for end in ends if (shape := static_shape(end, value)) is not None]
                if len(sizes) == len(ends) and value.dtype not in dtypes.QUANTIZED_ONLY and not tensor.is_shape_tensor:
                    feeds[tensor.name] = Feed([list(map(min, *sizes)), sizes[1], list(map(max, *sizes))])
        return feeds

    def _writable_makers(self) -> dict[str, int]:
        """By tensor. A layer that a script cannot hold is left out, and its results are inputs where they can be."""
        makers: dict[str, int] = {}
        for index, layer in enumerate(self._layers):
            names = [tensor.name for tensor in layer.inputs.values()]
            if layer.is_writable and all(name in makers or name in self._feeds for name in names):
                makers |= {tensor.name: index for tensor in layer.outputs}
        return makers

    def script(self, part: Iterable[int]) -> str:
        return write_script([self._layers[index] for index in part], self._feeds, self._compilation.options_as_built())

    def _completed(self, layers: Iterable[int], cut: bool = True) -> Part:
        """With the layers that they need. With `cut`, a tensor that can be an input is one."""
        part, pending = set(), list(layers)
        while pending:
            if (index := pending.pop()) not in part:
                part.add(index)
                names = [tensor.name for tensor in self._layers[index].inputs.values()]
                pending += [self._makers[n] for n in names if n in self._makers and not (cut and n in self._feeds)]
        return tuple(sorted(part))

    def _trial(self, part: Part) -> str:
        if part not in self._results:
            label = f"Bisecting the failed build: trying {len(part):,} of {len(self._layers):,} layers"
            self._progress(None, label)
            self._results[part] = run_script(self.script(part), lambda: self._progress(None, label))
        return self._results[part]

    def _fails(self, part: Part) -> bool:
        may_try = part in self._results or (len(self._results) < _MOST_TRIALS and time.monotonic() < self._deadline)
        return may_try and bool(message := self._trial(part)) and _gist(message) == self._wanted

    def _fewest(self, layers: Sequence[int], part_of: Callable[[Sequence[int]], Part]) -> Sequence[int]:
        """The shortest start of `layers` whose part fails. All of them do."""
        passing, failing = 0, len(layers)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            passing, failing = (passing, middle) if self._fails(part_of(layers[:middle])) else (middle, failing)
        return layers[:failing]

    def _not_reproduced(self) -> NotReproduced:
        left_out = [index for index, layer in enumerate(self._layers) if not layer.is_writable]
        if kinds := sorted({self._layers[index].kind for index in left_out}):
            return NotReproduced(
                f"The network builds without its layers of the types {', '.join(kinds)}, which a script cannot hold. "
                "So the failure probably lies among those.",
                left_out,
            )
        return NotReproduced(
            "The network builds when it has stand-in weights, so the failure depends on the values of its weights or "
            "on this machine, such as on its free memory."
        )

    def _record(self, part: Part) -> ReproductionRecord:
        first_layer = len(self._compilation.network().inputs)
        return ReproductionRecord([first_layer + layer for layer in part], self._results[part], self.script(part))

    def run(self) -> ReproductionRecord:
        """Raises, with the reason, if no part fails."""
        whole = tuple(sorted(set(self._makers.values())))
        if not (message := self._trial(whole) if whole else ""):
            raise self._not_reproduced()
        self._wanted = _gist(message)
        computing = [index for index in whole if self._layers[index].kind != "CONSTANT"] or whole
        if not self._fails(self._completed(computing)):
            return self._record(whole)
        kept = self._fewest(computing, self._completed)
        last = kept[-1]
        if self._fails(cone := self._completed([last], cut=False)):
            kept = [index for index in kept if index in cone]
        kept = self._fewest(kept[::-1], self._completed)
        if len(kept) <= _MOST_TRIALS:
            for index in kept[1:-1]:
                others = [each for each in kept if each != index]
                if self._fails(self._completed(others)):
                    kept = others
        return self._record(self._completed(kept))
