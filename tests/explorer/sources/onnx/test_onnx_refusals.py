"""Nodes that NVIDIA's parser refuses, and files that are refused before it sees them."""

import os
import random

import numpy as np
import onnx
import pytest

import tripscope
from onnx_models import model_of, randoms, two_layers
from support import assert_close
from tripscope import tp
from tripscope.sources.onnx import limits, parsing


def refused(x):
    """The cause that each node is marked with."""
    return {node["name"]: node["problem"] for node in x.report()["stages"][0]["nodes"] if "problem" in node}


def test_all_unsupported_nodes_are_listed_and_marked_at_once(opened, tmp_path):
    graph = """(float[2, 2] x, bool flag, uint16[2] odd) => (float y) {
        [first] a = Mod(x, x)
        b = Relu(a)
        [custom] c = my.Custom(b)
        sound = Conv(c, kernel)
        [second] d = LogSoftmax<axis = 7>(b)
        [call] e = my.Body(b)
        f = If(flag) <then_branch = t() => (float u) { [inner] u = Det(x) },
            else_branch = e() => (float v) { [other] v = Det(x) }>
        g = Cast<to = 1>(odd)
        y = Sum(sound, d, e, f, g)
    }"""
    x = opened(model_of(graph, "Body(p) => (q) { q = Det(p) }", kernel=randoms(2, 2, 1, 1)))
    found = refused(x)
    assert set(found) == {"odd", "first", "custom", "second", "call", "inner", "other"}
    assert found["second"].endswith("says: Axis must be in the range [0, nbDims (2)]. Provided axis is: 7")
    assert "call, in the function Body (Det)" in x.error.message and len(x.findings) == 5  # one for all three Dets
    assert all(cause in x.error.message for cause in found.values())
    assert list(x.stages) == ["onnx"] and {each.severity for each in x.findings} == {"error"}
    x.save(tmp_path / "report.json")
    stages = tripscope.open(tmp_path / "report.json").report()["stages"]
    assert {node["name"] for node in stages[0]["nodes"] if "problem" in node} == set(found)
    assert [stage["status"] for stage in stages] == ["ready", "failed", "skipped"]
    with pytest.raises(tp.TripyException, match="does not support 7 node"):
        x.run(randoms(2, 2), True, stage="network")


def test_all_tensors_that_tensorrt_cannot_have_are_marked_beside_the_nodes(opened):
    graph = """(float[2, 2] x, bool flag, int16[2] listed) => (float y) {
        [constant] c = Constant<value = uint16[2] {1, 2}>()
        [axis] a = LogSoftmax<axis = 7>(x)
        b = If(flag) <then_branch = t() => (float[2] u) <uint64[2] inner = {1, 2}> { u = Cast<to = 1>(inner) },
            else_branch = e() => (float[2] v) { v = Neg(sound) }>
        d = Cast<to = 1>(c) e = Cast<to = 1>(listed) f = Cast<to = 1>(wide) [op] g = Det(x)
        y = Sum(a, b, d, e, f, g, deep, short, few)
    }"""
    odd = {"listed": np.ones(2, np.int16), "wide": np.ones(2, np.uint32), "deep": randoms(*[1] * 9)}
    model = model_of(graph, short=randoms(2), sound=randoms(2), **odd)
    model.graph.initializer[0].raw_data = bytes(4)
    model.graph.initializer.add(name="few", data_type=onnx.TensorProto.FLOAT, dims=[2], float_data=[1])
    x = opened(model)
    found = refused(x)
    assert found.pop("axis") and found.pop("op")
    assert found == {
        "constant": "TensorRT has no type uint16.",
        "inner": "TensorRT has no type uint64.",
        "listed": "TensorRT has no type int16.",
        "wide": "TensorRT has no type uint32.",
        "deep": "A tensor here has more than 8 dims, which is the most that TensorRT has.",
        "short": "It has 4 bytes of data, and its shape needs 8.",
        "few": "NVIDIA's parser cannot read this tensor.",
    }


def test_a_sparse_initializer_has_the_shape_of_the_whole_tensor(opened):
    model = model_of("(int64[6] x) => (int64[6] y) { y = Add(x, w) }")
    values, places = onnx.numpy_helper.from_array(np.int64([7, 8]), "w"), onnx.numpy_helper.from_array(np.int64([1, 4]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [6]))
    weight = opened(model).report()["stages"][0]["nodes"][1]
    assert (weight["name"], weight["types"], weight["attributes"]) == ("w", ["i64[6]"], {})


def test_a_model_that_crashes_the_parser_still_opens(opened):
    x = opened(model_of("(float[1, 4, 2, 2] x) => (float y) { [bad] y = DepthToSpace<blocksize = 0>(x) }"))
    assert "The parser crashed (signal" in refused(x)["bad"]
    assert x.stages["onnx"].nodes


