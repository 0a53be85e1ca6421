"""Converts small ONNX models, each with one trap, and has onnxruntime and ONNX's checker judge the saved file."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import psutil
import pytest

import tripscope
from front_end import ask, tasks_shown
from onnx_models import model_of, randoms
from support import wait_for
from tripscope import tp

HALF, FULL = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT


@pytest.fixture
def opened(tmp_path):
    def open_model(model, examples, **options):
        onnx.save(model, tmp_path / "model.onnx")
        return tripscope.open(tmp_path / "model.onnx", examples=examples, **options)

    return open_model


def error(got, want):
    return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want.astype(float))


def error_on(x, y, *inputs):
    return max(map(error, y.run(*inputs, stage="network"), x.run(*inputs, stage="network")))


def saved(y, tmp_path):
    """With every value's type."""
    y.save(tmp_path / "half.onnx")
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    return onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "half.onnx"), strict_mode=True)


def dtypes_by_node(graph):
    """Of each node's first result, in subgraphs too."""
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.value_info, *graph.output)}
    found = {node.name: types.get(node.output[0]) for node in graph.node}
    for attribute in (each for node in graph.node for each in node.attribute if each.HasField("g")):
        found |= dtypes_by_node(attribute.g)
    return found


def reasons(y):
    return {each.node.name: each.reason for each in y.kept}


def count(model, op_type):
    return sum(node.op_type == op_type for node in model.graph.node)


def normed(epsilon=1e-6):
    graph = f"""(float[batch, 64] x) => (float[batch, 64] y) {{
        epsilon = Constant<value=float {{{epsilon}}}>()
        last = Constant<value=int64[1] {{-1}}>()
        [square] a = Mul(x, x)
        [total] b = ReduceSum(a, last)
        [guard] c = Add(b, epsilon)
        [root] d = Sqrt(c)
        [divide] e = Div(x, d)
        [project] f = MatMul(e, w)
        [relu] y = Relu(f)
    }}"""
    return model_of(graph, w=randoms(64, 64) / 8)


def test_a_healthy_model_is_converted_whole_and_keeps_its_interface(opened, tmp_path):
    model = normed()
    for node in model.graph.node:
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value='File "net.py", line 7, in forward\n  y = f(x)')
    x = opened(model, {"x": randoms(8, 64)})
    before = (tmp_path / "model.onnx").read_bytes()
    y = x.convert("float16")
    half = saved(y, tmp_path)
    assert y.kept == [] and count(half, "Cast") == 2
    assert {dtypes_by_node(half.graph)[name] for name in ("square", "root", "project", "relu")} == {HALF}
    assert [each.data_type for each in half.graph.initializer] == [HALF]
    assert (half.graph.input, half.graph.output) == (model.graph.input, model.graph.output)
    assert all("net.py" in node.metadata_props[0].value for node in half.graph.node)
    (got,) = onnxruntime.InferenceSession(tmp_path / "half.onnx").run(None, {"x": randoms(8, 64)[:3]})
    assert 0 < error(got, x.run(stage="network")[0][:3]) < 2e-3
    assert y.report()["conversion"]["errors"] == {"y": pytest.approx(error_on(x, y))}
    assert y.error is None and {node.precision for node in y.stages["engine"].nodes} >= {"float16"}
    x.save(tmp_path / "again.onnx")
    assert (tmp_path / "model.onnx").read_bytes() == before and onnx.load(tmp_path / "again.onnx") == model


def test_an_overflow_stays_in_float32_with_its_figure(opened, tmp_path):
    x = opened(normed(), {"x": np.full((8, 64), 300, np.float32)})
    y = x.convert("float16")
    assert reasons(y)["square"].startswith("reaches 90,000") and reasons(y)["total"].startswith("reaches 5,760,000")
    assert "project" not in reasons(y) and count(saved(y, tmp_path), "Cast") == 2
    assert error_on(x, y) < 1e-2


