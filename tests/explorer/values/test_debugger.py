"""Examples, stepping, values, precision, and what a saved report keeps of them."""

import copy
import json
import threading
import time
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import tripscope
from front_end import ask, shown, tasks_shown
from support import reopened, wait_for
from tripscope import tp
from tripscope.values import store
from tripscope.values.statistics import MOST_COUNTED, summarize

DYNAMIC = tp.InputInfo([(1, 2, 4), 3], tp.float32)
ONES = np.ones((2, 3), np.float32)


class Inner(tp.Module):
    def forward(self, x):
        return tp.tanh(-x)


class Block(tp.Module):
    def __init__(self):
        self.inner = Inner()

    def forward(self, x):
        y = tp.sin(x)
        y = self.inner(y)
        return x + y


class Model(tp.Module):
    def __init__(self):
        self.blocks = [Block(), Block()]

    def forward(self, x):
        x = abs(x) * 2.0
        for block in self.blocks:
            x = block(x)
        return tp.exp(x)


FIRST, SIN = Model.forward.__code__.co_firstlineno + 1, Block.forward.__code__.co_firstlineno + 1


@pytest.fixture(scope="module")
def model():
    return tripscope.explore(Model(), np.array([[0.5, -8]], np.float16))


def visited(move, *args):
    return [f"{node.module}:{node.kind}".lstrip(":") for node in iter(lambda: move(*args), None)]


def test_examples_come_in_order_or_by_name_and_replace_what_was_found():
    x = tripscope.explore(lambda a, b: tp.log(a + b), ONES, DYNAMIC, examples=[-2 * ONES])
    assert [each.kind for each in x.findings if each.severity == "error"] == ["non-finite"]
    x.examples = {"b": ONES[:1]}
    assert [each.kind for each in x.findings if each.severity == "error"] == []
    assert x.examples["b"].shape == (1, 3) and x.value("a").shape == (2, 3)
    x.examples = [ONES * 0, ONES]
    assert not x.run(stage="trace")[0].any() and x.statistics(x.stages["trace"].nodes[-1]).zero == 6


@pytest.mark.parametrize(
    ("examples", "words"),
    [
        ([ONES, np.ones((5, 3), np.float32)], "Dim 0 of input 'b' must be from 1 to 4"),
        ([ONES, ONES * 1j], "Input 'b'"),
        ([ONES.astype(np.complex64), ONES], "Input 'a'"),
        ({"b": ONES[0]}, "Input 'b' must have rank 2"),
        ({"c": ONES}, "no input 'c'. The inputs are a, b"),
        ([ONES], r"Expected 2 example\(s\) \(a, b\)"),
        ([ONES, "text"], "Input 'b' must be a tensor"),
    ],
)
def test_wrong_examples_name_the_input_and_change_nothing(examples, words):
    with pytest.raises(tp.TripyException, match=words):
        tripscope.explore(lambda a, b: a + b, DYNAMIC, DYNAMIC, examples=examples)
    x = tripscope.explore(lambda a, b: a + b, DYNAMIC, DYNAMIC, examples=[ONES, ONES])
    with pytest.raises(tp.TripyException, match=words):
        x.examples = examples
    assert (x.run(stage="trace")[0] == 2).all()


def test_without_examples_stepping_works_and_values_say_how_to_add_them():
    x = tripscope.explore(lambda a: tp.exp(a), DYNAMIC)
    stepper = x.debug()
    assert stepper.step().kind == "exp"
    for use in (lambda: stepper.value, lambda: stepper.statistics, x.precision, x.divergence):
        with pytest.raises(tp.TripyException, match=r"x.examples = \[a\]"):
            use()
    x.examples = [ONES * 0]
    assert (stepper.value == 1).all()


