"""The command's arguments. Nothing here imports NumPy, so help and mistakes are answered at once."""

import argparse
import difflib
import math
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from tripscope import __version__
from tripscope.converting import DEFAULT_TOLERANCE
from tripscope.report.kinds import KINDS, SEVERITIES
from tripscope.sources.onnx.formats import FORMATS

DEFAULT_SLOWDOWN = 5.0
ALL_TARGETS = "all"

_USAGE = """\
tripscope FILE [option ...] [-- ARGUMENT ...]
       tripscope doctor
       tripscope profile ENGINE [-o profile.json]"""
_DESCRIPTION = """\
Shows what TensorRT makes of a model. FILE is one of:
  model.onnx    an ONNX model, whose engine is then built
  model.pt2     a program that torch.export.save wrote
  script.py     is run with the ARGUMENTs; each tp.compile, and each PyTorch module that it explores, is reported
  graph.json    what trtexec --exportLayerInfo wrote, or its console log (.log, .txt)
  report.html   a page or a .json report that tripscope saved

`doctor` says what this machine can do, and `profile` times an engine. Each has its own --help."""
_EPILOG = """\
examples:
  tripscope model.onnx --shape input_ids=1x128 -o model.html
  tripscope model.onnx --examples in.npz --convert float16 -o half.onnx
  tripscope graph.json --profile profile.json -o model.html
  tripscope script.py --fail-on warning --json
  tripscope graph.json --profile profile.json --baseline release.json --max-slowdown 3

exit status:
  0  all is well
  1  a file, the script, the lowering or the build failed, or a check could not be made
  2  the arguments are wrong
  3  --fail-on, --baseline or --max-memory found something"""


def _shape(text: str) -> tuple[str, list[tuple[int, ...]]]:
    """The input's name, and the min, opt and max of each dim."""
    name, _, listed = text.rpartition("=")
    shapes = listed.split(",")
    if not name or len(shapes) not in (1, 3) or not all(re.fullmatch(r"[0-9]{1,10}(x[0-9]{1,10})*", s) for s in shapes):
        raise argparse.ArgumentTypeError(f"{text!r} is not such as ids=1x128, or ids=1x1,1x128,8x512 for min,opt,max")
    sizes = [tuple(map(int, shape.split("x"))) for shape in shapes * (3 // len(shapes))]
    if len(set(map(len, sizes))) > 1:
        raise argparse.ArgumentTypeError(f"the min, opt and max of {name} have different ranks")
    return name, list(zip(*sizes, strict=True))


def _conditions(text: str) -> list[str]:
    words, known = [word.strip() for word in text.split(",")], ["any", *SEVERITIES, *sorted(KINDS)]
    if unknown := [word for word in words if word not in known]:
        near = difflib.get_close_matches(unknown[0], known, 1)
        advice = f"Did you mean {near[0]}?" if near else f"Choose from {', '.join(known)}."
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is neither a severity nor a kind of finding. {advice}")
    return words


def percentage(text: str) -> float:
    if not 0 <= (value := float(text.removesuffix("%"))) < math.inf:
        raise ValueError
    return value


def memory_size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:([kmgt])(i?))?b?", text.strip(), re.IGNORECASE)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500MB or 2GiB")
    power = "kmgt".index(found[2].lower()) + 1 if found[2] else 0
    return round(float(found[1]) * math.pow(1024 if found[3] else 1000, power))


