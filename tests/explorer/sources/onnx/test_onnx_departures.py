"""A departure that depends on shapes or values is a finding exactly where the network differs from onnxruntime."""

import numpy as np
import onnxruntime
import pytest

from lower_layers import findings_without_engine
from onnx_models import model_of, randoms
from tripscope import tp

pytestmark = pytest.mark.usefixtures("no_trial")

QUERY = randoms(1, 1, 2, 8)
ATTENTION = "(float[1, 1, 2, 8] q, {}[2, 2] mask) => (float[] y) {{ [it] y = Attention(q, q, q, mask) }}"
LOG_SOFTMAX = "(float[1, 2] x) => (float[] y) { [it] y = LogSoftmax(x) }"
SHIFTED = """(float[1, 2] x) => (float[] y) {
    m = ReduceMax(x) d = Sub(x, m) e = Exp(d) s = ReduceSum(e) l = Log(s) y = Sub(d, l) }"""
WRAP = '(float[3, 5] x) => (float[] y) <int64[4] p = {{{}}}> {{ [it] y = Pad<mode = "wrap">(x, p) }}'
CROP_THEN_WRAP = """(float[3, 5] x) => (float[] y) <int64[1] one = {1}, int64[1] end = {5}, int64[4] p = {0, 0, 0, 2}> {
    c = Slice(x, one, end, one) y = Pad<mode = "wrap">(c, p) }"""
CLIP = "({0}[3] x) => ({0}[] y) <{0} low = {{{1}}}, {0} high = {{1}}> {{ [it] y = Clip(x, low, high) }}"
RESIZE = """(float[1, 1, 2, width] x) => (float[] y) <float[4] s = {{1, 1, 1, {}}}> {{
    [it] y = Resize<mode = "linear", coordinate_transformation_mode = "{}">(x, , s) }}"""
TO_SIZE = """(float[1, 1, 2, 5] x) => (float[] y) <int64[4] s = {1, 1, 2, 7}> {
    y = Resize<mode = "linear">(x, , , s) }"""
PRODUCT = "(float[{}] a, float[{}] b) => (float[] y) {{ [it] y = MatMul(a, b) }}"
AS_A_ROW = """(float[4] a, float[batch, 4, 3] b) => (float[] y) <int64[1] first = {0}, int64[1] added = {-2}> {
    row = Unsqueeze(a, first) p = MatMul(row, b) y = Squeeze(p, added) }"""
BATCH = {"b": [(1, 2, 4), 4, 3]}

#: The graph, its examples, its shapes, and whether the parser departs. Those with no node "it" are the mends.
CASES = {
    "masked row": (ATTENTION.format("bool"), [QUERY, np.array([[1, 0], [0, 0]], bool)], None, True),
    "no masked row": (ATTENTION.format("bool"), [QUERY, np.array([[1, 0], [0, 1]], bool)], None, False),
    "finite mask": (ATTENTION.format("float"), [QUERY, np.float32([[0, -1e4], [-64, -64]])], None, False),
    "tiny probability": (LOG_SOFTMAX, [np.float32([[0, -200]])], None, True),
    "small probability": (LOG_SOFTMAX, [np.float32([[0, -20]])], None, False),
    "log-softmax by hand": (SHIFTED, [np.float32([[0, -200]])], None, False),
    "crop and wrap": (WRAP.format("0, -1, 0, 2"), [randoms(3, 5)], None, True),
    "crop one dim and wrap another": (WRAP.format("-1, 0, 0, 2"), [randoms(3, 5)], None, False),
    "crop, then wrap": (CROP_THEN_WRAP, [randoms(3, 5)], None, False),
    "crossed limits": (CLIP.format("float", 2), [randoms(3)], None, True),
    "crossed limits of integers": (CLIP.format("int64", 2), [np.arange(3)], None, False),
    "ordered limits": (CLIP.format("float", 0), [randoms(3)], None, False),
    "fractional size": (RESIZE.format(1.5, "half_pixel"), [randoms(1, 1, 2, 5)], None, True),
    "whole size": (RESIZE.format(1.5, "half_pixel"), [randoms(1, 1, 2, 6)], None, False),
    "whole size but for rounding": (RESIZE.format(0.6, "asymmetric"), [randoms(1, 1, 2, 5)], None, False),
    "aligned corners": (RESIZE.format(1.5, "align_corners"), [randoms(1, 1, 2, 5)], None, False),
    "a size for a scale": (TO_SIZE, [randoms(1, 1, 2, 5)], None, False),
    "vector by batch": (PRODUCT.format(4, "batch, 4, 3"), [randoms(4), randoms(2, 4, 3)], BATCH, True),
    "batch by vector": (PRODUCT.format("2, 3, 4", 4), [randoms(2, 3, 4), randoms(4)], None, False),
    "row by batch": (AS_A_ROW, [randoms(4), randoms(2, 4, 3)], BATCH, False),
}


def model_for(name):
    model = model_of(CASES[name][0])
    model.opset_import[0].version = 23
    return model


def departures(model):
    return [each.message for each in findings_without_engine(model) if each.kind == "departure"]


@pytest.mark.parametrize("name", CASES)
def test_examples_show_whether_the_parser_departs(name, opened, imported):
    model, (_, examples, shapes, departs) = model_for(name), CASES[name]
    messages = departures(imported(model, examples=examples, shapes=shapes))
    assert [message.partition(" ")[0] for message in messages] == (["it"] if departs else [])
    x = opened(model, examples=examples, shapes=shapes)
    (wanted,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, x.examples)
    try:
        agrees = np.allclose(x.run(stage="network")[0], wanted, atol=1e-4)
    except tp.TripyException:
        agrees = False
    assert agrees != departs


@pytest.mark.parametrize("name", ["crop and wrap", "crossed limits", "fractional size", "vector by batch"])
def test_shapes_and_constants_are_enough_for_some(name, imported):
    _, examples, shapes, _ = CASES[name]
    (message,) = departures(imported(model_for(name), shapes=shapes or [each.shape for each in examples]))
    assert message.startswith("it (")


def test_a_constant_counts_however_it_is_written(opened):
    graph = """(float[3] x) => (float[3] y) {
        low = Constant<value_float = 2.0>() high = Constant<value_float = 1.0>() [it] y = Clip(x, low, high) }"""
    (finding,) = opened(model_of(graph)).findings
    assert finding.kind == "departure" and "gives `min` everywhere" in finding.message
