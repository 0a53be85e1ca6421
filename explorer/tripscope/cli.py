"""The `tripscope` command."""

import argparse
import runpy
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

from tripscope.capturing import capture
from tripscope_core.errors import TripyException


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tripscope",
        usage="tripscope FILE [-o REPORT.html] [-- ARGUMENT ...]",
        description="Runs a script that was written for nvtripy, and reports what TensorRT makes of each tp.compile.",
        epilog="Arguments after -- go to the script. The exit status is 1 if the script or a lowering failed.",
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a Python script, which is run as `python FILE` would")
    parser.add_argument("-o", "--output", type=Path, metavar="REPORT.html", help="write the explorer as one page")
    return parser


def _run_script(path: Path, arguments: Sequence[str]) -> bool:
    """Whether it succeeded."""
    outer = sys.argv, list(sys.path)
    sys.argv = [str(path), *arguments]
    sys.path.insert(0, str(path.resolve().parent))
    try:
        runpy.run_path(str(path.absolute()), run_name="__main__")
    except SystemExit as request:
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
        return not request.code
    except TripyException as error:
        print(f"error: {error}", file=sys.stderr)
        return False
    except Exception:
        traceback.print_exc()
        return False
    finally:
        sys.argv, sys.path[:] = outer
    return True


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words else len(words)
    parser = _parser()
    options = parser.parse_args(words[:split])
    if options.file.suffix != ".py" or not options.file.is_file():
        parser.error(
            f"{options.file} is not a Python script" if options.file.exists() else f"{options.file} does not exist"
        )
    output = options.output and options.output.absolute()  # the script may change the working directory
    if output and (output.suffix.lower() != ".html" or not output.parent.is_dir()):
        parser.error(f"{options.output} must be an .html file in a folder that exists")

    with capture(display=False) as captured:
        succeeded = _run_script(options.file, words[split + 1 :])
    if not captured.explorations:
        print(f"tripscope: there is nothing to report, because {options.file} called no tp.compile.", file=sys.stderr)
        return 1
    try:
        for exploration in captured.explorations:
            exploration.report()  # waits for the engine
            print(exploration)
        if output:
            captured.save(output)
            print(f"Wrote {options.output}")
    except TripyException as error:
        print(f"error: {error.message}", file=sys.stderr)
        return 1
    return int(not succeeded or any(exploration.error for exploration in captured.explorations))
