"""Takes the one or several sets of examples that a conversion measures its error on."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx_ir as ir

from tripscope.model.examples import Examples
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.cuda import gpu
from tripscope_core.trace.inputs import Bounds, Info, InputInfo

_ANY_SIZE = (0, 2**31 - 1)


def _is_array(value: object) -> bool:
    return hasattr(value, "shape") or not isinstance(value, Iterable)


def _listed(given: Any, input_count: int) -> list[Any]:
    """A list of arrays is one set, unless the model has only one input."""
    if isinstance(given, (Mapping, str)) or _is_array(given):
        return [given]
    listed = list(given)
    return [listed] if listed and input_count > 1 and all(map(_is_array, listed)) else listed


def require_examples(own: Examples) -> None:
    if lacking := own.lacking:
        one_set = ", ".join(f"{name!r}: array" for name in lacking)
        raise TripyException(
            f"Converting measures its error on examples, and there are none for {', '.join(lacking)}. Give real "
            f"inputs, as in x.convert(examples=[{{{one_set}}}]) or x.examples = {{{one_set}}}. On the command line, "
            "give --examples FILE.npz."
        )


def _widened(info: Info, declared: ir.Value, sizes: Sequence[Sequence[int]]) -> Info:
    """A file that is opened with an example has its dynamic dims pinned to that. This lets those take `sizes` too."""
    if not isinstance(info, InputInfo):
        return info
    bounds, wider = info.shape_bounds, copy.copy(info)
    least, most, wider.dimension_names = list(bounds.min), list(bounds.max), dict(info.dimension_names)
    for axis, dim in enumerate(declared.shape or [ir.SymbolicDim(None)] * len(least)):
        if isinstance(dim, ir.SymbolicDim) and least[axis] == most[axis]:
            least[axis], most[axis] = min(least[axis], *sizes[axis]), max(most[axis], *sizes[axis])
            if least[axis] < most[axis] and dim.value and dim.value.isidentifier() and dim.value != "None":
                wider.dimension_names[axis] = dim.value
    wider.shape_bounds = Bounds(tuple(least), bounds.opt, tuple(most))
    return wider


def covering(infos: Iterable[Info], declared: Sequence[ir.Value], sets: Sequence[Sequence[Array]]) -> list[Info]:
    """The infos, with each pinned dim widened to the sizes that it has in the sets of examples."""
    sizes = [list(zip(*(array.shape for array in arrays), strict=True)) for arrays in zip(*sets, strict=True)]
    return [_widened(*each) for each in zip(infos, declared, sizes, strict=True)]


def example_sets(own: Examples, declared: Sequence[ir.Value], given: Any) -> list[list[Array]]:
    """`given` replaces the model's `own`. A set that is given by name takes the inputs that it lacks from those."""
    pairs = zip(own.infos.items(), declared, strict=True)
    infos = {name: _widened(info, value, [_ANY_SIZE] * len(info.dims)) for (name, info), value in pairs}
    sets = []
    for each in [{}] if given is None else _listed(given, len(infos)):
        examples = copy.copy(own)
        examples.infos = infos
        examples.replace(each)
        require_examples(examples)
        sets.append(list(map(gpu.to_host, examples.inputs())))
    if not sets:
        raise TripyException("examples= is empty. Converting needs at least one set of inputs to measure its error on.")
    return sets