def test_a_value_near_the_limit_gets_room_for_other_inputs(opened):
    x = opened(normed(), {"x": np.full((8, 64), 30, np.float32)})
    y = x.convert("float16")
    assert reasons(y)["total"].startswith("reaches 57,600, which leaves other inputs too little room")
    assert error_on(x, y, np.full((8, 64), 60, np.float32)) < 1e-2


@pytest.mark.parametrize("rows", [slice(None), slice(1)])
def test_an_underflow_stays_in_float32(opened, rows):
    def inputs(seed):
        array = randoms(8, 64, seed=seed)
        array[rows] *= 1e-4
        return array

    x = opened(normed(1e-12), {"x": inputs(0)})
    y = x.convert("float16")
    assert reasons(y)["square"].startswith("falls to ") and "project" not in reasons(y)
    assert error_on(x, y) < 1e-2 and error_on(x, y, inputs(1)) < 1e-2


def test_an_epsilon_still_guards_its_division(opened):
    y = opened(normed(1e-12), {"x": randoms(8, 64)}).convert("float16")
    assert y.kept == [] and not y.run(np.zeros((8, 64), np.float32), stage="network")[0].any()


def test_cancellation_is_found_by_its_error_alone(opened):
    graph = """(float[8, 64] h0) => (float[8, 64] y) {
        offset = Constant<value=float {900}>()
        h1 = MatMul(h0, w)
        h2 = MatMul(h1, w)
        h3 = MatMul(h2, w)
        [up] far = Add(h3, offset)
        [down] back = Sub(far, offset)
        h4 = MatMul(back, w)
        h5 = MatMul(h4, w)
        h6 = MatMul(h5, w)
        y = Tanh(h6)
    }"""
    x = opened(model_of(graph, w=randoms(64, 64) / 8), [randoms(8, 64)])
    y = x.convert("float16")
    assert reasons(y).keys() == {"up", "down"} and "an error of" in reasons(y)["up"]
    assert error_on(x, y) < 1e-2


def test_a_node_that_only_moves_elements_follows_its_neighbours(opened):
    graph = """(float[8, 64] x) => (float[64, 8] y, float[8, 64] z) {
        offset = Constant<value=float {900}>()
        h = MatMul(x, w)
        [before] t = Transpose(h)
        [up] far = Add(t, offset)
        [between] moved = Transpose(far)
        [down] back = Sub(moved, offset)
        z = MatMul(moved, w)
        g = MatMul(back, w)
        [after] y = Transpose(g)
    }"""
    x = opened(model_of(graph, w=randoms(64, 64) / 8), [randoms(8, 64)])
    y = x.convert("float16")
    assert reasons(y).keys() == {"up", "between", "down"} and reasons(y)["between"].startswith("is beside")
    assert error_on(x, y) < 1e-2


def test_every_set_of_examples_counts(opened):
    x = opened(normed(), {"x": randoms(8, 64)})
    large = 300 * randoms(5, 64)
    y = x.convert("float16", examples=[{"x": randoms(8, 64)}, [large]])
    assert "square" in reasons(y)
    assert error(y.run(large, stage="network")[0], opened(normed(), [large]).run(stage="network")[0]) < 1e-2
    assert "2 sets of examples" in repr(y.kept) and x.examples["x"].shape == (8, 64)


