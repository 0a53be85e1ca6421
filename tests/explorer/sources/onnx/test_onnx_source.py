"""An opened model stays whole: it can be saved again, and nothing that happens to its files later reaches it."""

import numpy as np
import onnx
import onnx_ir as ir
import onnx_ir.passes.common
import pytest

import tripscope
from onnx_models import model_of, randoms, two_layers
from support import assert_close
from tripscope import tp
from tripscope.report.origins import lines_of_origins
from tripscope.sources.onnx import saving
from tripscope.sources.onnx.in_memory import derived_model
from tripscope_core.building.shared import is_shared
from tripscope_core.reference.interpreter import interpret

pytestmark = pytest.mark.usefixtures("no_trial")

STACK = 'File "net.py", line 7, in forward\n    h = self.fc(x)'
BRANCHING = """(float[batch, 128] x, bool flag) => (float[batch, 128] y) {
    [same] a = MatMul(x, w)
    [same] b = Add(a, bias)
    y = If(flag) <then_branch = t() => (float[batch, 128] u) { u = MatMul(b, inner) },
        else_branch = e() => (float[batch, 128] v) { v = my.Twice(b) }>
}"""
WEIGHTS = {"w": randoms(128, 128), "bias": randoms(128, seed=1), "inner": randoms(128, 128, seed=2)}
INPUTS = randoms(2, 128, seed=3), np.array(True)
WANTED = (INPUTS[0] @ WEIGHTS["w"] + WEIGHTS["bias"]) @ WEIGHTS["inner"]


def branching():
    """It has shared and absent names, metadata, a function, and a large weight in a branch."""
    model = model_of(BRANCHING, "Twice(p) => (q) { q = Add(p, p) }", **WEIGHTS)
    model.graph.node[2].attribute[0].g.initializer.append(model.graph.initializer.pop())
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=STACK)
    model.metadata_props.add(key="licence", value="mine")
    model.doc_string = "A model."
    return model


def save_external(model, path):
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=300)
    return path


def test_a_saved_model_is_the_one_that_was_opened(opened, tmp_path):
    x = opened(branching(), examples=INPUTS)
    assert x.stages["engine"].nodes
    x.save(tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "model.onnx").read_bytes()
    with pytest.raises(tp.TripyException, match="saving would replace it"):
        x.save(tmp_path / "model.onnx")


def test_without_source_a_saved_model_keeps_only_the_line_numbers(opened, tmp_path):
    opened(branching()).save(tmp_path / "bare.onnx", source=False)
    assert b"self.fc" not in (tmp_path / "bare.onnx").read_bytes()
    assert ("net.py", 7) in tripscope.open(tmp_path / "bare.onnx").stages["onnx"].nodes[2].lines


