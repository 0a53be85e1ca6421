"""Turns a profile that tripscope measured into the timing section of the engine that it belongs to."""

from collections.abc import Sequence
from typing import Any

from tripscope.base.plain_text import printable
from tripscope.base.reading import converted
from tripscope.model.model import Model
from tripscope.model.work import NetworkWork
from tripscope.report.schema.stages import StageRecord
from tripscope.report.schema.timing import SweepPoint, SweepRecord, TimedInput, Timing, Work
from tripscope.sources.trtexec.reading.merging import check_same_layers
from tripscope.sources.trtexec.reading.records import Row
from tripscope.timing.joining import latency, layer_names, layer_times, quantiles
from tripscope.timing.profile_file import VERSION, Profile, conditions
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath
from tripscope_core.network.links import link_layers
from tripscope_core.trace.shape_rules import Facts


def _work_at(model: Model, inputs: Sequence[TimedInput]) -> list[Work] | None:
    """Each layer's FLOPs and bytes at the shapes that were timed."""
    compilation, by_name = model.compilation(), {each.name: each for each in inputs}
    names, readback = compilation.network().input_names, compilation.readback()
    if by_name.keys() != set(names):
        return None
    timed = [by_name[name] for name in names]
    if [len(each.shape) for each in timed] != [op.rank for op in readback.graph.inputs]:
        return None
    facts = [Facts(tuple(each.shape), tuple(each.values or ()) or None) for each in timed]
    layers = compilation.engine().layers
    work = NetworkWork(readback, facts).of_engine(layers, link_layers(layers, readback.layers))
    return [Work(None, None)] * len(timed) + work


def static_work(engine: StageRecord) -> list[Work] | None:
    """The report's own figures, if no other shapes can have been timed. A scalar input may be a size."""
    tensors = [tensor for node in engine.nodes if node.role == "input" for tensor in node.tensors]
    if all(tensor.shape and tensor.is_static for tensor in tensors):
        return [Work(node.flops, node.bytes) for node in engine.nodes]
    return None


def from_profile(engine: StageRecord, model: Model | None, profile: Profile) -> Timing:
    """The profile must be of this engine."""
    source = printable(f"{profile.machine.gpu}, {profile.machine.tensorrt}")
    work = (_work_at(model, profile.inputs) if model else None) or static_work(engine)
    rows, sweep = [Row(row.name, row.ms) for row in profile.layers], None
    if profile.sweep:
        points = [SweepPoint(point.size, **quantiles(point.ms)) for point in profile.sweep.points]
        sweep = SweepRecord(profile.sweep.dimension, points)
    return Timing(
        layers=layer_times(engine.nodes, rows, source, "median", profile.layer_runs, work) if rows else None,
        latency=latency(profile.latency.ms, f"{source}, {conditions(profile, engine.allows_tf32)}"),
        sweep=sweep,
        machine=profile.machine,
        inputs=profile.inputs,
        made_up=profile.made_up,
    )


def read_profile(path: StrPath, data: Any, engine: StageRecord, name: str, model: Model | None) -> Timing:
    """`data` is the file's JSON, and `name` that of the exploration. Raises unless the profile is of this engine."""
    version = data.get("version")
    if isinstance(version, int) and version > VERSION:
        raise TripyException(f"{path} has format version {version}, and this tripscope reads {VERSION}. Upgrade it.")
    profile = converted(data, Profile, path)
    if not engine.plan_digest:
        check_same_layers(layer_names(engine), [row.name for row in profile.layers], path, name)
    elif engine.plan_digest != profile.plan_digest:
        raise TripyException(
            f"{path} is the profile of another engine: its plan has the digest {profile.plan_digest!r:.40}, "
            f"and that of {name} has {engine.plan_digest!r:.40}. The model, its weights, its shapes or "
            "the builder differ. Save this engine and profile it again."
        )
    return from_profile(engine, model, profile)