ATTENTION = """(float[1, 4, 32, 64] q, float[1, 4, 32, 64] k, float[1, 4, 32, 64] v, float[1, 1, 1, 32] given)
    => (float[1, 4, 32, 64] y) {{
    one = Constant<value=float {{1}}>()
    least = Constant<value=float {{-3.4028234e38}}>()
    billion = Constant<value=float {{1e9}}>()
    scale = Constant<value=float {{0.125}}>()
    kt = Transpose<perm=[0, 1, 3, 2]>(k)
    [scores] raw = MatMul(q, kt)
    scaled = Mul(raw, scale)
    {}
    [softmax] weights = Softmax(masked)
    [mix] y = MatMul(weights, v)
}}"""
MASKINGS = {
    "times the least": "hidden = Sub(one, given) mask = Mul(hidden, least) masked = Add(scaled, mask)",
    "less a billion": "hidden = Sub(one, given) mask = Mul(hidden, billion) masked = Sub(scaled, mask)",
    "where": "hidden = Less(given, one) masked = Where(hidden, least, scaled)",
}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("masking", MASKINGS)
def test_a_mask_stays_a_mask_though_the_example_hides_nothing(opened, masking, dtype):
    data = [randoms(1, 4, 32, 64, seed=seed) for seed in range(3)]
    x = opened(model_of(ATTENTION.format(MASKINGS[masking])), [*data, np.ones((1, 1, 1, 32), np.float32)])
    y = x.convert(dtype)
    assert y.kept == []
    for shown in (20, 0):
        assert error_on(x, y, *data, (np.arange(32) < shown).astype(np.float32).reshape(1, 1, 1, 32)) < 1e-2
    if masking == "times the least":
        assert sum("_mha_" in node.name for node in y.stages["engine"].nodes) == 1


def test_a_mask_may_be_an_input(opened, tmp_path):
    data = [randoms(1, 4, 32, 64, seed=seed) for seed in range(3)]
    mask = np.where(np.arange(32) < 20, 0, np.finfo(np.float32).min).astype(np.float32).reshape(1, 1, 1, 32)
    x = opened(model_of(ATTENTION.format("masked = Add(scaled, given)")), [*data, mask])
    y = x.convert("float16")
    saved(y, tmp_path)
    assert y.kept == [] and error_on(x, y, *data, np.full_like(mask, mask.min())) < 1e-2


def test_an_attention_is_kept_whole_or_not_at_all(opened):
    data = [60 * randoms(1, 4, 32, 64, seed=seed) for seed in range(3)]
    y = opened(model_of(ATTENTION.format(MASKINGS["where"])), [*data, np.ones((1, 1, 1, 32), np.float32)]).convert()
    assert reasons(y)["scores"].startswith("reaches") and reasons(y)["mix"].startswith("is fused with")


def test_masked_logits_keep_their_value_and_hide_no_error(opened):
    graph = """(float[8, 64] x, bool[64] hidden) => (float[8, 64] y) {
        least = Constant<value=float {-3.4e38}>()
        [project] logits = MatMul(x, w)
        [hide] y = Where(hidden, least, logits)
    }"""
    x = opened(model_of(graph, w=randoms(64, 64)), [randoms(8, 64), np.arange(64) > 40])
    y = x.convert("float16")
    assert reasons(y).keys() == {"hide"} and y.run(stage="network")[0].min() == np.float32(-3.4e38)
    assert y.report()["conversion"]["error"] > 1e-5


def test_the_bound_of_a_clip_may_be_huge(opened):
    graph = """(float[8, 64] x) => (float[8, 64] y) {
        zero = Constant<value=float {0}>()
        most = Constant<value=float {3.4e38}>()
        a = MatMul(x, w)
        b = Clip(a, zero, most)
        y = Min(b, most)
    }"""
    assert opened(model_of(graph, w=randoms(64, 64)), [randoms(8, 64)]).convert("float16").kept == []


def test_positions_stay_exact_beyond_the_examples(opened):
    graph = """(float[length, 4] x, int64[length, 1] positions) => (float[length, 4] y) {
        rates = Constant<value=float[4] {1, 0.3, 0.1, 0.03}>()
        [count] counted = Cast<to=1>(positions)
        [angle] angles = Mul(counted, rates)
        [cosine] turns = Cos(angles)
        [turn] turned = Mul(x, turns)
        y = MatMul(turned, w)
    }"""
    x = opened(model_of(graph, w=randoms(4, 4)), [randoms(8, 4), np.arange(8)[:, None]])
    y = x.convert("float16")
    assert reasons(y).keys() >= {"count", "angle", "cosine"}
    assert error_on(x, y, randoms(8, 4), np.arange(5001, 5009)[:, None]) < 1e-2