def test_stepping_by_op_and_by_line(model):
    stepper = model.debug()
    block = ["{}:sin", "{}.inner:neg", "{}.inner:tanh", "{}:add"]
    ops = ["abs", "mul", *(each.format(f"blocks.{i}") for i in range(2) for each in block), "exp"]
    assert visited(stepper.step) == ops and stepper.node is model.stages["trace"].nodes[-1]
    assert visited(stepper.back) == ops[-2::-1]
    lines = [each for each in ops if not each.endswith(("abs", "neg"))]
    stepper = model.debug()
    assert visited(stepper.step, "line") == lines
    assert visited(stepper.back, "line") == lines[-2::-1]
    assert len(visited(model.debug(everything=True).step)) == len(model.stages["trace"].nodes)


def test_stepping_over_into_and_out_of_modules(model):
    stepper = model.debug()
    assert visited(stepper.step, "over") == ["mul", "blocks.0:add", "blocks.1:add", "exp"]
    assert visited(stepper.back, "over") == ["blocks.1:add", "blocks.0:add", "mul"]
    moves = ["into", "over", "out", "into", "into", "out", "out", "over"]
    assert [(node.module, node.kind) for node in map(stepper.step, moves)] == [
        ("blocks.0", "sin"),
        ("blocks.0.inner", "tanh"),
        ("blocks.0", "add"),
        ("blocks.1", "sin"),
        ("blocks.1.inner", "tanh"),
        ("blocks.1.inner", "tanh"),
        ("blocks.1", "add"),
        ("", "exp"),
    ]


@pytest.mark.parametrize("stage", ["trace", "mlir:cse", "network"])
def test_breakpoints_and_values_at_each_kind_of_stage(model, stage):
    stepper = model.debug(stage)
    stepper.run_to(FIRST)
    assert stepper.value.tolist() == [[1, 16]] and stepper.operands[0].tolist() == [[0.5, 8]]
    assert [stepper.run_to((__file__, SIN)).module for _ in range(2)] == ["blocks.0", "blocks.1"]
    assert stepper.run_to(SIN) is None and stepper.node.module == "blocks.1"
    fault = stepper.run_to("non-finite")
    assert fault.lines[0] == (__file__, FIRST + 3) and stepper.statistics.inf == 1
    assert stepper.run_to(SIN, back=True).module == "blocks.1"
    assert stepper.run_to(fault.name) is fault
    np.testing.assert_array_equal(model.value(fault), model.run(stage=stage)[0])


def test_stepping_down_to_the_engine_and_up_again(model):
    stepper = model.debug()
    start = stepper.run_to(SIN)
    stages = [stepper.stage for _ in iter(stepper.down, None)]
    assert stages == list(model.stages)[1:] and (__file__, SIN) in stepper.node.lines
    assert list(iter(stepper.up, None))[-1] is start
    followed = model.follow(SIN)
    assert list(followed) == list(model.stages) and [node.kind for node in followed["network"]] == ["UNARY"] * 2


def test_a_node_of_another_stage_never_stands_for_a_different_op_of_its_name():
    x = tripscope.explore(lambda a: tp.cos(tp.exp(tp.sin(a) + tp.sin(a))), ONES)
    *_, exp, cos = x.stages["mlir:legalize"].nodes
    assert x.stages["mlir:cse"].nodes[-1].name == exp.name
    for attempt in (lambda: x.value(exp, "mlir:cse"), lambda: x.debug("mlir:cse").run_to(exp)):
        with pytest.raises(tp.TripyException, match="node of the stage 'mlir:legalize', and 'mlir:cse' has another op"):
            attempt()
    np.testing.assert_array_equal(x.value(cos, "mlir:dce"), x.value(cos))


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda x: x.value("%nothing"), "no node named"),
        (lambda x: x.value(1), "Line 1 records no op"),
        (lambda x: x.value(1.5), "Expected a node"),
        (lambda x: x.value(SIN, result=1), "has 1 result"),
        (lambda x: x.value(SIN, result=None), "no result None"),
        (lambda x: x.statistics(SIN, result="0"), "no result '0'"),
        (lambda x: x.follow("tp.sin(x)"), "A line is its number"),
        (lambda x: x.value(("model.py", "3")), "A line is its number"),
        (lambda x: x.value(SIN, x.stages["trace"]), "and not by tripscope.stages.Stage"),
        (lambda x: x.precision(["trace"]), "by its name"),
        (lambda x: x.debug(["trace"]), "by its name"),
        (lambda x: x.stages[["trace"]], "by its name"),
        (lambda x: x.value(SIN, "engine"), "not 'engine'"),
        (lambda x: x.debug("nothing"), "no stage"),
        (lambda x: x.debug().step("page"), "not by 'page'"),
        (lambda x: x.debug().value, "Call step"),
        (lambda x: setattr(x, "value_budget", -1), "number of bytes"),
        (lambda x: x.bisect(), "the engine was built"),
    ],
)
def test_mistakes_are_named(model, ask, words):
    with pytest.raises(tp.TripyException, match=words):
        ask(model)


