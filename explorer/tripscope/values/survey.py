"""One run of a stage that keeps every tensor's statistics, and offers up the few values that are slow to compute."""

import functools
import time
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tripscope.base.background import Progress
from tripscope.values.evaluating import watching
from tripscope.values.families import REARRANGING
from tripscope.values.faults import Fault
from tripscope.values.numerical import Watcher
from tripscope.values.privacy import Privacy
from tripscope.values.remarks import Remark
from tripscope.values.statistics import Statistics, summarize
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.reference.interpreter import walk
from tripscope_core.reference.layers.declaring import UNKNOWN
from tripscope_core.reference.prepared import apply_wide, as_declared
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value

_TINY = 8  # elements
_SECONDS_OF_A_SLOW_OP = 0.08


class Survey(NamedTuple):
    statistics: dict[Value, Statistics]  # up to the op that failed, if one did
    privacy: Privacy
    faults: list[Fault]
    remarks: list[Remark]


def _failure(op: Op, error: TripyException) -> Remark:
    if op.prim in (UNKNOWN, p.PLUGIN):
        return Remark("note", "not-interpreted", op, f"There are no values from this op on. {error.message}")
    return Remark("error", "run-failed", op, f"The examples cannot be run past this op. {error.message}")


@functools.lru_cache(1024)
def _summarize_tiny(dtype: np.dtype[Any], contents: bytes) -> Statistics:
    """Most tensors are sizes, and those repeat."""
    return summarize(np.frombuffer(contents, dtype))


class Surveyor:
    """Remembers the statistics of weights, and of what follows from them alone, for any stage and any examples."""

    def __init__(self) -> None:
        self._fixed: dict[object, Statistics] = {}

    def _of_elements(self, value: Value, array: Array) -> Statistics:
        if array.size <= _TINY:
            return _summarize_tiny(array.dtype, array.tobytes())
        if value.from_input:
            return summarize(array)
        key: object = value
        if value.data is array and array.flags.c_contiguous:
            key = (array.dtype, array.size, array.ctypes.data)  # the stages share their weights, and keep them alive
        if key not in self._fixed:
            self._fixed[key] = summarize(array)
        return self._fixed[key]

    def _summarize(self, value: Value, array: Array, known: dict[Value, Statistics]) -> Statistics:
        found = known[value.op.operands[0]] if value.op.prim in REARRANGING else self._of_elements(value, array)
        if array.dtype != value.dtype.numpy:  # it is carried as float32
            found = found._replace(dtype=value.dtype.name)
        return found if found.shape == array.shape else found._replace(shape=array.shape)

    def survey(
        self,
        graph: Graph,
        inputs: Sequence[Array],
        offer: Callable[[Value, Array], None],
        progress: Progress,
        label: str,
    ) -> Survey:
        statistics: dict[Value, Statistics] = {}
        in_bodies: dict[Value, Statistics] = {}  # from the last time that one of their ops was worth seeing
        watcher, outermost = Watcher(graph, ChainMap(statistics, in_bodies)), {*graph.inputs, *graph.ops}

        def see(op: Op, operands: Sequence[Array], results: Sequence[Array]) -> None:
            if op in outermost:
                for value, array in zip(op.results, results, strict=True):
                    statistics[value] = self._summarize(value, array, statistics)
            elif watcher.is_worth_seeing(op, operands, results[0]):
                for value, array in zip((*op.operands, *op.results), (*operands, *results), strict=True):
                    if value not in statistics:
                        in_bodies[value] = summarize(array)
            else:
                return
            watcher.see(op, operands, results)

        steps = walk(graph.ops, dict(zip(graph.inputs, inputs, strict=True)), watching(see, apply=apply_wide))
        done, failures = 0, []
        with np.errstate(all="ignore"):
            for op, array in zip(graph.inputs, inputs, strict=True):
                see(op, [], [array])
            try:
                started = time.perf_counter()
                for op, _, results in steps:
                    if op.prim is not p.CONSTANT and time.perf_counter() - started > _SECONDS_OF_A_SLOW_OP:
                        for value, array in zip(op.results, results, strict=True):
                            offer(value, as_declared(value, array))
                    done += 1
                    progress(done / len(graph.ops), label)
                    started = time.perf_counter()
            except TripyException as error:
                failures.append(_failure(graph.ops[done], error))
        return Survey(statistics, Privacy(graph, inputs, statistics), watcher.faults, watcher.remarks + failures)
