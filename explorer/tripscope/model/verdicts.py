"""Whether a model builds for each kind of GPU, as users ask for it and see it."""

import os
from collections.abc import Sequence

from tripscope.base.background import Progress
from tripscope.base.plain_text import bytes_text, escaped, shorten, table
from tripscope.model.model import Model
from tripscope_core.base.arguments import describe
from tripscope_core.base.errors import TripyException
from tripscope_core.building.errors import BuildError
from tripscope_core.building.verdicts import TargetVerdict, every_target, verdicts
from tripscope_core.network.definition import buildable_target

_LONGEST_CAUSE = 300


def _cause(error: BuildError) -> str:
    cause = error.cause
    if error.layers and error.lines:  # or the line is only that of the call which made the exploration
        file, line = error.lines[0]
        cause = f"{os.path.basename(file)}:{line}: {cause}"
    return escaped(shorten(cause, _LONGEST_CAUSE))


class Verdicts(list[TargetVerdict]):
    """A list that prints as a table."""

    def __repr__(self) -> str:
        rows = [["Target", "Builds", "Layers", "Weights", "Activations"]]
        for each in self:
            sizes = map(bytes_text, each.memory) if each.memory else ["", ""]
            layers = "" if each.layers is None else f"{each.layers:,}"
            rows.append([escaped(each.target), "yes" if each.builds else "no", layers, *sizes])
        causes: dict[str, list[str]] = {}
        for each in self:
            if each.error:
                causes.setdefault(_cause(each.error), []).append(escaped(each.target))
        lines = [f"{', '.join(targets)}: {cause}" for cause, targets in causes.items()]
        return "\n".join([*table(rows, figures=0), *([""] if lines else []), *lines])


def judge(model: Model, names: object, progress: Progress) -> Verdicts:
    """`names` is None for every target, or else one target or several."""
    if names is None or (isinstance(names, str) and names.lower() == "all"):
        targets = every_target()
    elif isinstance(names, (str, int, float)):
        targets = [buildable_target(names)]
    elif isinstance(names, Sequence):
        targets = list(dict.fromkeys(map(buildable_target, names)))
    else:
        raise TripyException(f'targets takes a list of names, such as ["T4", "L4"], and not {describe(names)}.')
    return Verdicts(verdicts(model.compilation(), targets, progress))