@pytest.mark.parametrize("dtype", ["float32", "float16", ml_dtypes.bfloat16, "int8", "int64", "bool", ml_dtypes.int4])
@pytest.mark.parametrize("shape", [(), (0, 3), (7, 5), (300, 400)])
def test_statistics_agree_with_numpy(dtype, shape):
    rng = np.random.default_rng(0)
    array = np.asarray(rng.standard_normal(shape) * 2).astype(dtype)
    if "float" in array.dtype.name and array.size > 1:
        array.flat[rng.choice(array.size, 8, replace=False)] = [np.nan, np.nan, np.inf, -np.inf, -np.inf, 0, -0.0, 0]
    view = array.T[::-1] if shape else array
    with np.errstate(all="ignore"):
        got, wide = summarize(view), view.astype(np.float64)
    finite = wide[np.isfinite(wide)]
    counts = [np.isnan(wide), wide == np.inf, wide == -np.inf, wide == 0]
    assert [got.nan, got.positive_inf, got.negative_inf, got.zero] == [each.sum() for each in counts]
    assert (got.shape, got.min, got.max) == (view.shape, min(finite, default=None), max(finite, default=None))
    assert got.mean == (pytest.approx(finite.mean(), abs=1e-5) if finite.size else None)
    for side, bins in ((finite, got.histogram.positive), (-finite, got.histogram.negative)):
        edges = 2.0 ** (got.histogram.exponent + np.arange(len(bins)))
        assert list(bins) == [((edge <= side) & (side < 2 * edge)).sum() for edge in edges]
        assert sum(bins) == (side > 0).sum()


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("stage", ["trace", "network"])
def test_each_op_has_the_statistics_of_its_value_whatever_examples_came_before(dtype, stage):
    rng = np.random.default_rng(0)
    weight = tp.Tensor(rng.standard_normal((40, 40)).astype(dtype))

    def f(a):
        scale = tp.arange(a.shape[0] * 40, dtype=tp.int32).cast(a.dtype).reshape((-1, 40))  # follows from a size alone
        return tp.softmax(tp.relu(a @ tp.tanh(weight).transpose(0, 1))[:, ::2], 1), scale * a

    x = tripscope.explore(f, tp.InputInfo([(1, 30, 60), 40], weight.dtype))
    for rows in (30, 50):
        x.examples = [rng.standard_normal((rows, 40)).astype(dtype)]
        for node in x.stages[stage].nodes:
            got, value = x.statistics(node), x.value(node)
            wide = value.astype(np.float64)
            assert (got.dtype, got.shape, got.zero) == (value.dtype.name, value.shape, (wide == 0).sum())
            assert (got.min, got.max, got.mean) == (wide.min(), wide.max(), pytest.approx(wide.mean(), abs=1e-3))


def test_zeros_are_not_counted_among_subnormal_numbers():
    got = tripscope.explore(tp.relu, np.array([0, -0.0, -0.0, 1e-40, -1e-40, -1e-40] * 2, np.float32)).statistics(
        "input"
    )
    assert (got.zero, got.histogram.positive, got.histogram.negative) == (6, (2,), (4,))


