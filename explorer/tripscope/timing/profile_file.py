"""The file that `tripscope profile` writes. docs/formats.md says what the fields mean."""

from typing import Annotated

from msgspec import Meta, Struct

from tripscope.report.schema.numbers import Count, Integer, Ms
from tripscope.report.schema.timing import Machine, TimedInput, TimedRow

FORMAT, VERSION = "tripscope-profile", 1

Samples = Annotated[list[Ms], Meta(min_length=1)]


class ProfileLatency(Struct):
    from_graph: bool
    ms: Samples
    graph_requested: bool = False  # of TensorRT-RTX, which does not say whether it made one


class ProfilePoint(Struct):
    size: Integer
    ms: Samples


class ProfileSweep(Struct):
    dimension: str
    points: Annotated[list[ProfilePoint], Meta(min_length=1)]


class Profile(Struct):
    format: str
    version: Annotated[int, Meta(ge=1)]
    plan_digest: str
    machine: Machine
    inputs: list[TimedInput]
    made_up: bool
    latency: ProfileLatency
    layer_runs: Count
    layers: list[TimedRow]
    sweep: ProfileSweep | None
    aux_streams: Count | None = None


def conditions(profile: Profile, allows_tf32: bool | None) -> str:
    """How the whole runs were made, in words. trtexec's defaults differ, so its times do too.

    A plan does not say whether it may use TF32, so `allows_tf32` comes from the build.
    """
    if profile.latency.from_graph:
        parts = ["as a CUDA graph"]
    elif profile.latency.graph_requested:
        parts = ["with TensorRT-RTX asked to make its own CUDA graph"]
    else:
        parts = ["with kernel launches, as it has no CUDA graph"]
    if allows_tf32 is not None:
        parts.append("TF32 on" if allows_tf32 else "TF32 off")
    if profile.aux_streams is not None:
        parts.append(f"{profile.aux_streams or 'no'} auxiliary streams")
    return ", ".join(parts)
