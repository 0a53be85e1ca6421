"""The values of tensors, recomputed on request within a memory budget."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence

import numpy as np

from tripscope.base.background import Progress, unwatched
from tripscope.values.evaluating import evaluate
from tripscope_core.base.dtypes import Array
from tripscope_core.reference.interpreter import walk
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value, ancestors

DEFAULT_BUDGET = 256 * 2**20
#: Values this small are kept for good. They are mostly sizes, and recomputing one would need the tensor it is of.
_NEGLIGIBLE_BYTES = 64
_SHARE_FOR_COSTLY = 0.25  # of the budget


def _owner(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class Values:
    """Keeps the values that were last made or used, of any stage. A run needs its own live values besides."""

    def __init__(self, inputs: Sequence[Array], budget: Callable[[], int]) -> None:
        self._inputs, self._budget = inputs, budget
        self._free: dict[Value, Array] = {}  # inputs, weights, views of those, and negligible values
        self._borrowed = {id(_owner(array)) for array in inputs}
        self._kept: OrderedDict[Value, Array] = OrderedDict()
        self._costly: set[Value] = set()  # those of `_kept` that go last
        self._views: Counter[int] = Counter()  # how many kept values share each block of memory
        self._lock = threading.Lock()
        self._bytes = 0

    def get(self, graph: Graph, value: Value, progress: Progress = unwatched) -> Array:
        """A view that cannot be written to."""
        with self._lock, np.errstate(all="ignore"):
            self._free.update(zip(graph.inputs, self._inputs, strict=True))
            ops = ancestors([value], known=self._has)
            needed = {value, *(operand for op in ops for operand in op.operands)}
            known = {each: self._recall(each) for each in needed if self._has(each.op)}
            for done, (op, _, results) in enumerate(walk(ops, known, evaluate, [value])):
                for result, array in zip(op.results, results, strict=True):
                    self._keep(result, array)
                self._trim()
                progress(done / len(ops), "Recomputing a value")
            self._trim()
        view = known[value].view()
        view.flags.writeable = False
        return view

    def offer(self, value: Value, array: Array) -> None:
        """Keeps a value that took long to compute, so that a step to it is quick, if it is small beside the budget."""
        with self._lock:
            held = sum(_owner(self._kept[each]).nbytes for each in self._costly)
            if held + _owner(array).nbytes <= self._budget() * _SHARE_FOR_COSTLY:
                self._keep(value, array)
                if value in self._kept:
                    self._costly.add(value)
                self._trim()

    def _has(self, op: Op) -> bool:
        return all(value in self._free or value in self._kept for value in op.results)

    def _recall(self, value: Value) -> Array:
        if value in self._free:
            return self._free[value]
        self._kept.move_to_end(value)
        return self._kept[value]

    def _keep(self, value: Value, array: Array) -> None:
        owner = _owner(array)
        if value.op.prim is p.CONSTANT:
            self._borrowed.add(id(owner))  # it stays unique, because `_free` holds the array
        if id(owner) in self._borrowed or owner.nbytes <= _NEGLIGIBLE_BYTES:
            self._free[value] = array
        elif value not in self._kept:
            self._kept[value] = array
            self._bytes += 0 if self._views[id(owner)] else owner.nbytes
            self._views[id(owner)] += 1

    def _trim(self) -> None:
        while self._kept and self._bytes > self._budget():
            oldest = next((each for each in self._kept if each not in self._costly), next(iter(self._kept)))
            self._costly.discard(oldest)
            owner = _owner(self._kept.pop(oldest))
            self._views[id(owner)] -= 1
            if not self._views[id(owner)]:
                del self._views[id(owner)]
                self._bytes -= owner.nbytes