def save_external(folder, **entries):
    """Then changes the first tensor's entries."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(two_layers(), folder / "model.onnx", save_as_external_data=True, location="weights é.bin")
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data_is_read_from_the_models_folder(opened, no_trial, tmp_path, monkeypatch):
    (wanted,) = opened(two_layers()).run(randoms(2, 4), stage="network")
    path = save_external(tmp_path / "mes modèles")
    snapshot = tmp_path / "snapshot"  # as in Hugging Face's cache
    snapshot.mkdir()
    for file in path.parent.iterdir():
        (snapshot / file.name).symlink_to(file)
    monkeypatch.chdir(path.parent)
    explorations = [tripscope.open(each) for each in (path, "model.onnx", snapshot / "model.onnx")]
    monkeypatch.chdir(tmp_path)
    for x in explorations:
        assert_close(x.run(randoms(2, 4), stage="network")[0], wanted, 0)
    assert explorations[-1].stages["engine"].nodes


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "/outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "a link that leads out"),
        ({"location": "pipe"}, "not a file in the model's folder"),
        ({"offset": "99999"}, "cut short"),
        ({"length": "-1"}, "not a number"),
    ],
)
def test_external_data_is_read_from_nowhere_else(entries, message, tmp_path):
    path = save_external(tmp_path / "folder", **entries)
    (tmp_path / "outside.bin").write_bytes(bytes(10_000))
    (path.parent / "link.bin").symlink_to(tmp_path / "outside.bin")
    os.mkfifo(path.parent / "pipe")
    with pytest.raises(tp.TripyException, match=message):
        tripscope.open(path)


def test_external_data_of_an_absurd_shape_is_cut_short(tmp_path):
    model = onnx.load(path := save_external(tmp_path, length="0"), load_external_data=False)
    model.graph.initializer[0].data_type, model.graph.initializer[0].dims[:] = onnx.TensorProto.INT4, [2**62] * 20
    path.write_bytes(model.SerializeToString())
    with pytest.raises(tp.TripyException, match="cut short"):
        tripscope.open(path)


def nested(depth):
    body = "y0 = Neg(x)"
    for level in range(depth):
        body = f"y{level + 1} = If(c) <then_branch = t() => (float y{level}) {{ {body} }}>"
    return model_of(f"(float x, bool c) => (float y{depth}) {{ {body} }}")


def calling(*bodies):
    functions = [f"F{index}(p) => (q) {{ {body} }}" for index, body in enumerate(bodies)]
    return model_of("(float x) => (float y) { y = my.F0(x) }", *functions)


def tenfold(level):
    return " ".join(f"q{index or ''} = my.F{level + 1}(p)" for index in range(10))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"<!doctype html><title>Not found</title>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (two_layers().SerializeToString()[:-1000], "cut short"),
        (model_of("(float x) => (float y) { a = Add(x, y) y = Neg(a) }"), "form a cycle"),
        (model_of("(float x) => (float y) { y = Neg(x) y = Abs(x) }"), "defines the value 'y' twice"),
        (model_of("(float x) => (float y) { a = Neg(x) }"), "nothing makes its output 'y'"),
        (model_of("(float[] x) => (float y) { y = Neg(x) }"), "does not state the rank of its input 'x'"),
        (model_of("(float[1, 1, 1, 1, 1, 1, 1, 1, 1] x) => (float y) { y = Neg(x) }"), "TensorRT's highest is 8"),
        (model_of("(float[4000000000] x) => (float y) { y = Neg(x) }"), "Dim 0 of the input 'x' is 4,000,000,000"),
        (nested(limits.DEEPEST + 1), "nest more than 16 deep"),
        (calling("q = my.F1(p)", "q = my.F0(p)"), "calls itself"),
        (calling(*map(tenfold, range(12))), "more than 200,000 nodes"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(contents, message, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(contents if isinstance(contents, bytes) else contents.SerializeToString())
    with pytest.raises(tp.TripyException, match=message):
        tripscope.open(tmp_path / "bad.onnx")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(tp.TripyException, match="Save the weights as external data"):
        tripscope.open(tmp_path / "huge.onnx")


def test_any_bytes_open_or_are_refused(tmp_path):
    """Of our own reader. The parser runs later, and first in a child process."""
    model = nested(2)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(3), "sizes"))
    model.graph.node[0].doc_string = 'File "net.py", line 4, in forward\n    y = n.log()\n        ^^^'
    clean, rng, outcomes = model.SerializeToString(), random.Random(0), set()
    for _ in range(1500):
        damaged = bytearray(clean[: rng.choice([None, None, None, rng.randrange(len(clean))])] or b"\0")
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        (tmp_path / "damaged.onnx").write_bytes(damaged)
        try:
            outcomes.add(tripscope.open(tmp_path / "damaged.onnx").name)
        except tp.TripyException:
            outcomes.add(None)
    assert outcomes == {"damaged", None}


def test_only_a_build_that_parsed_the_model_spares_it_the_trial(opened, monkeypatch):
    tried, try_parser = [], parsing.try_parser
    monkeypatch.setattr(parsing, "try_parser", lambda blueprint: tried.append(1) or try_parser(blueprint))
    x = opened(model_of("(float[2] x) => (float[2] y) { y = Exp(x) }"))
    assert x.report()["stages"][-1]["status"] == "ready" and tried == []
    x = opened(model_of('(float[2] x) => (float[2] y) { ["bad"] y = my.Unknown(x) }'))
    assert [each.kind for each in x.findings] == ["unsupported"] and tried == [1]