def _target(text: str) -> str:
    from tripscope_core.base.errors import TripyException  # the core loads NumPy
    from tripscope_core.cuda.targets import find_target

    if text.lower() == ALL_TARGETS:
        return ALL_TARGETS
    try:
        find_target(text)
    except TripyException as error:
        raise argparse.ArgumentTypeError(error.message) from None
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tripscope", _USAGE, _DESCRIPTION, _EPILOG, formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or each new option could break a short form that someone relies on
    )  # fmt: skip
    parser.add_argument("file", type=Path, metavar="FILE", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"tripscope {__version__}")

    add = parser.add_argument_group("output").add_argument
    suffixes = "write the explorer (.html), the report (.json), or any other file that x.save writes; may be repeated"
    add("-o", "--output", type=Path, action="append", default=[], metavar="FILE", help=suffixes)
    add("--no-source", action="store_true", help="leave the text of source files out of a page or a report")
    add("--json", action="store_true", help="print the summary as JSON")
    add("-q", "--quiet", action="store_true", help="print only what is wrong")

    add = parser.add_argument_group("the model").add_argument
    shape = "of an input; or three, as NAME=MIN,OPT,MAX; may be repeated"
    add("--shape", type=_shape, action="append", default=[], metavar="NAME=1x128", help=shape)
    relation = "how one dynamic dim follows from others; may be repeated"
    add("--relation", action="append", default=[], metavar="'TOTAL = PAST + NEW'", help=relation)
    examples = "the inputs' values by name, for numerical findings; with --convert, may be repeated"
    add("--examples", type=Path, action="append", default=[], metavar="FILE.npz", help=examples)
    level = "of TensorRT's builder, for a model file (default: 3)"
    add("--optimization-level", type=int, choices=range(6), metavar="0..5", help=level)
    target = "the GPU to build for, such as L4 or 8.9; `all` also prints a verdict for every target"
    add("--target", type=_target, metavar="GPU", help=target)

    add = parser.add_argument_group("converting").add_argument
    add("--convert", choices=["float16", "bfloat16"], help="convert by measured error; all else is then of the result")
    tolerance = f"the largest relative error of an output (default: {DEFAULT_TOLERANCE:g})"
    add("--tolerance", type=float, metavar="ERROR", help=tolerance)
    keep = "a line as FILE:NUMBER, a module, an op type or a node that stays in float32; may be repeated"
    add("--keep", action="append", default=[], metavar="WHAT", help=keep)
    add("--convert-io", action="store_true", help="convert the float32 inputs and outputs too")

    add = parser.add_argument_group("times").add_argument
    profile = "from `tripscope profile`, or any JSON or console log of trtexec; may be repeated"
    add("--profile", type=Path, action="append", default=[], metavar="FILE", help=profile)
    add("--measure", action="store_true", help="time the engine on this machine's GPU")

    add = parser.add_argument_group("checks, for CI").add_argument
    what = "fail on findings: any; error, warning or note, with all that is graver; or kinds, with commas"
    add("--fail-on", type=_conditions, action="extend", default=[], metavar="WHAT", help=what)
    add("--baseline", type=Path, metavar="REPORT", help="compare with a saved report, and fail if this is slower")
    slowdown = f"how much slower it may be (default: {DEFAULT_SLOWDOWN:g})"
    add("--max-slowdown", type=percentage, metavar="PERCENT", help=slowdown)
    memory = "fail if the engine's weights and activations need more, such as 2GiB"
    add("--max-memory", type=memory_size, metavar="SIZE", help=memory)
    return parser


def is_script(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def is_model(path: Path) -> bool:
    return path.suffix.lower() in (*FORMATS, ".pt2")


def _mistake(options: argparse.Namespace) -> str | None:
    """What can be told before a long build, and before a file is overwritten."""
    inputs = list(filter(None, [options.file, *options.profile, *options.examples, options.baseline]))
    for path in inputs:
        if not os.path.exists(path):
            return f"{path} does not exist"
    for path in options.output:
        if os.path.isdir(path) or not os.path.isdir(path.parent):
            return f"{path} must be a file in a folder that exists"
        if os.path.exists(path) and any(map(path.samefile, inputs)):
            return f"{path} is an input, and would be overwritten"
    if not is_model(options.file) and (options.shape or options.relation or options.optimization_level is not None):
        return "--shape, --relation and --optimization-level are for an .onnx or a .pt2 file"
    if not options.convert and (options.keep or options.convert_io or options.tolerance is not None):
        return "--tolerance, --keep and --convert-io need --convert"
    if not options.convert and len(options.examples) > 1:
        return "only --convert takes more than one file of --examples"
    if options.tolerance is not None and not 0 < options.tolerance < 1:
        return "--tolerance must be above 0 and below 1, such as 0.01 for 1%"
    if len(dict(options.shape)) < len(options.shape):
        return "--shape names an input twice"
    if options.script_arguments and not is_script(options.file):
        return "only a script takes arguments after --"
    if options.max_slowdown is not None and not options.baseline:
        return "--max-slowdown needs --baseline"
    if options.profile and options.measure:
        return "give either --profile or --measure"
    return None


def check_output_suffixes(options: argparse.Namespace, suffixes: Collection[str]) -> None:
    """This is apart from `parse`, because the table of writers is slow to load."""
    for path in options.output:
        if path.suffix.lower() not in suffixes:
            _parser().error(f"{path} must end in one of {', '.join(suffixes)}")


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser, split = _parser(), words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:split])
    options.script_arguments = words[split + 1 :]
    if mistake := _mistake(options):
        parser.error(mistake)
    return options
