"""The child process that tries a plan on the GPU, so that a crash in the driver costs nothing else.

It reads the plan from standard input, and reports the inspector's list of layers as `messages` describes.
"""

import os

from tripscope_core.base.errors import TripyException
from tripscope_core.building.child import receive_job
from tripscope_core.building.messages import say
from tripscope_core.cuda.bindings import product_name
from tripscope_core.runtime.loaded import EngineError, LoadedEngine


def main() -> None:
    plan, with_context = receive_job()
    try:
        engine = LoadedEngine(plan)
        if with_context:
            engine.new_context("running")
        say("layers", engine.inspect())
        say("done", product_name())
    except EngineError as error:
        for message in (error.summary, *error.messages):
            say("error", message)
    except TripyException as error:
        say("error", error.message)
    os._exit(0)  # nothing is worth tearing down


if __name__ == "__main__":
    main()
