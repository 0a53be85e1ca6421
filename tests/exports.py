"""Files in the formats of trtexec and of `tripscope profile`. Their times are arbitrary, and were measured nowhere."""

import functools
import json
import os
import re
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import tripscope
from lower_layers import lowering_of
from support import ROOT
from tripscope import tp
from tripscope_core.cuda.bindings import listening

#: Real exports, a folder for each, which are not part of the repository.
SAMPLES = Path(os.environ.get("TRIPSCOPE_TRTEXEC_SAMPLES") or ROOT.parent / "shared" / "samples" / "trtexec")
LOGS = SAMPLES.with_name("trtexec-logs")
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs real exports in TRIPSCOPE_TRTEXEC_SAMPLES")


def open_sample(name):
    files = [path for path in (SAMPLES / name / "profile.json", SAMPLES / name / "times.json") if path.exists()]
    return tripscope.open(SAMPLES / name / "graph.json", files or None)


def milliseconds(text):
    """The first duration in a text of the explorer."""
    value, unit = re.search(r"([\d.]+) (µs|ms)", text).groups()
    return float(value) / (1000 if unit == "µs" else 1)


def tensor(name, shape, dtype="Half"):
    return {"Name": name, "Location": "Device", "Dimensions": list(shape), "Format/Datatype": dtype}


def layer(name, kind, inputs, outputs, nodes=(), **more):
    metadata = "\x1f".join(f"[ONNX Layer: {node}]" for node in nodes)
    return {"Name": name, "LayerType": kind, "Inputs": inputs, "Outputs": outputs, "Metadata": metadata, **more}


def small_graph(dtype="Half"):
    """A copy, a convolution with its activation, a no-op, a product and a softmax."""
    image, copy = tensor("image", [1, 3, 8, 8], "Float"), tensor("copy", [1, 3, 8, 8], dtype)
    maps, flat = tensor("maps", [1, 4, 8, 8], dtype), tensor("flat", [1, 256], dtype)
    scores, out = tensor("scores", [1, 10], dtype), tensor("out", [1, 10], dtype)
    conv = {"Kernel": [3, 3], "Groups": 1, "OutMaps": 4, "Weights": {"Type": dtype, "Count": 108}}
    layers = [
        layer("Reformatting CopyNode for Input Tensor 0 to /stem/conv/Conv", "Reformat", [image], [copy]),
        layer("conv + relu", "CaskConvolution", [copy], [maps], ["/stem/conv/Conv", "/stem/act/Relu"], **conv),
        layer("(Unnamed Layer* 3) [Shuffle]", "NoOp", [maps], [flat]),
        layer("fc_myl0_1", "gemm", [flat], [scores], ["/head/fc/MatMul"]),
        layer("__myl_MaxSubExpSumDiv_myl0_2", "kgen", [scores], [out], ["/head/Softmax"]),
    ]
    return {"Layers": layers, "Bindings": ["image", "out"]}


SMALL_MS = [0.25, 1.0, 0.0, 0.5, 0.125]


def names_of(graph):
    return [each if isinstance(each, str) else each["Name"] for each in graph["Layers"]]


def rows(names, times, count=10):
    made = [
        {"name": name, "timeMs": ms * count, "averageMs": ms, "medianMs": ms, "percentage": 100 * ms / sum(times)}
        for name, ms in zip(names, times, strict=True)
    ]
    return [{"count": count}, *made]


def runs(times):
    return [{"startEnqMs": 0, "computeMs": ms, "h2dMs": 0.5, "d2hMs": 0.5, "latencyMs": ms + 1} for ms in times]


def write(path, data):
    path.write_text(json.dumps(data))
    return path


def open_written(folder, graph, times=None, latencies=None):
    files = [write(folder / "profile.json", rows(names_of(graph), times))] if times else []
    files += [write(folder / "times.json", runs(latencies))] if latencies else []
    return tripscope.open(write(folder / "graph.json", graph), files or None)


@functools.cache
def names_from_tensorrt(lowering):
    """The names of the engine's layers, taken from a build of our own and not from anything that tripscope read."""
    compilation, messages = lowering.compilation(), []
    network = compilation.network()
    with listening(lambda severity, message: messages.append(message)):
        assert network.builder.build_serialized_network(network.definition, network.settings(compilation.options))
    (listing,) = (message for message in messages if message.startswith("Layers:"))
    return re.findall(r"^Name: (.*?), LayerType: ", listing, re.MULTILINE)


def saved_plan(x):
    with tempfile.TemporaryDirectory() as folder:
        x.save(Path(folder, "x.engine"))
        return Path(folder, "x.engine").read_bytes()


def profile_of(x, lowering, shapes, sweep=None):
    """As `tripscope profile` would write it for the engine of `x`. Layer i takes i + 1 hundredths of a millisecond.

    The names come from `lowering`, which is of the same program.
    """
    plan, inputs, names = saved_plan(x), lowering.compilation().network().input_names, names_from_tensorrt(lowering)
    machine = {"gpu": "No GPU", "compute_capability": "8.9", "bytes_per_second": 1e12, "cuda_driver": "13.0"}
    return {
        "format": "tripscope-profile",
        "version": 1,
        "plan_digest": f"{len(plan)}-{zlib.crc32(plan):08x}",
        "machine": machine | {"tensorrt": "arbitrary times", "cupy": "14.0.0"},
        "inputs": [
            {"name": name, "dtype": "float32", "shape": list(shape), "values": None}
            for name, shape in zip(inputs, shapes, strict=True)
        ],
        "made_up": True,
        "latency": {"from_graph": True, "ms": [1 + index / 100 for index in range(101)]},
        "layer_runs": 50,
        "layers": [{"name": name, "ms": (index + 1) / 100} for index, name in enumerate(names)],
        "sweep": sweep
        and {"dimension": "batch", "points": [{"size": size, "ms": [size / 8, size / 4, size / 2]} for size in sweep]},
    }


class Attention(tp.Module):
    def __init__(self, dtype):
        super().__init__()
        self.qkv, self.out = tp.Linear(64, 192, dtype=dtype), tp.Linear(64, 64, dtype=dtype)

    def forward(self, x):
        q, k, v = (part.reshape((-1, 16, 2, 32)).transpose(1, 2) for part in tp.split(self.qkv(x), 3, dim=2))
        weights = tp.softmax(q @ k.transpose(2, 3), dim=-1)
        return self.out((weights @ v).transpose(1, 2).reshape((-1, 16, 64)))


class Block(tp.Module):
    def __init__(self, dtype):
        super().__init__()
        self.attention = Attention(dtype)
        self.up, self.down = tp.Linear(64, 256, dtype=dtype), tp.Linear(256, 64, dtype=dtype)

    def forward(self, x):
        x = x + self.attention(x)
        hidden = self.up(x)
        hidden = tp.relu(hidden)
        return x + self.down(hidden)


def block_program(dtype):
    model, rng = Block(dtype), np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.1, each.shape).astype(dtype.numpy) for name, each in model.state_dict().items()}
    model.load_state_dict({name: tp.Tensor(array) for name, array in weights.items()})
    return model, tp.InputInfo([tp.NamedDimension("batch", 1, 4, 32), 16, 64], dtype)


def explore_block(dtype):
    return tripscope.explore(*block_program(dtype))


@functools.cache
def block_lowering(dtype):
    return lowering_of(*block_program(dtype))


def line_of(text):
    """The file and the number of the line of the models above that has this text."""
    lines = Path(__file__).read_text().splitlines()
    return __file__, next(number for number, line in enumerate(lines, 1) if text in line)
