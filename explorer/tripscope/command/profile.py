"""`tripscope profile`, which times a saved engine."""

import argparse
import mmap
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from tripscope.base.background import unwatched
from tripscope.base.plain_text import duration
from tripscope.timing.inputs import DEFAULT_RUNS, Spec, check_runs, made_up, plan_sweep
from tripscope.timing.joining import quantiles
from tripscope.timing.measuring import measure
from tripscope.timing.profile_file import Profile
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import check_readable, is_one_of, replacing
from tripscope_core.cuda import driver, gpu
from tripscope_core.cuda.choice import CHOICE
from tripscope_core.runtime.loaded import RTX_MAGIC, LoadedEngine, plan_digest


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    found = re.fullmatch(r"(.+)=(\d{1,10}(?:x\d{1,10})*)", text, re.ASCII)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and a shape, such as tokens=1x128")
    return found[1], tuple(map(int, found[2].split("x")))


def _profile_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tripscope profile",
        description="Times an engine on this machine's GPU, with made-up inputs. attach() reads the result.",
    )
    add = parser.add_argument
    add("engine", type=Path, metavar="ENGINE", help='a plan, as x.save("model.engine") writes it')
    add("-o", "--output", type=Path, default=Path("profile.json"), metavar="FILE", help="default: profile.json")
    add("--runs", type=int, default=DEFAULT_RUNS, metavar="N", help=f"whole runs to time (default: {DEFAULT_RUNS})")
    add("--shape", type=_shape, action="append", default=[], metavar="NAME=1x128", help="in place of an input's `opt`")
    add("--sweep", action="append", metavar="DIM", help="such as 'tokens.shape[0]'; repeat it to move dims together")
    add("--sizes", type=int, nargs="+", metavar="N", help="for the sweep (default: the bounds, and powers of two)")
    return parser


def with_shapes(specs: Sequence[Spec], shapes: dict[str, tuple[int, ...]]) -> list[Spec]:
    """With those as their `opt`."""
    known = {spec.name: spec for spec in specs}
    for name, shape in shapes.items():
        if name not in known:
            raise TripyException(f"The engine has no input {name!r}. Its inputs are {', '.join(known)}.")
        bounds = known[name].shapes
        limits = zip(bounds.min, shape, bounds.max, strict=False)
        if len(shape) != len(bounds.min) or not all(low <= size <= high for low, size, high in limits):
            raise TripyException(f"The shape of {name!r} must be from {bounds.min} to {bounds.max}, not {shape}.")
        known[name] = known[name]._replace(shapes=replace(bounds, opt=shape))
    return list(known.values())


def _mapped(path: Path) -> mmap.mmap:
    check_readable(path)
    try:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise TripyException(f"Could not read {path}: {error.strerror}.") from None


def _measured(options: argparse.Namespace) -> Profile:
    check_runs(options.runs)
    plan = _mapped(options.engine)
    if plan[1:4] != RTX_MAGIC[1:]:  # standard TensorRT's plans differ in the first letter
        raise TripyException(f'{options.engine} is not a TensorRT engine. Write one with x.save("model.engine").')
    output = options.output
    if output.is_dir() or not output.parent.is_dir() or is_one_of(output, [options.engine]):
        raise TripyException(f"{output} must be a new file in a folder that exists.")
    if plan[:4] == RTX_MAGIC and not isinstance(driver.device(), str):
        os.environ[CHOICE] = "rtx"  # standard TensorRT cannot load it. The choice is made on first use, just below.
    if lack := gpu.missing():
        raise TripyException(f"The engine cannot be timed here, because {lack}.")
    engine = LoadedEngine(plan)
    specs = [
        Spec(name, port.dtype, engine.shape_bounds(name), engine.value_bounds(name))
        for name, port in engine.inputs.items()
    ]
    specs = with_shapes(specs, dict(options.shape))
    sweep = plan_sweep(specs, options.sweep, options.sizes)
    inputs: dict[str, gpu.AnyArray] = {spec.name: made_up(spec) for spec in specs}
    return measure(engine, plan_digest(memoryview(plan)), inputs, True, options.runs, sweep, unwatched)


def main(argv: Sequence[str]) -> int:
    options = _profile_parser().parse_args(argv)
    try:
        measured = _measured(options)
        with replacing(options.output) as file:
            file.write(msgspec.json.encode(measured))
    except TripyException as error:
        print(f"error: {error.message}", file=sys.stderr)
        return 1
    median = duration(quantiles(measured.latency.ms)["median"])
    print(f"{median} a run on {measured.machine.gpu}, in {len(measured.layers)} layers. Wrote {options.output}")
    return 0
