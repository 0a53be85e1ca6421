"""A model's large weights, which are read once and lent to NVIDIA's parser."""

import gc
import os
import pickle
import random
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError

import tripscope
from onnx_models import model_of, randoms
from support import assert_close
from tripscope.sources.onnx import splitting
from tripscope.sources.onnx.model import open_onnx
from tripscope_core.building import shared

SIDE = 256  # a square of this side is large enough to be lent, in any dtype
PRODUCT = f"(float[1, {SIDE}] x) => (float y) {{ y = MatMul(x, w) }}"


def lent(folder):
    """The names of the lent weights of the model that `opened` saved there."""
    return set(open_onnx(folder / "model.onnx").imported().compilation.blueprint.lent)


def field(number, content):
    """Protobuf writes the length and the content, after a tag of one byte that is replaced here."""
    return bytes([number << 3 | 2]) + onnx.TensorProto(raw_data=content).SerializeToString()[1:]


def by_protobuf(data):
    try:
        return onnx.ModelProto.FromString(data)
    except DecodeError:
        return None


def split_and_joined(data, path):
    """The model, and how many weights had been set apart."""
    path.write_bytes(data)
    with path.open("rb") as file:
        rest, weights = splitting.split(file, len(data))
    model = by_protobuf(rest)
    for tensor in model.graph.initializer if model else ():
        if tensor.raw_data in weights:
            tensor.raw_data = weights[tensor.raw_data].tobytes()
    return model, len(weights)


