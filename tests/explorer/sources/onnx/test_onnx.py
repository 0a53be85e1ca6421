"""Exploring and debugging an ONNX model."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import tripscope
from onnx_models import assert_agrees_with_onnxruntime, model_of, randoms, two_layers
from support import assert_close
from tripscope import tp

pytestmark = pytest.mark.usefixtures("no_trial")


def by_onnxruntime(model, *inputs):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)})


def bounds(model):
    infos = model.graph("network").infos
    return {name: list(zip(*vars(info.shape_bounds).values(), strict=True)) for name, info in infos.items()}


def with_stacks(model):
    outer = 'File "/home/a/net.py", line 30, in forward\n    return self.head(h).exp()\n           ^^^^^^^^^^^^\n'
    inner = '  File "/lib/torch/nn/modules/linear.py", line 134, in forward\n    return F.linear(input, self.weight)'
    model.graph.node[2].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=outer + inner)
    model.graph.node[2].metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'top', 'top.head', 'linear']")
    model.graph.node[1].doc_string = "C:\\a\\block.py(7): forward\r\n/lib/torch/jit/_trace.py(9): wrapper\r\n"
    return model


def test_the_stages_are_nested_by_node_names_and_linked(opened):
    x = opened(with_stacks(two_layers()))
    assert list(x.stages) == ["onnx", "network", "engine"]
    nodes = {node.name: node for node in x.stages["onnx"].nodes}
    assert [nodes[name].module for name in ("first", "/blocks.0/fc/MatMul", "/blocks.0/Relu", "/Exp")] == [
        *("blocks.0.fc", "blocks.0.fc", "blocks.0", "")
    ]
    assert "a = MatMul(x, first) : f32[batch, 300]" in x.stages["onnx"].text
    head, relu = nodes["/blocks.1/fc/MatMul"], nodes["/blocks.0/Relu"]
    assert (head.module, head.lines, relu.lines) == ("top.head", [("/home/a/net.py", 30)], [("C:\\a\\block.py", 7)])
    followed = x.follow(30)
    assert "MATRIX_MULTIPLY" in [node.kind for node in followed["network"]]
    assert followed["engine"] and all(("/home/a/net.py", 30) in node.lines for node in followed["engine"])
    assert [(each.kind, each.severity) for each in x.findings] == [("default-shape", "note")]
    assert "batch = 1 (from 1 to 8)" in x.findings[0].message


def test_only_the_recorded_lines_of_a_source_are_shown(opened, tmp_path):
    (tmp_path / "net.py").write_text("secret = 1\nsecret = 2\n")
    model = two_layers()
    model.graph.node[0].doc_string = f'File "{tmp_path / "net.py"}", line 2, in forward\n    h = self.fc(x)'
    x = opened(model)
    assert x.stages["onnx"].nodes[2].lines == [(str(tmp_path / "net.py"), 2)]
    assert x.report()["sources"][0]["lines"] == [None, "h = self.fc(x)"]


def test_the_interpreter_takes_any_size_for_a_dim_that_got_a_default(opened):
    x, inputs = opened(two_layers()), randoms(20, 4)
    for stage in ("onnx", "network"):
        assert_close(x.run(inputs, stage=stage)[0], by_onnxruntime(two_layers(), inputs)[0])
    with pytest.raises(tp.TripyException, match="Dim 1 of input 'x' must be 4"):
        x.run(randoms(2, 5), stage="network")


DECODER = """(int64[batch_size, sequence_length] ids, int64[batch_size, total_sequence_length] mask,
    float[batch_size, 2, past_sequence_length, 4] past, float[?, ?, ?, ?] image) => (float y) { y = Neg(past) }"""


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, {"ids": [(1, 1, 8), (1, 128, 512)], "mask": [(1, 1, 8), (1, 128, 1024)]}),
        ({}, {"image": [(1, 1, 8), (3, 3, 3), (32, 224, 512), (32, 224, 512)]}),
        ({"shapes": {"ids": [2, (1, 4, 9)]}}, {"mask": [(2, 2, 2), (1, 4, 521)]}),
        ({"shapes": {"ids": [1, 1], "past": [1, 2, 7, 4]}}, {"mask": [(1, 1, 1), (8, 8, 8)]}),
        ({"examples": {"ids": [[5, 6, 7]]}}, {"ids": [(1, 1, 1), (3, 3, 3)], "mask": [(1, 1, 1), (3, 3, 515)]}),
        ({"shapes": {"ids": [(1, 2, 4), 3]}, "examples": {"mask": [[1, 1, 1]]}}, {"mask": [(1, 2, 4), (3, 3, 3)]}),
    ],
)
def test_sizes_come_from_shapes_then_examples_then_defaults(options, wanted, imported):
    assert wanted.items() <= bounds(imported(model_of(DECODER), **options)).items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"z": [1, 4]}}, "There is no input 'z'. The inputs are: x"),
        ({"shapes": {"x": [4]}}, "has rank 2, but its shape has 1"),
        ({"shapes": {"x": [1, 5]}}, "fixes dim 1 of 'x' at 4, but its shape has 5"),
        ({"shapes": {"x": [(3, 2, 1), 4]}}, "The shape of 'x' must list"),
        ({"shapes": {"x": [2, 4]}, "examples": [randoms(3, 4)]}, "Dim 0 of input 'x' must be 2"),
        ({"examples": [np.full((1, 4), 1e300)]}, "float32 cannot hold"),
        ({"examples": [[["a"] * 4]]}, "must be float32"),
        ({"examples": 3}, "`examples` must be a dict by name"),
        ({"optimization_level": 9}, "from 0 to 5"),
    ],
)
def test_shapes_and_examples_that_do_not_fit_are_refused(options, message, opened):
    with pytest.raises(tp.TripyException, match=message):
        opened(two_layers(), **options)


@pytest.mark.parametrize("name", ["sizes", "the user's sizes"])
def test_an_input_that_decides_a_shape_needs_an_example(name, opened):
    model = model_of("(float[6] x, int64[2] sizes) => (float[?, ?] y) { a = Relu(x) [cut] y = Reshape(a, sizes) }")
    model.graph.input[1].name = model.graph.node[1].input[1] = name
    x = opened(model)
    with pytest.raises(tp.TripyException, match=f"{name!r} decide a shape"):
        x.stages["engine"]
    (finding,) = x.findings
    assert finding.message.startswith("cut (Reshape): ") and "Give an example for that input" in finding.message
    assert opened(model, examples={name: [2, 3]}).stages["engine"].text.startswith("input")


def test_stepping_goes_by_onnx_node_and_down_to_the_layers(opened):
    inputs, weights = randoms(3, 4), onnx.numpy_helper.to_array(two_layers().graph.initializer[0])
    x = opened(two_layers())
    x.examples = {"x": inputs.tolist()}
    cursor = x.debug()
    assert (cursor.step().name, cursor.stage) == ("/blocks.0/fc/MatMul", "onnx")
    assert_close(cursor.value, inputs @ weights)
    assert_close(cursor.operands[1], weights)
    assert cursor.step().kind == "Relu" and cursor.statistics.min == 0
    assert (cursor.down().kind, cursor.stage) == ("ACTIVATION", "network")
    assert_close(x.value("/blocks.0/Relu"), cursor.value, 0)
    assert x.divergence().compared[0] == "network"  # the onnx stage has no values of its own to compare


def test_a_constant_that_became_a_setting_still_has_its_value(opened):
    graph = "(float[1, 2, 3, 3] x) => (float y) { c = Conv(x, kernel, bias) y = Reshape(c, sizes) }"
    weights = {"kernel": randoms(4, 2, 1, 1), "bias": randoms(4), "sizes": np.array([4, 9])}
    x = opened(model_of(graph, **weights), examples=[randoms(1, 2, 3, 3)])
    for name, array in weights.items():
        assert_close(x.value(name), array, 0)


def test_a_numerical_finding_names_the_node_and_is_saved(opened, tmp_path):
    model = model_of('(float[3] x) => (float[3] y) { ["/a/Neg"] n = Neg(x) ["/a/Log"] l = Log(n) y = Exp(l) }')
    model.graph.node[1].doc_string = 'File "net.py", line 4, in forward\n    y = n.log()'
    x = opened(model, examples=[[-1, 2, -3]])
    assert x.debug().run_to("non-finite").name == "/a/Log"
    x.save(tmp_path / "report.json")
    for each in (x, tripscope.open(tmp_path / "report.json")):
        (finding,) = each.findings
        assert (finding.kind, finding.lines) == ("non-finite", [("net.py", 4)]) and "/a/Log" in finding.message
        assert each.statistics("/a/Log", "onnx").nan == 1


def test_a_departure_of_the_parser_is_a_finding(opened):
    graph = "(float[2, 2] x) => (float[2, 2] y) { a = Trilu<upper = 1>(x) [bare] y = Trilu(a) }"
    (finding,) = opened(model_of(graph)).findings
    assert finding.kind == "departure" and finding.message.startswith("bare (Trilu): NVIDIA's parser keeps the lower")


def test_two_precisions_of_a_model_are_compared_by_node(opened):
    graph = '({0}[8, 16] x) => ({0} y) {{ ["/fc/MatMul"] y = MatMul(x, w) }}'
    wide = opened(model_of(graph.format("float"), w=randoms(16, 16)))
    narrow = opened(model_of(graph.format("float16"), w=randoms(16, 16).astype(np.float16)))
    changed = tripscope.compare(wide, narrow).changed_precision
    assert [(group.where, group.precisions) for group in changed] == [("fc", ("f32", "f16"))]


@pytest.mark.gpu
def test_the_engine_runs_and_is_profiled(opened):
    x = opened(two_layers(), examples=[randoms(3, 4)])
    assert_close(x.run()[0], x.run(stage="network")[0], 5e-3)
    x.profile()
    assert any(node.time_ms for node in x.stages["engine"].nodes)


@pytest.mark.parametrize("element", ["float16", "bfloat16"])
def test_narrow_weights_are_interpreted(element, opened):
    of = np.dtype(getattr(ml_dtypes, element, element))
    graph = f"({element}[1, 2, 1, 1] x) => ({element} y) {{ c = Conv(x, kernel, bias) y = Mul(c, scale) }}"
    inputs, kernel, bias, scale = (
        randoms(*shape).astype(of) for shape in [(1, 2, 1, 1), (3, 2, 1, 1), (3,), (3, 1, 1)]
    )
    (got,) = opened(model_of(graph, kernel=kernel, bias=bias, scale=scale)).run(inputs, stage="network")
    wanted = (kernel.astype(float).reshape(3, 2) @ inputs.astype(float).ravel() + bias) * scale.ravel().astype(float)
    assert_close(got.ravel(), wanted.astype(of))


def test_loops_branches_and_functions_agree_with_onnxruntime(opened):
    graph = """(float[3] x, bool flag) => (float[3] y) <int64 trips = {4}, bool going = {1}> {
        start = If(flag) <then_branch = t() => (float[3] a) { a = my.Twice(x) },
            else_branch = e() => (float[3] b) { b = Neg(x) }>
        y = Loop(trips, going, start) <body = l(int64 i, bool c, float[3] h) => (bool d, float[3] n) {
            d = Identity(c)
            n = Add(h, x)
        }>
    }"""
    model = model_of(graph, "Twice(p) => (q) { q = Add(p, p) }")
    x = opened(model)
    for flag in (True, False):
        inputs = randoms(3), np.array(flag)
        assert_close(x.run(*inputs, stage="network")[0], by_onnxruntime(model, *inputs)[0])
    assert [node.module.rpartition(".")[2] for node in x.stages["onnx"].nodes if node.kind == "Neg"] == ["else"]


def test_names_may_be_absent_equal_unsorted_or_odd(opened):
    model = model_of("(float[2] x) => (float[2] y) { [same] y = Neg(b) [same] b = Exp(a) a = Abs(x) }")
    model.graph.input[0].name = model.graph.node[2].input[0] = "op0_0, Name: <é>\n"
    x = opened(model)
    assert [node.name for node in x.stages["onnx"].nodes] == ["Abs_1", "same", "same#2"]
    assert_close(x.run([0, -1], stage="network")[0], -np.exp(np.float32([0, 1])))
    assert len(x.stages["engine"].nodes) == 1


@pytest.mark.download
def test_minilm_agrees_with_onnxruntime():
    from huggingface_hub import hf_hub_download

    ids = np.random.default_rng(0).integers(1000, 20000, (2, 16))
    mask = (np.arange(16) < [[16], [9]]).astype(np.int64)
    examples = {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": 0 * ids}
    x = assert_agrees_with_onnxruntime(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), examples)
    assert "encoder.layer.5.attention.self" in {layer.module for layer in x.stages["engine"].nodes}
