"""Tries NVIDIA's parser on a model in a child process, since a malformed model can crash it."""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile

from tripscope_core.engine.from_onnx import OnnxBlueprint
from tripscope_core.engine.onnx_parser import Refusal


def try_parser(blueprint: OnnxBlueprint) -> list[Refusal]:
    """All that it refuses. If there is nothing, the model is safe to parse in this process."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tripscope_core.engine.onnx_worker"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,
        )
        assert process.stdin
        try:
            with contextlib.suppress(BrokenPipeError), process.stdin:  # the exit status says why the pipe broke
                pickle.dump(blueprint, process.stdin, protocol=5)
                process.stdin.flush()
                process.wait()
        finally:
            if process.returncode is None:
                process.kill()
            status = process.wait()
        log.seek(0)
        said = [json.loads(line) for line in log if line.endswith(b"\n")]
    refusals = [Refusal(*words) for words in said if words[1]]
    if status:
        how = f"signal {-status}: {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
        refusals.append(Refusal(said[-1][0] if said and not said[-1][1] else None, f"The parser crashed ({how})."))
    return refusals