@pytest.mark.parametrize(
    "record",
    [
        'File "/home/ada/net.py", line 7, in forward\n    y\n  File "/home/ada/torch/nn/a.py", line 2, in f\n    z',
        "/home/ada/torch/nn/a.py(2): f\n/home/ada/net.py(7): forward\n",
    ],
)
def test_nor_does_it_keep_whole_paths(record, opened, tmp_path):
    model = model_of("(float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.node[0].doc_string = record
    opened(model).save(tmp_path / "bare.onnx", source=False)
    assert b"ada" not in (tmp_path / "bare.onnx").read_bytes()
    assert tripscope.open(tmp_path / "bare.onnx").stages["onnx"].nodes[0].lines == [("net.py", 7)]


@pytest.mark.parametrize("is_external", [True, False])
def test_external_data_stays_external_and_a_model_past_the_limit_gets_some(is_external, opened, tmp_path, monkeypatch):
    x = tripscope.open(save_external(branching(), tmp_path / "a" / "m.onnx")) if is_external else opened(branching())
    if not is_external:
        monkeypatch.setattr(saving, "MOST_BYTES", 100_000)
    x.save(tmp_path / "copy.onnx")
    stored = onnx.load(tmp_path / "copy.onnx", load_external_data=False).graph.initializer
    assert [len(tensor.raw_data) for tensor in stored] == [0, 0 if is_external else 512]
    onnx.checker.check_model(tmp_path / "copy.onnx")
    loaded = onnx.load(tmp_path / "copy.onnx")
    for tensor in (*loaded.graph.initializer, *loaded.graph.node[2].attribute[0].g.initializer):
        tensor.ClearField("data_location")
    assert loaded == branching()


def test_saving_never_replaces_the_external_data_that_was_read(tmp_path):
    onnx.save(branching(), tmp_path / "a.onnx", save_as_external_data=True, location="b.onnx.data")
    with pytest.raises(tp.TripyException, match="saving would replace it"):
        tripscope.open(tmp_path / "a.onnx").save(tmp_path / "b.onnx")
    assert not (tmp_path / "b.onnx").exists()


@pytest.mark.parametrize("change", [lambda size: bytes(size), lambda size: b"short"], ids=["rewritten", "shrunk"])
@pytest.mark.parametrize("is_built", [True, False])
def test_external_data_may_change_once_the_model_is_open(change, is_built, tmp_path):
    x = tripscope.open(save_external(branching(), tmp_path / "m.onnx"), examples=INPUTS)
    earlier = x.stages["engine"] and x.value("w") if is_built else WEIGHTS["w"]
    data = tmp_path / "weights.bin"
    data.write_bytes(change(data.stat().st_size))
    assert_close(x.run(stage="network")[0], WANTED, 1e-5)
    assert_close(earlier, WEIGHTS["w"], 0)


def test_a_model_without_its_weights_has_its_nodes_and_shapes_and_no_values(tmp_path):
    path = save_external(two_layers(), tmp_path / "m.onnx")
    (tmp_path / "weights.bin").unlink()
    x = tripscope.open(path, examples=[randoms(3, 4)])
    assert "'weights.bin', which its folder lacks" in x.error.message
    assert "a = MatMul(x, first) : f32[3, 300]" in x.stages["onnx"].text
    report = x.report()
    assert [stage["status"] for stage in report["stages"]] == ["ready", "ready", "failed"]
    assert report["stages"][0]["nodes"][3]["value_names"] == ["a"] and not report.get("statistics") and x.findings == []
    uses = [lambda: x.run(stage="network"), lambda: x.value("first"), lambda: x.stages["engine"], x.divergence]
    for use in (*uses, lambda: x.save(tmp_path / "b.onnx"), lambda: x.save(tmp_path / "b.engine"), x.bisect):
        with pytest.raises(tp.TripyException, match="which its folder lacks"):
            use()


def test_no_network_is_made_up_where_an_absent_tensor_may_decide_a_shape(tmp_path):
    model = model_of("(float[2, 6] x) => (float y) { a = Relu(x) y = Reshape(a, sizes) }", sizes=np.array([3, 4]))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    (tmp_path / "w").unlink()
    x = tripscope.open(tmp_path / "m.onnx")
    assert list(x.stages) == ["onnx"] and "which its folder lacks" in x.error.message and x.findings == []
    assert "a = Relu(x) : f32[2, 6]" in x.stages["onnx"].text


def test_a_model_is_made_from_an_edited_one_with_its_lines_and_no_copy_of_the_weights(imported, tmp_path):
    original = imported(branching(), shapes={"x": [(1, 2, 5), 128]}, examples=INPUTS)
    exported = original.to_onnx()
    names = [node.name for node in ir.traversal.RecursiveGraphIterator(exported.model.graph)]
    assert (
        names[:2] == ["same", "same#2"] and len(set(names)) == 5 and {*names, "x", "inner"} <= exported.origins.keys()
    )
    assert set(original.node_names().values()) >= set(names)
    weight = exported.model.graph.initializers["w"].const_value.numpy()
    assert is_shared(weight) and not weight.flags.writeable
    exported.model.graph.node("same#2").op_type = "Sub"

    edited = derived_model(exported, original)
    assert np.shares_memory(edited.compilation().blueprint.lent["w"], weight)
    (after,), (before,) = (interpret(each.graph("network"), each.examples.inputs()) for each in (edited, original))
    assert_close(after, (INPUTS[0] @ WEIGHTS["w"] - WEIGHTS["bias"]) @ WEIGHTS["inner"], 1e-5)
    assert_close(before, WANTED, 1e-5)
    lines = [lines_of_origins(edited.tables, layer.origins) for layer in edited.stage("engine").nodes]
    assert 7 in [number for each in lines for _, number in each]
    original.stage("network")  # describing it reads the sources
    assert edited.tables.sources == original.tables.sources != []
    assert edited.graph("network").infos == original.graph("network").infos
    edited.save_onnx(tmp_path / "edited.onnx", source=True)
    assert onnx.load(tmp_path / "edited.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"


@pytest.mark.parametrize("suffix", [".onnxtxt", ".txtpb", ".textproto", ".onnxjson", ".json"])
@pytest.mark.filterwarnings("ignore:The onnxtxt format")
def test_text_formats_open_as_editors_save_them(suffix, tmp_path):
    path = tmp_path / f"model{suffix}"
    onnx.save(model_of("(float[n] x) => (float[n] y) { y = Mul(x, w) }", w=np.float32([2])), path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert tripscope.open(path, examples=[[1, 2]]).run(stage="network")[0].tolist() == [2, 4]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.onnxtxt", b"g (float x) => (float y) { y = Neg(x", "not an ONNX model in the format onnxtxt"),
        ("a.onnxtxt", b"<ir_version: 99999999999999999999999> g () => () {}", "not an ONNX model"),
        ("a.onnxtxt", b"g (" + b"seq(" * 100_000, "nest more than 100 deep"),
        ("a.prototxt", b'layer { name: "from Caffe" }', 'no field named "layer"'),
        ("a.txtpb", "graph {}".encode("utf-16"), "not UTF-8"),
        ("a.onnxjson", b'{"graph": 3', "not an ONNX model in the format json"),
    ],
    ids=range(6),
)
def test_bad_text_is_refused_with_its_cause(name, contents, message, tmp_path):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(tp.TripyException, match=message) as refusal:
        tripscope.open(tmp_path / name)
    assert not refusal.value.message.endswith("..")


@pytest.mark.parametrize("apart_by", ["overload", "domain", "op"])
def test_functions_of_one_name_keep_their_own_bodies(apart_by, opened):
    functions = "F(p) => (q) { q = Neg(p) }", "G(p) => (q) { q = Mul(p, p) }", "Outer(p) => (q) { q = my.G(p) }"
    model = model_of("(float[2] x) => (float[2] a, float[2] b) { a = my.F(x) [second] b = my.Outer(x) }", *functions)
    second, call = model.functions[1], model.functions[2].node[0]
    second.name = call.op_type = "Relu" if apart_by == "op" else "F"
    if apart_by != "op":
        setattr(second, apart_by, "other"), setattr(call, apart_by, "other")
    x = opened(model, examples=[[2, 3]])
    assert [each.tolist() for each in x.run(stage="network")] == [[-2, -3], [4, 9]]
    assert any(each.kind == "departure" and "second" in each.message for each in x.findings)

    inlined = ir.from_proto(model)  # as the finding advises
    ir.passes.common.InlinePass()(inlined)
    y = opened(ir.to_proto(inlined), examples=[[2, 3]])
    assert [each.tolist() for each in y.run(stage="network")] == [[-2, -3], [4, 9]] and y.findings == []
