"""The child process that builds one engine, so that a crash in TensorRT costs nothing else.

It reads a pickled `Job` from standard input, writes the plan to standard output, and reports on standard error as
`messages` describes. It exits as soon as its standard input closes.
"""

import base64
import contextlib
import json
import os
from typing import BinaryIO

from tripscope_core.base.errors import TripyException
from tripscope_core.building.child import receive_job
from tripscope_core.building.engine import Job
from tripscope_core.building.messages import say
from tripscope_core.cuda.bindings import is_error, is_rtx, listening, logged_errors, product_name, tensorrt
from tripscope_core.listing.memory import ABOUT_MEMORY
from tripscope_core.runtime.loaded import plan_digest


def _relay(severity: str, message: str) -> None:
    if is_error(severity, message):
        say("error", message)
    elif severity == "WARNING":
        say("warning", message)
    elif message.startswith("Layers:"):
        say("layers", message)
    elif ABOUT_MEMORY.match(message):
        say("memory", message)


def _build(job: Job, output: BinaryIO) -> None:
    network = job.blueprint.network()
    say("made", json.dumps(network.layer_keys))
    with logged_errors() as refused_settings:  # TensorRT would go on without such a setting
        settings = network.settings(job.options)
    if refused_settings:
        raise TripyException(refused_settings[0])
    # TensorRT-RTX times no kernels, and a timing cache would make it ask for a GPU.
    timing_cache = None if is_rtx() else settings.create_timing_cache(network.timing_cache)
    if timing_cache is not None:
        settings.set_timing_cache(timing_cache, False)
    with listening(_relay):
        plan = network.builder.build_serialized_network(network.definition, settings)
    if plan is None:
        return
    output.write(plan)
    output.flush()
    say("digest", plan_digest(memoryview(plan)))
    if timing_cache is not None:
        say("timing", base64.b64encode(timing_cache.serialize()).decode())
    say("done", product_name())


def main() -> None:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not land in the plan
    with contextlib.suppress(TripyException):  # the job will meet it again
        tensorrt()  # which loads while the job is still being made
    try:
        _build(receive_job(), output)
    except TripyException as error:
        say("error", error.message)
    except OSError as error:
        say("error", f"The engine could not be written to a temporary file: {error.strerror}.")
    os._exit(0)  # nothing is worth tearing down


if __name__ == "__main__":
    main()
