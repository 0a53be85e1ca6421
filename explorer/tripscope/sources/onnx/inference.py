"""The types of a model's values, by ONNX's own inference. That can crash, so it runs in a child process."""

import contextlib
import math
import os
import pickle
import subprocess

import onnx

from tripscope.sources.onnx.graphs import all_graphs
from tripscope_core.building.child import Child, receive_job

_MOST_SECONDS = 30
_LONGEST_PARAMETER = 1024  # inference reads the values of shapes and axes, and needs no weights


def infer(model: onnx.ModelProto) -> dict[str, onnx.TypeProto]:
    """By the name of a value. It is for a child process to call."""
    light = onnx.ModelProto()
    light.CopyFrom(model)
    for graph in all_graphs(light.graph):
        for tensor in graph.initializer:
            if math.prod(tensor.dims) > _LONGEST_PARAMETER:
                tensor.ClearField("raw_data")
    with contextlib.suppress(Exception):  # what the file states will have to do
        light = onnx.shape_inference.infer_shapes(light, data_prop=True)
    return {each.name: each.type for graph in all_graphs(light.graph) for each in (*graph.value_info, *graph.output)}


def infer_safely(serialized: bytes) -> dict[str, onnx.TypeProto]:
    """Gives nothing if the inference crashes, or takes too long."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired), contextlib.closing(Child(__name__)) as child:
        child.send(serialized)
        if not child.process.wait(_MOST_SECONDS):
            child.plan.seek(0)  # its standard output
            return dict(pickle.load(child.plan))
    return {}


if __name__ == "__main__":
    with open(1, "wb") as output:
        pickle.dump(infer(onnx.ModelProto.FromString(receive_job())), output)
    os._exit(0)  # nothing is worth tearing down
