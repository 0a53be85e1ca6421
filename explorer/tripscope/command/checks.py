"""The checks that can fail a CI job. One that cannot be made fails too, and never passes in silence."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tripscope.api.comparing import Comparison
from tripscope.api.exploration import Exploration, report_behind
from tripscope.base.plain_text import bytes_text
from tripscope.command.outcome import FAILED, FOUND, Failure
from tripscope.report.kinds import KINDS, SEVERITIES
from tripscope.timing.joining import numbered
from tripscope_core.base.errors import TripyException

_FROM_EXAMPLES = {name for name, kind in KINDS.items() if kind.basis in ("examples", "divergence")}


def check_findings(x: Exploration, conditions: Sequence[str]) -> Iterator[Failure]:
    named = [index for index, severity in enumerate(SEVERITIES) if severity in conditions or "any" in conditions]
    severities = SEVERITIES[: max(named, default=-1) + 1]
    kinds = Counter(each.kind for each in x.findings if each.kind in conditions or each.severity in severities)
    if kinds:
        listed = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
        yield Failure(FOUND, f"{x.name} has findings: {listed}.")
    unchecked = [kind for kind in conditions if kind in _FROM_EXAMPLES and kind not in kinds]
    if not unchecked or x.error:
        return
    if not report_behind(x).sections.statistics:
        yield Failure(FAILED, f"{x.name} cannot be checked for {unchecked[0]} without example values. Use --examples.")
    elif not kinds and any(each.kind in ("run-failed", "not-interpreted") for each in x.findings):
        yield Failure(FAILED, f"{x.name} cannot be checked for {unchecked[0]}: the examples do not run to the end.")


def check_memory(x: Exploration, limit: int) -> Iterator[Failure]:
    if x.error:  # which has failed the command already
        return
    memory = x.memory if "engine" in x.stages else None
    if memory is None:
        yield Failure(FAILED, f"{x.name} cannot be checked against --max-memory: its engine does not state its memory.")
    elif memory.total > limit:
        parts = f"{memory.weights:,} bytes of weights and {memory.activations:,} of activations"
        yield Failure(
            FOUND, f"{x.name} needs {bytes_text(memory.total)} ({parts}), and {bytes_text(limit)} is allowed."
        )


def counterparts(explorations: Sequence[Exploration], baselines: Sequence[Exploration]) -> list[Exploration]:
    """The baseline of each. Unless there is one of both, they pair off by name, and in order where a name repeats."""
    if len(explorations) == len(baselines) == 1:
        return list(baselines)
    by_name = dict(zip(numbered(x.name for x in baselines), baselines, strict=True))
    try:
        return [by_name[key] for key in numbered(x.name for x in explorations)]
    except KeyError as error:
        names = ", ".join(x.name for x in baselines)
        raise TripyException(f"The baseline has no counterpart of {error.args[0][0]}. It holds {names}.") from None


def check_speed(comparison: Comparison, percent: float) -> Iterator[Failure]:
    name, slowdown = comparison.b.name, comparison.slowdown
    if comparison.b.source is None:
        yield Failure(FAILED, f"{name} has no times to compare with the baseline. Use --profile or --measure.")
    elif slowdown is None:
        yield Failure(FAILED, f"{name} and its baseline need both a latency, or both the times of their layers.")
    elif round(100 * slowdown, 9) > percent:
        by = "median latency" if comparison.timed_by == "latency" else "the sum of its layers"
        yield Failure(FOUND, f"{name} is {slowdown:.1%} slower than its baseline by {by}, and {percent:g}% is allowed.")
    elif comparison.timed_by == "layers" and (groups := comparison.incomparable):
        layer = next(each for each in (*groups[0].b, *groups[0].a) if each.time_ms is None)
        yield Failure(FAILED, f"{name} cannot be held to its baseline: a profile has no time for {layer.name!r:.100}.")
