"""Tries NVIDIA's parser on a model in a child process, since a malformed model can crash it."""

import contextlib
import json

from tripscope.sources.onnx.blueprint import OnnxBlueprint
from tripscope.sources.onnx.parser import Refusal
from tripscope_core.building.child import Child, how_it_ended, take_spare

TRIAL_WORKER = "tripscope.sources.onnx.trial_worker"


def try_parser(blueprint: OnnxBlueprint) -> list[Refusal]:
    """All that it refuses. If there is nothing, the model is safe to parse in this process."""
    with contextlib.closing(take_spare(TRIAL_WORKER) or Child(TRIAL_WORKER)) as child:
        child.send(blueprint)
        status = child.process.wait()
        child.plan.seek(0)  # its standard output
        said = [json.loads(line) for line in child.plan if line.endswith(b"\n")]
    refusals = [Refusal(*each) for each in said if isinstance(each, list)]
    if status:
        reached = said[-1] if said and isinstance(said[-1], int) else None
        refusals.append(Refusal(reached, "crash", f"The parser crashed ({how_it_ended(status)})."))
    return refusals
