"""Each piece of advice on Q/DQ pairs is followed here, and must give the better engine."""

import math

import numpy as np
import pytest

import tripscope
from exports import layer, tensor, write
from onnx_models import model_of, randoms
from support import typed_report
from tripscope import tp
from tripscope_core.cuda.bindings import is_rtx

pytestmark = pytest.mark.skipif(not is_rtx(), reason="which kernels there are was measured on TensorRT-RTX")
IMAGE, ROWS, WIDTH = [1, 32, 16, 16], [64, 32], 32


def pair(x, scale=0.05, dim=None):
    scales = np.array(scale) if dim is None else scale * np.linspace(1, 2, WIDTH)
    scales = tp.Tensor(scales.astype(x.dtype.numpy))
    return tp.dequantize(tp.quantize(x, scales, tp.int8, dim), scales, x.dtype, dim)


def weight(x, *shape):
    return tp.Tensor((randoms(*shape) / 10).astype(x.dtype.numpy))


def conv(x, dim=0, quantized=True, channels=WIDTH, kind=tp.Conv):
    module = kind(channels, WIDTH, (3, 3), padding=[(1, 1), (1, 1)], bias=False, dtype=x.dtype)
    kernel = weight(x, WIDTH, channels, 3, 3)
    module.weight = pair(kernel, 0.004, dim) if quantized else kernel
    return module(x)


def dense(x, dim=1, quantized=True):
    matrix = weight(x, WIDTH, WIDTH)
    return x @ (pair(matrix, 0.004, dim) if quantized else matrix)


def linear(x, dim):
    return x @ pair(weight(x, WIDTH, WIDTH), 0.004, dim).transpose(0, 1)


def explored(f, shape, dtype=tp.float32, **options):
    return tripscope.explore(f, tp.InputInfo(shape, dtype), **options)


def messages(x, kind):
    return [each.message for each in x.findings if each.kind == kind]


def layers(x):
    return [node for node in typed_report(x).stages[-1].nodes if node.role != "input"]


def products(x):
    return [node for node in layers(x) if node.kind in ("correlation", "gemm", "runtime_fusion", "deconv")]


def are_int8(x):
    return [node.precision == "int8" for node in products(x)]


def bytes_written(x):
    return sum(math.prod(each.shape) * np.dtype(each.dtype).itemsize for node in layers(x) for each in node.tensors)


def joined(x, mended):
    if mended:
        return conv(pair(tp.concatenate([x, -x], 1)), channels=64)
    return conv(tp.concatenate([pair(x), pair(-x, 0.07)], 1), channels=64)


def moved(op):
    return lambda x, mended: conv(pair(op(x)) if mended else op(pair(x)))


@pytest.mark.parametrize(
    ("f", "shape", "severity", "cause", "mend"),
    [
        (lambda x, m: conv(pair(x) if m else x), IMAGE, "note", "its input has no Q/DQ pair", "Add a pair with one"),
        (lambda x, m: conv(pair(x), quantized=m), IMAGE, "warning", "its weight has no", "each output channel on its"),
        (lambda x, m: dense(pair(x), quantized=m), ROWS, "warning", "its weight has no", "each output channel on its"),
        (
            lambda x, m: pair(x) @ (pair(tp.sin(x)) if m else tp.sin(x)).transpose(0, 1),
            ROWS,
            "note",
            "its second input has no",
            "on its second input",
        ),
        (moved(tp.relu), IMAGE, "warning", "`tp.relu` stands between", "Move the pair past"),
        (moved(lambda x: tp.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])), IMAGE, "warning", "`tp.pad`", "Move the pair"),
        (moved(lambda x: tp.avgpool(x, (2, 2), (2, 2))), IMAGE, "warning", "`tp.avgpool`", "Move the pair past"),
        (joined, IMAGE, "warning", "parts with different scales", "one pair after the concatenation"),
        (lambda x, m: conv(pair(x), 0 if m else 1), IMAGE, "warning", "do not run along the output", "each output"),
        (lambda x, m: linear(pair(x), 0 if m else 1), ROWS, "warning", "do not run along the output", "or one scale"),
        (lambda x, m: conv(pair(x, dim=None if m else 1)), IMAGE, "warning", "a scale for each channel", "one scale"),
        (lambda x, m: dense(pair(x, dim=None if m else 1)), ROWS, "warning", "a scale for each channel", "one scale"),
    ],
)
def test_following_the_advice_makes_a_product_run_in_int8(f, shape, severity, cause, mend):
    before, after = explored(lambda x: f(x, False), shape), explored(lambda x: f(x, True), shape)
    (finding,) = (each for each in before.findings if each.kind == "not-int8")
    first_line, second_line = finding.message.split("\n")
    assert "ran in float32 and not in int8" in first_line and cause in first_line and mend in second_line
    assert finding.severity == severity and finding.lines[0][0] == __file__
    assert (are_int8(before), are_int8(after)) == ([False], [True]) and messages(after, "not-int8") == []