def test_branches_are_converted_if_an_example_takes_them(opened, tmp_path):
    graph = """(float[8, 64] x, bool flag) => (float[8, 64] y) {
        [before] h = MatMul(x, w)
        [choice] y = If(flag) <
            then_branch = a () => (float[8, 64] t) { [inner] t = MatMul(h, w) },
            else_branch = b () => (float[8, 64] e) { [large] s = Exp(h) [back] e = Log(s) }>
    }"""
    inputs = [3 * randoms(8, 64), np.array(True)]
    x = opened(model_of(graph, w=randoms(64, 64) / 6), inputs)
    y = x.convert("float16")
    assert dtypes_by_node(saved(y, tmp_path).graph)["inner"] == HALF
    assert reasons(y)["large"] == "is in a branch or a loop that no example runs"
    assert error_on(x, y, inputs[0], np.array(False)) < 1e-2
    both = x.convert("float16", examples=[inputs, [inputs[0], np.array(False)]])
    assert reasons(both)["large"].startswith("reaches") and "inner" not in reasons(both)


@pytest.mark.parametrize(("trips", "start", "kept"), [(3, 1, set()), (400, 500, {"add", "loop"})])
def test_a_loop_carries_float32_only_if_it_must(opened, tmp_path, trips, start, kept):
    graph = f"""(float[2, 64] x, float[2, 64] start) => (float[2, 64] y) {{
        n = Constant<value=int64 {{{trips}}}>()
        yes = Constant<value=bool {{1}}>()
        [loop] y = Loop(n, yes, start) <body = b (int64 i, bool going, float[2, 64] v) => (bool on, float[2, 64] u) {{
            on = Identity(going)
            [project] step = MatMul(x, w)
            [add] u = Add(v, step)
        }}>
    }}"""
    x = opened(model_of(graph, w=randoms(64, 64) / 40), [randoms(2, 64), np.full((2, 64), start, np.float32)])
    y = x.convert("float16")
    assert reasons(y).keys() == kept and dtypes_by_node(saved(y, tmp_path).graph)["project"] == HALF
    assert error_on(x, y) < 1e-2


def test_two_calls_of_a_function_get_their_own_dtypes(opened, tmp_path):
    graph = """(float[8, 64] small, float[8, 64] large) => (float[8, 64] y, float[8, 64] z) {
        [first] y = my.Squared(small, w)
        [second] z = my.Squared(large, w)
    }"""
    function = "Squared (x, w) => (y) { h = MatMul(x, w) y = Mul(h, h) }"
    x = opened(model_of(graph, function, w=randoms(64, 64) / 8), [randoms(8, 64), 300 * randoms(8, 64)])
    y = x.convert("float16")
    types = dtypes_by_node(saved(y, tmp_path).graph)
    assert [types[name] for name in ("first/MatMul", "first", "second/MatMul", "second")] == [HALF, HALF, HALF, FULL]
    assert "first/MatMul" in reasons(x.convert("float16", keep="first"))


def in_opset(model, opset):
    model.opset_import[0].version = opset
    return model


@pytest.mark.parametrize("fine", [2**-9, 1e-9])
def test_quantized_products_stay_in_int8(opened, tmp_path, fine):
    graph = """(float[1, 32, 16, 16] x) => (float[1, 32, 16, 16] y) {
        xq = QuantizeLinear(x, step, zero)
        xd = DequantizeLinear(xq, step, zero)
        wd = DequantizeLinear<axis=0>(wq, fine)
        [conv] c = Conv<pads=[1, 1, 1, 1]>(xd, wd)
        r = Relu(c)
        rq = QuantizeLinear(r, step, zero)
        rd = DequantizeLinear(rq, step, zero)
        [plain] y = Conv<pads=[1, 1, 1, 1]>(rd, w)
    }"""
    weights = {
        "step": np.float32(2**-5),
        "fine": np.float32([fine] + [2**-9] * 31),
        "zero": np.int8(0),
        "w": randoms(32, 32, 3, 3),
    }
    weights["wq"] = (30 * randoms(32, 32, 3, 3)).clip(-127, 127).astype(np.int8)
    x = opened(in_opset(model_of(graph, **weights), 13), [randoms(1, 32, 16, 16)])
    y = x.convert("float16", tolerance=0.05)
    half = saved(y, tmp_path)
    assert dtypes_by_node(half.graph)["conv"] == HALF and count(half, "Cast") <= 2
    assert count(half, "QuantizeLinear") == 2 and error_on(x, y) < 0.05
    in_int8 = [sum(node.precision == "int8" for node in each.stages["engine"].nodes) for each in (x, y)]
    assert in_int8[1] >= in_int8[0] >= 1


