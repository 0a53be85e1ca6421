"""Comparing two builds."""

import math
import random

import pytest

import tripscope
from exports import (
    SAMPLES,
    SMALL_MS,
    block_lowering,
    explore_block,
    layer,
    line_of,
    names_of,
    needs_samples,
    open_sample,
    open_written,
    profile_of,
    rows,
    small_graph,
    tensor,
    write,
)
from tripscope import compare, tp
from tripscope.command.main import main


def assert_accounts_for_everything(c, a, b):
    for x, layers in [(a, [group.a for group in c.groups]), (b, [group.b for group in c.groups])]:
        names = [each.name for side in layers for each in side]
        assert sorted(names) == sorted(node.name for node in x.stages["engine"].nodes)
    if a.timings and b.timings:
        moved = math.fsum(group.delta_ms for group in c.moved)
        assert moved == pytest.approx(b.timings.total_ms - a.timings.total_ms)


@needs_samples
def test_resnet18_in_float32_and_int8_aligns_convolution_by_convolution():
    a, b = open_sample("trt8-resnet18-fp32"), open_sample("trt8-resnet18-int8-qat")
    c = compare(a, b)
    assert_accounts_for_everything(c, a, b)
    convolutions = [
        [[each.name for each in side if each.kind == "CaskConvolution"] for side in (group.a, group.b)]
        for group in c.groups
    ]
    in_order = [[[node.name] for node in x.stages["engine"].nodes if node.kind == "CaskConvolution"] for x in (a, b)]
    assert [pair for pair in convolutions if any(pair)] == list(map(list, zip(*in_order, strict=True)))
    assert (c.aligned_by, c.timed_by, c.slowdown) == ("shape", "layers", pytest.approx(1.09568 / 2.123776 - 1))
    assert (c.moved[0].where, c.moved[0].precisions) == ("conv1", ("f32", "i8"))


def test_float16_fuses_the_attention_that_float32_does_not(tmp_path):
    a, b = explore_block(tp.float32), explore_block(tp.float16)
    c = compare(a, b)
    assert_accounts_for_everything(c, a, b)
    (attention,) = (group for group in c.groups if any("mha" in each.name for each in group.b))
    assert c.aligned_by == "origin" and attention in c.fused_differently
    assert (len(attention.a), len(attention.b)) == (3, 1) and line_of("tp.softmax") in attention.lines
    (up,) = (group for group in c.groups if line_of("tp.relu(hidden)") in group.lines)
    assert up.where.startswith("up exports.py:") and up in c.changed_precision and up.precisions == ("f32", "f16")
    assert c.moved == [] and c.slowdown is None and "Time the layers of both" in repr(c)
    for x, dtype in [(a, tp.float32), (b, tp.float16)]:
        x.attach(write(tmp_path / "profile.json", profile_of(x, block_lowering(dtype), [(4, 16, 64)])))
    assert_accounts_for_everything(compare(a, b), a, b)
    same = compare(b, b)
    assert (same.fused_differently, same.changed_precision, same.moved, same.slowdown) == ([], [], [], 0)


def test_exports_align_by_onnx_node_whatever_the_layers_are_called(tmp_path):
    a, graph = open_written(tmp_path, small_graph(), SMALL_MS), small_graph("Float")
    _, conv, shuffle, product, softmax = graph["Layers"]
    raw = [tensor("raw", [1, 4, 8, 8], "Float")]
    relu = layer("<i>second</i>", "kgen", raw, conv["Outputs"], ["/stem/act/Relu"])
    conv |= {"Name": "first", "Outputs": raw, "Metadata": "[ONNX Layer: /stem/conv/Conv]"}
    layers = [conv, relu, shuffle, product | {"Name": "third"}, softmax | {"Name": "fourth"}]
    b = open_written(tmp_path, {"Layers": layers}, [2.0, 1.0, 0.0, 0.25, 0.125])
    c = compare(a, b)
    assert_accounts_for_everything(c, a, b)
    assert [(group.where, group.delta_ms) for group in c.moved] == [("stem.conv", 1.75), ("head.fc", -0.25)]
    assert [group.where for group in c.fused_differently] == ["stem.conv"]
    assert [group.precisions for group in c.changed_precision] == [("f16", "f32")] * 3
    assert "b takes 80.0% more time than a" in repr(c)
    assert "<i>second" not in c._repr_html_() and "&lt;i&gt;second" in c._repr_html_()