def test_no_pair_is_advised_where_none_would_help():
    x = explored(lambda x: conv(pair(x), 1, kind=tp.ConvTranspose), IMAGE)
    (message,) = messages(x, "not-int8")
    assert are_int8(x) == [False] and message.endswith("builds no transposed convolution in int8.")


def test_nor_for_a_gpu_that_has_no_int8_convolution():
    assert are_int8(explored(lambda x: dense(pair(x)), ROWS, tp.float16, target="T4")) == [True]
    x = explored(lambda x: conv(pair(x)), IMAGE, tp.float16, target="T4")
    (message,) = messages(x, "not-int8")
    assert not any(are_int8(x)) and message.endswith("in int8 for compute capability 7.5.")


def test_models_with_no_int8_get_no_such_finding():
    def in_float8(x):
        scale = tp.Tensor(np.array(0.05, np.float16))
        return dense(tp.dequantize(tp.quantize(x, scale, tp.float8), scale, x.dtype), quantized=False)

    for f in (lambda x: dense(x, quantized=False), in_float8):
        assert {each.kind for each in explored(f, ROWS, tp.float16).findings}.isdisjoint({"not-int8", "requantized"})


def residual(x, mended):
    y = tp.relu(conv(pair(x)))
    quantized = pair(y)
    return conv(pair(tp.relu((quantized if mended else y) + conv(quantized))))


def pooled(x, mended):
    y = tp.relu(conv(pair(x)))
    return conv(pair(tp.avgpool(pair(y) if mended else y, (2, 2), (2, 2))))


def shared(x, mended):
    y = tp.relu(conv(pair(x)))
    first = pair(y)
    return conv(first), conv(first if mended else pair(y, 0.07), None)


def early(x, mended):
    y = dense(pair(x), None)
    return dense(pair(tp.relu(y if mended else pair(y, 0.11))))


@pytest.mark.parametrize(
    ("f", "shape", "mend"),
    [
        (residual, IMAGE, "Feed the sum from that pair's DQ"),
        (pooled, IMAGE, "Add a Q/DQ pair right before it"),
        (shared, IMAGE, "Let both users share one pair"),
        (early, ROWS, "Remove this pair"),
        (lambda x, m: dense(pair(tp.relu(dense(pair(x), None if m else 1)))), ROWS, "To have it write int8, give its"),
    ],
)
def test_following_the_advice_makes_the_engine_write_less(f, shape, mend):
    before, after = explored(lambda x: f(x, False), shape), explored(lambda x: f(x, True), shape)
    assert [sum(mend in each for each in messages(x, "requantized")) for x in (before, after)] == [1, 0]
    assert bytes_written(after) < bytes_written(before) and all(are_int8(after))


def two_convolutions(dim):
    return lambda x: conv(pair(tp.relu(conv(pair(x), dim))))


def first_written(x):
    return products(x)[0].tensors[0].dtype


def test_a_convolution_writes_float16_with_one_scale_in_a_float16_model():
    asked = {}
    for dim, dtype in [(0, tp.float32), (None, tp.float32), (0, tp.float16), (None, tp.float16)]:
        x = explored(two_convolutions(dim), IMAGE, dtype)
        (message,) = messages(x, "requantized")
        assert f"writes {first_written(x)}, which is only quantized again" in message
        asked[dim, dtype.name] = (first_written(x), "one scale" in message, "convert the model" in message)
    assert asked == {
        (0, "float32"): ("float32", True, True),
        (None, "float32"): ("float32", False, True),
        (0, "float16"): ("float32", True, False),
        (None, "float16"): ("float16", False, False),
    }