def test_a_quantized_model_stays_as_it_is_if_rounding_changes_its_steps(opened):
    layers = " ".join(
        f"q{n} = QuantizeLinear(h{n}, step, zero) d{n} = DequantizeLinear(q{n}, step, zero) h{n + 1} = MatMul(d{n}, w)"
        for n in range(6)
    )
    graph = f"(float[64, 64] h0) => (float[64, 64] h6) {{ w = DequantizeLinear(wq, fine, zero) {layers} }}"
    weights = {"step": np.float32(0.0731), "fine": np.float32(0.0043), "zero": np.int8(0)}
    x = opened(model_of(graph, wq=(30 * randoms(64, 64)).astype(np.int8), **weights), [randoms(64, 64, seed=1)])
    printed = repr(x.convert("float16").kept)
    assert printed.startswith("No node was converted") and "raise the tolerance" in printed
    y = x.convert("float16", tolerance=max(x.precision().outputs))
    assert y.kept == [] and error_on(x, y) > 1e-2


def in_dtype(name, dtype):
    """A root mean square norm and a product, with no float32 in them."""
    graph = f"""({name}[batch, 64] x) => ({name}[batch, 64] y, {name}[batch, 64] normed) {{
        [square] a = Mul(x, x)
        [mean] b = ReduceMean(a, last)
        [root] c = Sqrt(b)
        [divide] normed = Div(x, c)
        [project] y = MatMul(normed, w)
    }}"""
    return model_of(graph, w=(randoms(64, 64) / 8).astype(dtype), last=np.int64([-1]))


@pytest.mark.parametrize("convert_io", [False, True])
@pytest.mark.parametrize("to", [tp.float16, tp.bfloat16])
@pytest.mark.parametrize("start", [tp.float16, tp.bfloat16])
def test_a_model_that_is_narrow_already_is_measured_against_float32(opened, tmp_path, start, to, convert_io):
    model, example = in_dtype(start.name, start.numpy), (300 * randoms(8, 64, seed=1)).astype(start.numpy)
    y = opened(model, [example]).convert(to, convert_io=convert_io)
    half, wide = saved(y, tmp_path), example.astype(float)
    want = wide / np.sqrt((wide * wide).mean(-1, keepdims=True)) @ (randoms(64, 64) / 8)
    got = y.run(stage="network")[0]
    assert got.dtype == (to if convert_io else start).numpy and error(got, want) < 1e-2
    assert ("square" in reasons(y)) == (to is tp.float16) and f"The model was in {start.name}" in repr(y.kept)
    assert dtypes_by_node(half.graph)["project"] == onnx.helper.np_dtype_to_tensor_dtype(to.numpy)
    assert convert_io or (half.graph.input, half.graph.output) == (model.graph.input, model.graph.output)


def test_products_that_are_narrow_already_count_towards_the_share(opened):
    graph = """(float[8, 64] x) => (float[8, 64] y) {
        a = Cast<to=10>(x)   b = MatMul(a, narrow)   c = Cast<to=1>(b)   [wide] y = MatMul(c, w)
    }"""
    x = opened(model_of(graph, w=randoms(64, 64), narrow=randoms(64, 64).astype(np.float16)), [randoms(8, 64)])
    assert x.convert("float16", keep="wide").report()["conversion"]["share"] == 0.5


