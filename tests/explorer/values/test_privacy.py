"""A saved report does not give away an input or a weight through statistics or findings. A live one shows them."""

import json
import re

import numpy as np
import pytest

import tripscope
from front_end import shown
from onnx_models import model_of, randoms
from tripscope import tp

SECRET = np.array([271.828, 314.159], np.float32)


def saved(x, folder):
    x.save(folder / "report.json")
    return tripscope.open(folder / "report.json"), (folder / "report.json").read_text()


def numbers_in(text):
    report = json.loads(text)
    return [float(each) for each in re.findall(r"(?<![\w.])\d+\.\d+(?![\w.])", json.dumps(report | {"sources": []}))]


def assert_hidden(text, secrets):
    assert [each for each in numbers_in(text) if np.isclose(each, secrets, rtol=2e-4).any()] == []


def views_and_functions(a):
    spread = tp.expand(a.reshape((1, 2)), (50, 2))
    return a[::-1], -a, spread, tp.pad(a, [(0, 100)]), tp.concatenate([a] * 20, 0) * 1.0, tp.max(a)


@pytest.mark.parametrize("as_weight", [False, True])
def test_a_few_numbers_and_all_that_is_made_of_them_alone(tmp_path, as_weight):
    if as_weight:
        x = tripscope.explore(
            lambda a: [each + a for each in views_and_functions(tp.Tensor(SECRET))], np.zeros((), "f")
        )
    else:
        x = tripscope.explore(views_and_functions, SECRET)
    report, text = saved(x, tmp_path)
    assert_hidden(text, [*SECRET, SECRET.mean()])
    for stage in ("trace", "network"):
        for live, kept in zip(x.stages[stage].nodes, report.stages[stage].nodes, strict=True):
            if (x.statistics(live).max or 0) > 200:
                withheld = report.statistics(kept)
                assert (withheld.max, withheld.zero, withheld.histogram.positive) == (None, None, ())
                assert withheld.shape == x.statistics(live).shape
    assert x.statistics(x.stages["trace"].nodes[-1]).max == SECRET.max()


@pytest.mark.parametrize(
    "array",
    [np.full((40, 40), SECRET[0]), np.pad(SECRET, (0, 500)), np.tile(SECRET, 5000)],
    ids=["constant", "nearly all zeros", "repeated"],
)
def test_a_large_tensor_that_holds_few_numbers(tmp_path, array):
    assert_hidden(saved(tripscope.explore(lambda a: tp.relu(a), array), tmp_path)[1], SECRET)


def test_a_few_elements_that_are_picked_from_many(tmp_path):
    array = randoms(100) * 1000
    array[[3, 5]] = SECRET
    x = tripscope.explore(lambda a: (a[3:6:2], tp.expand(a[5:6], (64,))), array)
    report, text = saved(x, tmp_path)
    assert_hidden(text, SECRET)
    assert report.statistics("a").max == pytest.approx(array.max(), rel=1e-5)


def test_a_scale_cannot_be_had_by_dividing_one_range_by_another(tmp_path):
    weights = randoms(30, 30)
    x = tripscope.explore(lambda a, scale: tp.relu(a * scale) @ tp.Tensor(weights), randoms(8, 30, seed=1), SECRET[:1])
    report, _ = saved(x, tmp_path)
    kept = {node.kind: report.statistics(node) for node in report.stages["trace"].nodes}
    assert kept["mul"].max is None and kept["relu"].mean is None and kept["relu"].histogram.positive
    assert kept["matrix_multiply"].max == pytest.approx(x.run(stage="trace")[0].max(), rel=1e-5)


def test_literals_and_sizes_hide_nothing(tmp_path):
    x = tripscope.explore(lambda a: (a * 0.125).reshape((a.shape[0] * 2, -1)), randoms(8, 30))
    report, _ = saved(x, tmp_path)
    assert all(report.statistics(node).max is not None for node in report.stages["trace"].nodes)


def test_the_small_weights_of_an_onnx_model(opened, no_trial, tmp_path):
    graph = "(float[1, 2, 4, 4] x) => (float[1, 2, 4, 4] y) { c = Conv(x, kernel, bias)  y = Mul(c, gain) }"
    model = model_of(graph, kernel=randoms(2, 2, 1, 1), bias=SECRET, gain=np.array(161.803, np.float32))
    x = opened(model, examples=[randoms(1, 2, 4, 4) * 1000])
    assert_hidden(saved(x, tmp_path)[1], [*SECRET, 161.803])
    assert x.statistics("bias").max == SECRET.max()


@pytest.mark.parametrize(
    ("f", "example", "figure"),
    [
        (lambda a: a * a, np.array([311], np.float16), "96721"),
        (lambda a: a.cast(tp.float16), np.array([87654], np.float32), "87654"),
        (lambda a: a * 2.0, np.array([23456], np.float16), "46912"),
        (lambda a: tp.gather(tp.ones((4,)), 0, a), np.array([31337], np.int32), "31337"),
        (lambda a: tp.dequantize(tp.quantize(a, 1.0, tp.int8), 1.0, tp.float32), np.array([4321], np.float32), "4321"),
    ],
)
def test_a_saved_finding_does_not_quote_them(tmp_path, f, example, figure):
    x = tripscope.explore(f, example)
    report, text = saved(x, tmp_path)
    assert figure in x.findings[0].message and not re.search(rf"(?<!\w){figure}(?!\w)", text.partition('"sources"')[0])
    assert (report.findings[0].kind, report.findings[0].severity) == (x.findings[0].kind, x.findings[0].severity)


def test_a_finding_about_a_large_tensor_keeps_its_figure(tmp_path):
    x = tripscope.explore(lambda a: a * a, np.linspace(1, 300, 64).astype(np.float16))
    assert "it would reach 90000" in saved(x, tmp_path)[0].findings[0].message


def test_a_weights_range_is_exact_while_live_and_has_three_digits_when_saved(tmp_path):
    weights = randoms(100)
    weights[0] = 12345.678
    x = tripscope.explore(lambda a: a + tp.Tensor(weights), randoms(100, seed=1))
    report, _ = saved(x, tmp_path)
    assert weights.max() in [each["max"] for each in shown(x.widget)["statistics"]["tensors"]]
    x.close()
    assert report.statistics(report.stages["trace"].nodes[0]).max == 12300