BLOCK = """(float[1, 32, 16, 16] x) => (float[1, 32, 16, 16] y) <float s = {0.05}, int8 z = {0}> {
    ["q0"] xq = QuantizeLinear(x, s, z)        ["dq0"] xd = DequantizeLinear(xq, s, z)
    ["dw1"] k1 = DequantizeLinear(w1, ws, z)   ["conv1"] a = Conv<pads = [1, 1, 1, 1]>(xd, k1)
    ["relu1"] r = Relu(a)
    ["q1"] rq = QuantizeLinear(r, s, z)        ["dq1"] rd = DequantizeLinear(rq, s, z)
    ["dw2"] k2 = DequantizeLinear(w2, ws, z)   ["conv2"] b = Conv<pads = [1, 1, 1, 1]>(rd, k2)
    ["add"] c = Add(b, r)                      ["relu2"] d = Relu(c)
    ["q2"] dq = QuantizeLinear(d, s, z)        ["dq2"] dd = DequantizeLinear(dq, s, z)
    ["conv3"] y = Conv<pads = [1, 1, 1, 1]>(dd, w3)
}"""


def block():
    steps = {name: (randoms(32, 32, 3, 3, seed=seed) * 30).astype(np.int8) for seed, name in enumerate(["w1", "w2"])}
    return model_of(BLOCK, **steps, w3=randoms(32, 32, 3, 3) / 20, ws=np.array(0.001, np.float32))


def halved(x):
    return x.convert("float16", tolerance=max(x.precision().outputs))


def test_an_onnx_models_findings_name_its_nodes_and_converting_it_halves_what_is_written(opened, no_trial):
    x = opened(block(), examples=[randoms(*IMAGE)])
    assert messages(x, "not-int8")[0].startswith(
        "`Conv conv3` ran in float32 and not in int8, because its weight has no"
    )
    skip, written = messages(x, "requantized")
    assert skip.startswith("`Add add` reads the result of `Relu relu1` in float32")
    assert written.startswith("`Conv conv1` runs in int8, but writes float32") and written.endswith("1 more: `conv2`.")
    assert 'x.convert("float16")' in written and first_written(halved(x)) == "float16"


def test_a_matrix_product_with_a_bias_writes_half_as_much_once_converted(opened, no_trial):
    graph = """(float[64, 32] x) => (float[64, 32] y) <float s = {0.05}, int8 z = {0}> {
        xq = QuantizeLinear(x, s, z)   xd = DequantizeLinear(xq, s, z)   k = DequantizeLinear<axis = 1>(w, ws, wz)
        a = MatMul(xd, k)   b = Add(a, bias)   bq = QuantizeLinear(b, s, z)   bd = DequantizeLinear(bq, s, z)
        y = MatMul(bd, k)
    }"""
    stored = {"ws": np.linspace(0.002, 0.004, 32, dtype="f"), "wz": np.zeros(32, np.int8), "bias": randoms(32)}
    x = opened(model_of(graph, w=(randoms(32, 32) * 30).astype(np.int8), **stored), examples=[randoms(*ROWS)])
    (message,) = messages(x, "requantized")
    assert 'x.convert("float16")' in message
    assert [first_written(each) for each in (x, halved(x))] == ["float32", "float16"]


def test_an_attached_build_is_explained_with_no_word_of_tensorrt_rtx(opened, no_trial, tmp_path):
    def at(name, dtype):
        return tensor(name, IMAGE, dtype)

    x, xq, r, rq = at("x", "Float"), at("xq", "Int8"), at("r", "Half"), at("rq", "Int8")
    d, y = at("dd", "Float"), at("y", "Float")
    listed = [
        layer("q0", "Reformat", [x], [xq], ["q0"]),
        layer("conv1 + relu1", "CaskConvolution", [xq], [r], ["conv1", "relu1"]),
        layer("q1", "Reformat", [r], [rq], ["q1"]),
        layer("conv2 + add + relu2", "CaskConvolution", [rq, r], [at("d", "Half")], ["conv2", "add", "relu2"]),
        layer("q2", "Reformat", [at("d", "Half")], [at("dq", "Int8")], ["q2"]),
        layer("dq2", "Reformat", [at("dq", "Int8")], [d], ["dq2"]),
        layer("conv3", "CaskConvolution", [d], [y], ["conv3"]),
    ]
    explored = opened(block())
    explored.attach(write(tmp_path / "graph.json", {"Layers": listed, "Bindings": ["x", "y"]}))
    assert messages(explored, "not-int8")[0].startswith("`Conv conv3` ran in float32")
    skip, written = messages(explored, "requantized")
    assert skip.startswith("`Add add` reads the result of `Relu relu1` in float16")
    assert written.startswith("`Conv conv1` runs in int8, but writes float16") and "RTX" not in written