def test_an_exponent_gets_room_to_grow(opened):
    graph = "(float[64] x) => (float[64] y) { [exp] a = Exp(x) [add] b = Add(a, one) [log] c = Log(b) y = Mul(c, c) }"
    example = np.linspace(-7, 7, 64, dtype=np.float32)
    x = opened(model_of(graph, one=np.float32(1)), [example])
    y = x.convert("float16")
    assert reasons(y)["exp"] == "reaches 1,097, and would pass 65,504 if an exponent doubled"
    assert error_on(x, y, 2 * example) < 1e-2 and x.convert("float16", examples=[example / 2]).kept == []


@pytest.mark.parametrize("example", [np.zeros((8, 64)), np.full((8, 64), np.nan), np.ones((0, 64))])
def test_examples_that_can_show_no_error_are_refused(opened, example):
    with pytest.raises(tp.TripyException, match="no error can be measured"):
        opened(normed(), [example.astype(np.float32)]).convert("float16")


def test_bfloat16_raises_the_opset_where_an_op_needs_that(opened, tmp_path):
    graph = """(float[batch, 8, 16, 16] x) => (float[batch, 8] y) {
        [conv] a = Conv(x, w)
        [pool] b = MaxPool<kernel_shape=[2, 2]>(a)
        [mean] y = ReduceMean<axes=[2, 3], keepdims=0>(b)
    }"""
    model = in_opset(model_of(graph, w=randoms(8, 8, 3, 3)), 13)
    model.graph.node[2].metadata_props.add(key="note", value="kept")
    x = opened(model, [1e6 * randoms(2, 8, 16, 16)])
    y = x.convert("bfloat16")
    half = saved(y, tmp_path)
    assert y.kept == [] and dtypes_by_node(half.graph)["conv"] == onnx.TensorProto.BFLOAT16
    assert half.graph.input == model.graph.input and half.graph.output == model.graph.output
    assert next(node for node in half.graph.node if node.name == "mean").metadata_props[0].value == "kept"
    assert error_on(x, y) < 1e-2 and y.stages["engine"].nodes


def test_external_data_is_converted_and_left_as_it_was(tmp_path):
    model = model_of("(float[8, 256] x) => (float[8, 256] y) { y = MatMul(x, w) }", w=randoms(256, 256))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="model.data")
    before = (tmp_path / "model.data").read_bytes()
    y = tripscope.open(tmp_path / "model.onnx", examples=[randoms(8, 256)]).convert("float16")
    assert [each.data_type for each in saved(y, tmp_path).graph.initializer] == [HALF]
    with pytest.raises(tp.TripyException):
        y.save(tmp_path / "model.onnx")
    assert (tmp_path / "model.data").read_bytes() == before


def test_inputs_and_outputs_are_converted_on_request(opened, tmp_path):
    y = opened(normed(), [randoms(8, 64)]).convert("float16", convert_io=True)
    half = saved(y, tmp_path)
    assert count(half, "Cast") == 0 and y.run(stage="network")[0].dtype == np.float16
    assert [each.type.tensor_type.elem_type for each in (*half.graph.input, *half.graph.output)] == [HALF, HALF]
    x = opened(model_of("(float[4] x) => (float[4] y) { y = Mul(x, x) }"), [np.full(4, 300, np.float32)])
    with pytest.raises(tp.TripyException, match=r"cannot be met with float16 inputs and outputs.* 'y' is 100%"):
        x.convert("float16", convert_io=True)


def test_a_tolerance_that_cannot_be_met_says_what_was_reached(opened):
    with pytest.raises(tp.TripyException, match=r"(?s)cannot be met.*error reached is 0\.000\d.*project \(MatMul"):
        opened(normed(), [randoms(8, 64)]).convert("float16", tolerance=1e-6)