def test_only_the_histogram_of_a_large_tensor_is_a_sample():
    array = np.ones(4 * MOST_COUNTED, np.float32)
    array[-1], array[-2] = 3e38, np.nan
    got = summarize(array)
    assert (got.max, got.nan, got.histogram.sampled) == (array[-1], 1, True) and np.isfinite(got.mean)
    assert sum(got.histogram.positive) == pytest.approx(MOST_COUNTED, rel=0.01)


def test_values_stay_within_their_budget_and_are_recomputed():
    def chain(x):
        for _ in range(40):
            x = (x + 1.0).reshape(x.shape[::-1])
        return x

    size = 1 << 20
    x = tripscope.explore(chain, np.zeros((256, 1024), np.float32))
    x.value_budget = 4 * size
    additions = [node for node in x.stages["trace"].nodes if node.kind == "add"]
    tracemalloc.start()
    assert x.statistics(additions[-1]).min == 40 and tracemalloc.get_traced_memory()[1] < 5 * size
    for index in (39, 38, 5, 20, 0):
        assert x.value(additions[index])[0, 0] == index + 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * size
    with pytest.raises(ValueError, match="read-only"):
        x.value(additions[0])[0, 0] = 7


def test_a_value_that_was_slow_to_compute_is_kept_from_the_first_run(monkeypatch):
    x = tripscope.explore(lambda a: tp.sin(tp.exp(a)), np.ones(1000, np.float32))
    first, last = x.stages["trace"].nodes
    x.value_budget = 4 * 4000  # of which a quarter has room for one value
    monkeypatch.setattr("tripscope.values.survey._SECONDS_OF_A_SLOW_OP", 0)
    x.statistics(last)
    ran, evaluate = [], store.evaluate
    monkeypatch.setattr(store, "evaluate", lambda op, operands: ran.append(op.prim.name) or evaluate(op, operands))
    assert x.value(first)[0] == pytest.approx(np.e) and ran == []
    assert x.value(last)[0] == pytest.approx(np.sin(np.e)) and ran == ["sin"]


def test_a_slice_keeps_its_extremes_when_it_is_shrunk():
    array = np.zeros((3, 300, 2, 200), np.float32)
    array[1, 299, 0, 199], array[1, 0, 0, 1], array[1, 7, 0, 0] = np.nan, -5, np.inf
    x = tripscope.explore(lambda a: a * 1.0, array)
    arguments = {"stage": "trace", "node": 0, "result": 0, "rows": 3, "columns": 1, "index": [1, 0, 0, 0]}
    got = wait_for(lambda: ask(x.widget, "slice", **arguments, corner=[999, 999])["result"])
    json.dumps(got, allow_nan=False)
    assert (got["shape"], got["cell"], got["corner"]) == ([200, 300], [4, 3], [192, 292])
    assert (got["map"][0][:3], got["map"][-1][-1], got["table"][-1][-2:]) == ([-5, 0, "inf"], "NaN", ["0", "NaN"])
    sought = ask(x.widget, "slice", **arguments | {"index": [0] * 4}, corner=None)["result"]
    assert (sought["index"], sought["table"]) == ([1, 299, 0, 199], got["table"])
    refused = ask(x.widget, "slice", **arguments | {"index": [3, 0, 0, 0]}, corner=[0, 0])
    assert refused["error"].startswith("The index [3, 0, 0, 0] is out of range")
    x.close()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("stage", ["trace", "network"])
def test_the_twin_is_the_float32_model_and_the_worst_op_is_the_one_that_cancels(dtype, stage):
    def f(x):
        shifted = tp.sin(x) + 64.0
        small = shifted - 64.0
        return small * 2.0

    values = np.linspace(0.1, 1, 64).astype(dtype)
    x = tripscope.explore(f, values)
    want, got = 2 * np.sin(values.astype(np.float64)), x.run(stage=stage)[0].astype(np.float64)
    precision = x.precision(stage)
    assert precision.outputs == [pytest.approx(np.linalg.norm(got - want) / np.linalg.norm(want), rel=0.01)]
    assert precision.worst()[0].node.lines[0] == (__file__, f.__code__.co_firstlineno + 2)
    assert "higher precision" in repr(precision)