@pytest.mark.parametrize(("most_fields", "count"), [(12, 1), (1000, 4)])
def test_any_bytes_mean_what_they_mean_to_protobuf(most_fields, count, monkeypatch, tmp_path):
    monkeypatch.setattr(splitting, "LEAST_BYTES", 20)
    monkeypatch.setattr(splitting, "_MOST_FIELDS", most_fields)
    model = model_of("(float x) => (float y) { y = Sum(x, a, b) }", a=randoms(40), short=randoms(2), b=randoms(6))
    twice = field(8, b"twice") + field(9, bytes(range(24))) + field(9, bytes(range(28)))  # the last counts
    clean = model.SerializeToString() + field(7, field(5, twice))  # a second graph is merged into the first
    assert split_and_joined(clean, tmp_path / "m") == (by_protobuf(clean), count)
    rng, outcomes = random.Random(0), set()
    for _ in range(1500):
        damaged = bytearray(clean[: rng.choice([None, None, None, rng.randrange(1, len(clean))])])
        at = rng.randrange(len(damaged))
        damaged[at : at + rng.choice([0, 1, 1, 2])] = rng.randbytes(rng.choice([0, 1, 1, 2]))
        wanted = by_protobuf(bytes(damaged))
        assert split_and_joined(bytes(damaged), tmp_path / "m")[0] == wanted
        outcomes.add(wanted is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize("name", ["float64", "float16", "bfloat16", "int64", "int32", "bool"])
def test_lent_weights_keep_their_values(name, opened, no_trial, tmp_path):
    weight = (4 * randoms(SIDE, SIDE)).astype(getattr(ml_dtypes, name, name))
    x = opened(model_of("(float[1] x) => (float y) { f = Cast<to = 1>(w) y = Add(x, f) }", w=weight))
    assert lent(tmp_path) == {"w"}
    assert_close(x.run([0], stage="network")[0], weight.astype(np.float32), 0)


@pytest.mark.parametrize("name", ["int8", "int4", "float8_e4m3fn"])
def test_lent_weights_are_dequantized(name, opened, no_trial, tmp_path):
    weight, scale = randoms(SIDE, SIDE).astype(getattr(ml_dtypes, name, name)), np.array(0.5, np.float32)
    x = opened(model_of("(float[1] x) => (float y) { f = DequantizeLinear(w, s) y = Add(x, f) }", w=weight, s=scale))
    assert lent(tmp_path) == {"w"}
    assert_close(x.run([0], stage="network")[0], weight.astype(np.float32) / 2, 0)


def test_a_lent_kernel_that_the_bindings_hide(opened, no_trial, tmp_path):
    inputs, kernel = (randoms(*shape, 1, 1).astype(ml_dtypes.bfloat16) for shape in [(1, SIDE), (SIDE, SIDE)])
    x = opened(model_of(f"(bfloat16[1, {SIDE}, 1, 1] x) => (bfloat16 y) {{ y = Conv(x, w) }}", w=kernel))
    assert lent(tmp_path) == {"w"}
    wanted = kernel.astype(float).reshape(SIDE, SIDE) @ inputs.astype(float).ravel()
    assert_close(x.run(inputs, stage="network")[0].ravel(), wanted.astype(kernel.dtype))


def test_a_name_that_a_branch_uses_too_is_not_lent(imported):
    graph = """(bool flag) => (float y) { y = If(flag) <then_branch = t() => (float a) { a = Neg(w) },
        else_branch = e() => (float b) { b = Neg(other) }> }"""
    model = model_of(graph, w=randoms(SIDE, SIDE), other=randoms(SIDE, SIDE, seed=1))
    branch = model.graph.node[0].attribute[0].g
    branch.initializer.append(onnx.numpy_helper.from_array(randoms(SIDE, SIDE, seed=2), "w"))
    assert set(imported(model).imported().compilation.blueprint.lent) == {"other"}


def test_data_of_the_wrong_size_is_refused_and_never_lent(opened):
    model = model_of(PRODUCT, w=randoms(SIDE, SIDE))
    model.graph.initializer[0].raw_data = bytes(SIDE * SIDE)
    x = opened(model)
    assert list(x.stages) == ["onnx"] and "w (initializer): " in x.error.message


def test_all_refused_nodes_are_found_behind_lent_weights(opened):
    graph = f"""(float[1, {SIDE}] x) => (float y) {{
        a = MatMul(x, w) [first] b = LogSoftmax<axis = 7>(a) c = MatMul(a, w) [second] y = LogSoftmax<axis = 8>(c) }}"""
    x = opened(model_of(graph, w=randoms(SIDE, SIDE)))
    assert [each.message.split()[0] for each in x.findings] == ["first", "second"]


def test_the_file_may_change_once_it_is_open_and_the_cache_follows_the_weights(opened, engine_cache):
    weights = [randoms(SIDE, SIDE) for _ in range(3)]
    weights[1][-1, -1] = 9
    explorations = [opened(model_of(PRODUCT, w=weight)) for weight in weights]  # each overwrites the file
    assert ["read from the cache" in x.stages["engine"].summary for x in explorations] == [False, False, True]
    for x, weight in zip(explorations, weights, strict=True):
        assert_close(x.run(np.ones((1, SIDE), np.float32), stage="network")[0], weight.sum(0, keepdims=True))


@pytest.mark.skipif(sys.platform != "linux", reason="it counts the descriptors in /proc")
@pytest.mark.parametrize("most_in_memory", [0, 10**6])
def test_a_pickle_of_shared_arrays_holds_only_the_bytes_that_cannot_be_mapped(most_in_memory, monkeypatch):
    monkeypatch.setattr(shared, "MOST_IN_MEMORY", most_in_memory)
    gc.collect()
    before, original = len(os.listdir("/proc/self/fd")), np.full(10_001, ord("a"), np.uint8)
    a, b = shared.shared_copies([original, np.full(5, ord("b"), np.uint8)])
    original[:] = 0
    assert shared.shared_copies([a])[0] is a and not a.flags.writeable and b.ctypes.data % 64 == 0
    pickled = pickle.dumps(shared.SharedArrays(a=a, b=b, c=np.full(2, ord("c"), np.uint8)))
    loaded = pickle.loads(pickled)
    assert len(pickled) < 1000
    assert {name: bytes(array) for name, array in loaded.items()} == {"a": b"a" * 10_001, "b": b"bbbbb", "c": b"cc"}
    del a, b, loaded
    assert len(os.listdir("/proc/self/fd")) <= before


def test_weights_outlive_their_exploration(tmp_path):
    onnx.save(model_of(PRODUCT, w=randoms(SIDE, SIDE)), tmp_path / "model.onnx")
    weight = tripscope.open(tmp_path / "model.onnx", examples=[randoms(1, SIDE)]).value("w")
    gc.collect()
    assert_close(weight, randoms(SIDE, SIDE), 0)