def test_a_slowdown_never_sets_a_latency_against_a_sum_of_layers(tmp_path):
    layers, whole = open_written(tmp_path, small_graph(), SMALL_MS), open_written(tmp_path, small_graph(), None, [2.0])
    both = open_written(tmp_path, small_graph(), [2 * ms for ms in SMALL_MS], [3.0])
    assert (compare(layers, both).timed_by, compare(layers, both).slowdown) == ("layers", 1)
    assert (compare(whole, both).timed_by, compare(whole, both).slowdown) == ("latency", 0.5)
    assert (compare(layers, whole).timed_by, compare(layers, whole).slowdown) == (None, None)


def test_layers_that_are_bare_names_align_by_the_nodes_in_them(tmp_path):
    a = open_written(tmp_path, {"Layers": ["/a/Conv + /a/Relu", "/b/Conv"]}, [1.0, 2.0])
    b = open_written(tmp_path, {"Layers": ["/a/Conv", "PWN(/a/Relu)", "/b/Conv"]}, [1.0, 0.5, 2.0])
    assert [(group.where, group.delta_ms) for group in compare(a, b).moved] == [("a", 0.5)]


def test_different_models_are_said_to_be(tmp_path):
    other = open_written(tmp_path, {"Layers": ["Add_1", "Mul_2"]})
    assert "different models" in repr(compare(open_written(tmp_path, small_graph()), other))
    with pytest.raises(tp.TripyException, match="what explore or open returns"):
        compare(other, "graph.json")


def assert_same(c):
    assert (c.moved, c.fused_differently, c.changed_precision, c.slowdown or 0) == ([], [], [], 0)
    assert all([each.name for each in group.a] == [each.name for each in group.b] for group in c.groups)


@needs_samples
@pytest.mark.parametrize("name", sorted(path.parent.name for path in SAMPLES.glob("*/graph.json")) or [""])
def test_a_real_export_is_the_same_as_itself(name):
    assert_same(compare(open_sample(name), open_sample(name)))


@pytest.mark.parametrize("seed", range(30))
def test_any_export_is_the_same_as_itself(tmp_path, seed):
    rng = random.Random(seed)
    names = ["/a/Conv", "/b/Conv + /b/Relu", "[trainStation1]", "(Unnamed Layer* 3) [Shuffle]", "__myl_Move_myl0_1"]
    names += ["Reformatting CopyNode for Input Tensor 0 to /c/Conv", "t copy"]

    def tensors():
        return [tensor(rng.choice("stuv"), [rng.randint(1, 2)]) for _ in range(rng.randint(0, 2))]

    layers = [
        layer(rng.choice(names), rng.choice(["kgen", "Reformat", "NoOp", "wait"]), tensors(), tensors())
        for _ in range(12)
    ]
    graph = {"Layers": layers if seed % 2 else [each["Name"] for each in layers]}
    profile = write(tmp_path / "p.json", rows([*names_of(graph), "stray"], [rng.random() for _ in range(13)]))
    assert_same(compare(*(tripscope.open(write(tmp_path / "g.json", graph), profile) for _ in range(2))))


@pytest.mark.parametrize(("factor", "status", "said"), [(1.25, 3, "25.0% slower"), (1, 1, "no time for 'fc_myl0_1'")])
def test_a_missing_row_is_no_saving(tmp_path, capsys, factor, status, said):
    open_written(tmp_path, small_graph(), SMALL_MS).save(tmp_path / "baseline.json")
    slower = rows(names_of(small_graph()), [factor * ms for ms in SMALL_MS])
    files = [tmp_path / "graph.json", write(tmp_path / "p.json", slower[:4] + slower[5:])]
    c = compare(tripscope.open(tmp_path / "baseline.json"), tripscope.open(*files))
    assert c.slowdown == pytest.approx(factor - 1) and all(group.delta_ms > 0 for group in c.moved)
    assert "lacks layers" in repr(c)
    assert main([str(files[0]), "--profile", str(files[1]), "--baseline", str(tmp_path / "baseline.json")]) == status
    assert said in capsys.readouterr().err