@pytest.mark.parametrize("narrow", [tp.int8, tp.int4, tp.float8])
def test_the_twin_of_a_quantized_model_does_not_round(narrow):
    def f(x):
        return tp.dequantize(tp.quantize(x, 0.25, narrow), 0.25, tp.float32).reshape((2, -1))

    values = np.linspace(-1, 1, 64, dtype=np.float32)
    x = tripscope.explore(f, values)
    error = np.linalg.norm(x.run(stage="trace")[0].ravel() - values) / np.linalg.norm(values)
    assert x.precision().outputs == [pytest.approx(error, rel=0.01)] and error > 0.01
    assert x.precision().worst()[0].node.kind == "quantize"


def test_float32_has_no_error_and_a_mask_hides_none():
    assert tripscope.explore(tp.exp, ONES).precision().outputs == [0]
    x = tripscope.explore(
        lambda a: tp.softmax(tp.masked_fill(tp.sin(a), a < 0, -1e4), 1), np.array([[-1, 0.3, 0.7]], np.float16)
    )
    errors = {each.node.kind: each.error for each in x.precision().ops}
    assert errors["sin"] / 5 < errors["where"] < errors["sin"] * 5


def test_a_saved_report_has_the_statistics_findings_and_precision():
    model = tripscope.explore(Model(), np.arange(-20, 20, dtype=np.float16)[None] / 2)
    saved = reopened(model.report())
    assert [(each.kind, each.severity, each.lines[0][1]) for each in saved.findings] == [
        (each.kind, each.severity, each.lines[0][1]) for each in model.findings
    ]
    for stage in list(model.stages)[:-1]:
        assert saved.statistics(FIRST, stage) == model.statistics(FIRST, stage)
        assert saved.debug(stage).run_to("non-finite").name == model.debug(stage).run_to("non-finite").name
    assert repr(saved.precision()) == repr(model.precision()) and saved.report() == model.report()
    with pytest.raises(tp.TripyException, match="has no weights"):
        saved.value(FIRST)


@pytest.mark.parametrize(
    "damage",
    [
        lambda report: report["findings"][0].update(severity="grave"),
        lambda report: report["findings"][0].update(node=999),
        lambda report: report["findings"][0].pop("stage"),
        lambda report: report["statistics"]["stages"]["trace"].pop(),
        lambda report: report["statistics"]["stages"]["trace"][0].append(999),
        lambda report: report["statistics"]["faults"].clear(),
        lambda report: report["statistics"]["tensors"][0].update(min="low"),
        lambda report: report["precision"].update(stage="nothing"),
        lambda report: report.update(precision=[]),
        lambda report: report.update(reproduction={"nodes": [999], "message": "", "script": ""}),
    ],
)
def test_a_damaged_section_is_refused(model, damage):
    report = copy.deepcopy(model.report())
    damage(report)
    with pytest.raises(tp.TripyException, match=r"finding|statistics|precision|reproduction"):
        reopened(report)


def test_display_finds_everything_in_the_background_and_again_for_new_examples():
    x = tripscope.explore(tp.exp, tp.InputInfo([2], tp.float16))
    widget = x.widget

    def settled():
        while any("tripscope" in each.name for each in threading.enumerate()):
            time.sleep(0.02)
        assert tasks_shown(widget) == []
        report = shown(widget)
        return [each["kind"] for each in report["findings"]], {"statistics", "precision"} & report.keys()

    assert settled() == ([], set())
    x.examples = [np.array([1, 20], np.float16)]
    assert settled() == (["non-finite"], {"statistics", "precision"})
    x.examples = {"input": None}
    assert settled() == ([], set())
