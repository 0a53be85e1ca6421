"""The `tripscope` command."""

import gc
import importlib
import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from tripscope.base.plain_text import escaped
from tripscope.base.status_line import StatusLine
from tripscope.command.arguments import check_output_suffixes, is_model, is_script, parse

_INTERRUPTED = 130


def _print(text: str) -> str | None:
    """What went wrong. A reader that leaves early, such as `head`, has done no wrong."""
    try:
        print(text, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        return None if isinstance(error, BrokenPipeError) else f"Could not print the summary: {error.strerror}."
    return None


def _explore(words: Sequence[str], exits: bool) -> int:
    options = parse(words)
    from tripscope_core.building.child import started_early  # this loads NumPy

    with started_early() if is_model(options.file) else nullcontext():
        # The builder starts up while these load.
        from tripscope.api.saving import WRITERS
        from tripscope.command.outcome import FAILED, Failure
        from tripscope.command.running import Run

        check_output_suffixes(options, WRITERS)
        run = Run(options, StatusLine(wanted=not options.quiet))
        run.run()
    outcome = run.outcome
    if options.json or not options.quiet:
        text = json.dumps(outcome.as_json(), indent=2) if options.json else outcome.text()
        if text and (trouble := _print(text)):
            outcome.failures.append(Failure(FAILED, trouble))
    for failure in outcome.failures:
        print(*map(escaped, f"error: {failure.message}".split("\n")), sep="\n", file=sys.stderr)
    if exits and not is_script(options.file):  # a script's objects may have files to flush
        gc.freeze()  # or Python spends a fifth of a second on taking the model apart
    return outcome.status


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a model's names may be in any script
    try:
        if words[:1] in (["doctor"], ["profile"]):
            return int(importlib.import_module(f"tripscope.command.{words[0]}").main(words[1:]))
        return _explore(words, exits=argv is None)
    except KeyboardInterrupt:
        print("tripscope: interrupted", file=sys.stderr)
        return _INTERRUPTED