def test_a_conversion_that_fails_leaves_no_process_behind(opened):
    x, before = opened(normed(), [randoms(8, 64)]), set(psutil.Process().children())
    with pytest.raises(tp.TripyException, match="no node, op type or module"):
        x.convert("float16", keep="nothing")
    assert set(psutil.Process().children()) <= before


def test_converting_needs_examples(opened):
    with pytest.raises(tp.TripyException, match=r"none for x\. Give real inputs.*--examples"):
        opened(normed(), None).convert("float16")


def test_the_explorers_button_converts_in_the_background_and_can_be_cancelled(opened):
    x = opened(normed(), [300 * randoms(8, 64)])

    def is_converting():
        x.widget.refresh()  # a task that has just started has not reported yet
        return any(task["name"] == "Converting" for task in tasks_shown(x.widget))

    ask(x.widget, "convert", dtype="float16")
    ask(x.widget, "cancel")
    wait_for(lambda: not is_converting())
    assert x.converted is None
    ask(x.widget, "convert", dtype="float16")
    wait_for(lambda: not is_converting())
    marked = x.report()["conversion"]
    assert not marked["is_result"] and x.kept is None
    assert [each["name"] for each in marked["kept"]] == list(reasons(x.converted))
    first_stage = x.report()["stages"][0]["nodes"]
    assert [first_stage[each["origins"][0]]["name"] for each in marked["kept"]] == list(reasons(x.converted))
    x.close()


def test_a_node_that_cannot_be_measured_in_the_format_stays_alone(opened):
    graph = """(float[2, 8, 6, 6] x) => (float[2, 8, 4, 4] y) {
        [conv] a = Conv(x, w)
        [norm] y = BatchNormalization(a, ones, ones, ones, ones)
    }"""
    x = opened(model_of(graph, w=randoms(8, 8, 3, 3), ones=np.ones(8, np.float32)), [randoms(2, 8, 6, 6)])
    assert reasons(x.convert("bfloat16")) == {"norm": "cannot be parsed or interpreted in bfloat16"}


def test_weights_that_the_parser_folds_are_checked_in_the_real_model(opened):
    graph = """(float[2, 8, 6, 6] x) => (float[2, 8, 4, 4] y) {
        [norm] a = BatchNormalization<epsilon=1e-12>(x, scale, zeros, zeros, variance)
        [conv] y = Conv(a, w)
    }"""
    weights = {
        name: np.full(8, value, np.float32) for name, value in [("scale", 1e-4), ("zeros", 0), ("variance", 1e-8)]
    }
    x = opened(model_of(graph, w=randoms(8, 8, 3, 3), **weights), [randoms(2, 8, 6, 6)])
    y = x.convert("float16")
    assert reasons(y).keys() == {"norm"} and error_on(x, y) < 1e-2


@pytest.mark.parametrize("convert_io", [False, True])
def test_an_output_that_is_listed_twice_converts(opened, tmp_path, convert_io):
    x = opened(model_of("(float[4] x) => (float[4] y, float[4] y, float[4] z) { y = Exp(x) z = Neg(y) }"), [randoms(4)])
    y = x.convert(convert_io=convert_io)
    assert list(y.report()["conversion"]["errors"]) == ["y", "z"] and 0 < error_on(x, y) < 1e-2
    assert [each.name for each in saved(y, tmp_path).graph.output] == ["y", "y", "z"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_input_that_overflows_the_narrow_dtype_is_measured_in_silence(opened):
    x = opened(model_of("(float[2] x) => (float[2] y) { y = Tanh(x) }"), [np.float32([0, 1e6])])
    assert x.convert(convert_io=True).run(stage="network")[0].tolist() == [0, 1]


def test_text_in_place_of_a_flag_or_of_examples_is_refused(opened):
    x = opened(model_of("(float[2] x) => (float[2] y) { y = Tanh(x) }"), [randoms(2)])
    with pytest.raises(tp.TripyException, match="convert_io must be True or False"):
        x.convert(convert_io="False")
    with pytest.raises(tp.TripyException, match=r"but it is 'inputs\.npz'"):
        x.convert(examples="inputs.npz")
