"""What a builder is asked for, and what it gives."""

import mmap
from typing import NamedTuple

from tripscope_core.cuda.targets import GpuTarget
from tripscope_core.listing.layers import EngineLayer
from tripscope_core.listing.memory import Memory
from tripscope_core.network.definition import Blueprint, Options


class Job(NamedTuple):
    blueprint: Blueprint
    options: Options


class Engine(NamedTuple):
    plan: mmap.mmap  # of a file with no name, so the weights in it take no memory here and nothing is left behind
    layers: list[EngineLayer]
    warnings: list[str]  # TensorRT's own
    builder: str
    seconds: float  # with sending the job to the child process
    target: GpuTarget
    memory: Memory | None  # None if the log does not state it
    digest: str = ""  # of the plan
    cached: bool = False  # whether it came from the cache, in which case `seconds` are those of the first build
    cannot_run: str | None = None  # why it cannot run on this machine, as words that follow "because"
    notes: tuple[str, ...] = ()  # sentences on how it came to be built, which the user would not expect
    timing_cache: bytes = b""  # with these times of its kernels, standard TensorRT chooses the same ones again
