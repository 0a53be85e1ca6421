"""Each kind of finding: that it names the cause's line, and that correct code does not get it."""

import linecache

import numpy as np
import pytest

import tripscope
from lower_layers import findings_without_engine, traced_model
from support import next_line, run_notebook
from tripscope import tp

INF = float("inf")


def half(*values):
    return np.array(values, np.float16)


def found(f, *args):
    return [(each.kind, each.message) for each in findings_without_engine(traced_model(f, *args))]


def layer_norm(x):
    centered = x - tp.mean(x, -1, keepdim=True)
    squares = centered * centered
    return centered / tp.sqrt(tp.mean(squares, -1, keepdim=True) + 1e-5)


def test_a_layer_norm_with_a_finite_output_is_caught_at_the_square():
    x = tripscope.explore(layer_norm, half([-300, 0, 1, 300]))
    assert np.isfinite(x.run(stage="network")[0]).all()
    (finding,) = x.findings
    assert (finding.kind, finding.severity) == ("non-finite", "error")
    assert finding.lines[0] == (__file__, layer_norm.__code__.co_firstlineno + 2)
    assert "2 of 4 elements" in finding.message and "float32" in finding.message


def test_what_follows_from_a_fault_is_no_second_finding():
    def softmax(x):
        powers = tp.exp(x)
        return powers / tp.sum(powers, 0, keepdim=True)

    ((kind, message),) = found(softmax, half(1, 20))
    assert kind == "non-finite" and message.startswith("`tp.exp` makes inf")
    assert f"becomes NaN in `a / b` at test_findings.py:{softmax.__code__.co_firstlineno + 2}" in message


@pytest.mark.parametrize(
    ("f", "values", "words"),
    [
        (lambda x: tp.log(x), (0, 1), ["logarithm of 0"]),
        (lambda x: tp.sqrt(x), (-1, 1), ["makes NaN in 1 of 2 elements: its operand is negative"]),
        (lambda x: 1.0 / x, (0, 1), ["divides by 0"]),
        (lambda x: x / x, (0, 1), ["0 by 0"]),
        (lambda x: tp.rsqrt(x), (0, 1), ["`recip` inside `tp.rsqrt`"]),
        (lambda x: tp.sum(x), (4e4, 4e4), ["its one element: it overflows"]),
        (lambda x: x @ x, (300, 1), ["overflows"]),
        (lambda x: x * 1e9, (1, 2), ["1e+09 does not fit"]),
        (lambda x: (x.cast(tp.float32) * 1e3).cast(tp.float16), (1, 100), ["1e+05 does not fit"]),
        (lambda x: x * -INF, (0, 1), ["0 times inf"]),
        (lambda x: tp.softmax(x - INF, 0), (0, 1), ["all -inf"]),
        (lambda x: tp.cumsum(x, 0), (1, INF), ["triangle"]),
        (lambda x: x**2, (1, 300), ["it would reach 90000"]),
        (lambda x: x * 1e3, (INF, 100), ["1 of 2 elements: it overflows"]),
        (lambda x: tp.log(x * x - 4.0), (1, 300), ["The `*` makes inf", "`tp.log` makes NaN"]),
    ],
)
def test_a_fault_says_why(f, values, words):
    findings = found(f, half(*values))
    assert [kind for kind, _ in findings] == ["non-finite"] * len(words)
    assert all(word in message for word, (_, message) in zip(words, findings, strict=True)), findings


@pytest.mark.parametrize("lowest", [-INF, -65504.0, -1e4])
@pytest.mark.parametrize(
    "masked",
    [
        lambda scores, hide, lowest: tp.masked_fill(scores, hide, lowest),
        lambda scores, hide, lowest: scores + tp.where(hide, tp.full((2, 2), lowest, scores.dtype), 0.0),
        lambda scores, hide, lowest: scores + hide.cast(scores.dtype) * max(lowest, -65504.0),
        lambda scores, hide, lowest: (scores.cast(tp.float32) + hide.cast(tp.float32) * max(lowest, -6e4)).cast(
            tp.float16
        ),
    ],
)
def test_a_mask_is_no_fault(masked, lowest):
    def by_hand(scores, hide):
        scores = masked(scores, hide, lowest)
        return tp.exp(scores - tp.max(scores, 1, keepdim=True)), tp.softmax(scores, 1)

    assert found(by_hand, half([30, -30], [1, 2]), np.array([[False, True], [False, False]])) == []


def test_a_mask_that_does_not_fit_ranks_below_a_real_fault():
    def f(x):
        weights = tp.softmax(tp.masked_fill(x, x < 0, -1e9), 0)
        return weights, tp.exp(x)

    assert [(each.severity, each.message[:9]) for each in findings_without_engine(traced_model(f, half(-1, 20)))] == [
        ("error", "`tp.exp` "),
        ("warning", "The `cast"),
    ]


def test_nan_in_an_example_is_not_blamed_on_the_ops():
    assert [kind for kind, _ in found(lambda x: tp.exp(x) + 1.0, half(np.nan, 1))] == ["nan-input"]


def test_an_integer_divided_by_zero():
    ((kind, message),) = found(lambda a, b: a % b, np.array([1, 2], np.int32), np.array([0, 2], np.int32))
    assert kind == "division-by-zero" and "1 of 2 elements" in message


def test_a_line_that_runs_often_has_one_finding():
    ((_, message),) = found(lambda x: [tp.exp(x + float(i)) for i in range(5)], half(20))
    assert message.endswith("(4 more like it.)")


def test_values_near_the_limit_are_reported_where_they_get_there():
    def f(x):
        large = x * 200.0
        return (large.reshape((1, -1)) + 1.0) * 0.5

    (finding,) = findings_without_engine(traced_model(f, half(1, -300)))
    assert (finding.kind, finding.lines[0][1]) == ("near-limit", f.__code__.co_firstlineno + 1)
    assert "60000, which is 92%" in finding.message
    assert found(f, half(1, 100)) == found(f, np.array([1, 300], np.float32)) == []
    assert found(lambda x: tp.min(tp.masked_fill(x, x < 0, 65504.0) + 1.0), half(-1, 1)) == []


@pytest.mark.parametrize(("dtype", "top"), [(tp.int8, 127), (tp.int4, 7), (tp.float8, 448)])
def test_saturation_is_clipping_and_not_reaching_the_last_step(dtype, top):
    def f(x):
        return tp.dequantize(tp.quantize(x, [0.5, 2.0], dtype, 0), [0.5, 2.0], tp.float32, 0)

    assert found(f, np.array([[0.5 * top + 0.2, 0], [-2 * top, 1]], np.float32)) == []
    ((kind, message),) = found(f, np.array([[2 * top, 0], [2 * top, 1]], np.float32))
    assert kind == "saturation" and "1 of 4 elements" in message and "4 times as large" in message


@pytest.mark.parametrize(
    ("gather", "index", "expected"),
    [
        (lambda x, i: tp.gather(x, 1, i), [-3, 3], [[1, 0], [4, 0]]),
        (lambda x, i: tp.gather_elements(x, 1, i), [[3], [-1]], [[0], [6]]),
        (lambda x, i: tp.gather_nd(x, i), [[1, 2], [0, 3]], [6, 0]),
    ],
)
def test_an_index_out_of_range_gives_zero_and_a_finding(gather, index, expected, capsys):
    x = tripscope.explore(gather, np.arange(1, 7, dtype=np.float32).reshape(2, 3), np.array(index, np.int32))
    finding = x.findings[0]
    assert finding.kind == "index-out-of-range" and "index 3 out of range for dim 1, of size 3" in finding.message
    assert x.value(x.stages["trace"].nodes[-1]).tolist() == expected
    assert capsys.readouterr() == ("", "")


def test_indices_that_follow_from_sizes_need_no_examples():
    table = tp.Tensor(np.ones((512, 4), np.float32))

    def positions(x):
        return tp.gather(table, 0, tp.arange(x.shape[0], dtype=tp.int32))

    ((kind, message),) = found(positions, tp.InputInfo([tp.NamedDimension("length", 1, 8, 1000)], tp.int32))
    assert kind == "index-out-of-range" and "when length = 513" in message
    assert found(positions, tp.InputInfo([(1, 8, 512)], tp.int32)) == []
    for argument in (tp.InputInfo([3], tp.int32), np.ones(3, np.int32)):
        assert [kind for kind, _ in found(lambda x: x[tp.Tensor([5])], argument)] == ["index-out-of-range"]


@pytest.mark.parametrize(
    ("f", "bounds", "size"),
    [
        (lambda x: x.reshape((-1, 4)), (4, 8, 16), 9),
        (lambda x: tp.topk(x, 5, 0)[0], (1, 600, 900), 4),
        (lambda x: x + tp.ones((100,))[: x.shape[0]], (2, 8, 4000), 101),
        (lambda x: x[5], (1, 8, 9), 5),
    ],
)
def test_a_size_within_the_bounds_that_cannot_work(f, bounds, size):
    info = tp.InputInfo([bounds], tp.float32)
    (finding,) = findings_without_engine(traced_model(f, info))
    assert (finding.kind, finding.lines[0][1]) == ("invalid-shape", f.__code__.co_firstlineno)
    assert f"x.shape[0] = {size}," in finding.message
    with pytest.raises(tp.TripyException):
        tripscope.explore(f, info).run(np.ones(size, np.float32), stage="trace")


def test_dims_with_the_same_bounds_are_taken_to_be_equal():
    info = tp.InputInfo([(2, 4, 8), 3], tp.float32)
    assert found(lambda a, b: a + b, info, info) == []


def test_examples_that_cannot_run_are_a_finding():
    info = tp.InputInfo([(4, 8, 16)], tp.float32)
    x = tripscope.explore(lambda x: x.reshape((-1, 4)), info, examples=[np.ones(5, "f")])
    findings = [(each.kind, each.message) for each in x.findings]
    assert [kind for kind, _ in findings] == ["run-failed"] and "cannot reshape (5,)" in findings[0][1]


@pytest.mark.parametrize(
    ("size", "dtype", "reported"),
    [(4096, tp.float32, True), ((1, 8, 4096), tp.float16, True), (64, tp.float32, False), (4096, tp.int32, False)],
)
def test_a_long_cumsum(size, dtype, reported):
    kinds = [kind for kind, _ in found(lambda x: tp.cumsum(x, 0), tp.InputInfo([size], dtype))]
    assert ("quadratic-cumsum" in kinds) == reported


def attention(q, k, v, mask):
    weights = tp.softmax(q @ k.transpose(2, 3) * 0.125 + mask, -1)
    return weights @ v


@pytest.mark.parametrize(
    ("dtype", "batch", "cause"),
    [
        (tp.float32, 2, "this is float32"),
        (tp.float16, (1, 2, 4), "share no name (q.shape[0], k.shape[0])"),
        (tp.float16, tp.NamedDimension("batch", 1, 2, 4), None),
    ],
)
def test_attention_that_did_not_fuse_and_why(dtype, batch, cause):
    heads = tp.InputInfo([batch, 4, 64, 32], dtype)
    x = tripscope.explore(attention, heads, heads, heads, tp.InputInfo([batch, 1, 1, 64], dtype))
    findings = [each for each in x.findings if each.kind == "unfused-attention"]
    assert any("_mha" in node.name for node in x.stages["engine"].nodes) == (cause is None)
    assert [each.lines[0][1] for each in findings] == [attention.__code__.co_firstlineno + 1] * bool(cause)
    assert all(cause in each.message for each in findings)


def test_copies_that_tensorrt_added_and_not_those_that_the_user_wrote():
    convolution = tp.Conv(8, 16, (3, 3), dtype=tp.float16)
    convolution.initialize_dummy_parameters()
    line = next_line()
    x = tripscope.explore(lambda a: convolution(a), tp.InputInfo([1, 8, 32, 32], tp.float16))
    assert {(each.kind, each.severity, each.lines[0][1]) for each in x.findings} == {("layout-copy", "note", line)}
    written = tripscope.explore(lambda a: (a.transpose(0, 1), a.cast(tp.float32), a), tp.InputInfo([8, 4], tp.float16))
    assert written.findings == []
    for f in (lambda a: a, lambda a: tp.full(a.shape, 2.0), lambda a: a.reshape((-1,))):
        assert tripscope.explore(f, tp.InputInfo([(1, 2, 4), 3], tp.float32)).findings == []


def test_findings_are_ranked_and_survive_an_error():
    def f(x):
        counts = tp.cumsum(x.cast(tp.int32), 0)
        return counts, tp.exp(x), tp.topk(tp.ones((4000,)), 3999, 0)[0]

    x = tripscope.explore(f, half(20))
    assert [each.kind for each in x.findings] == [
        "unsupported",
        "non-finite",
        "extension",
    ] and "topk" in x.error.message
    failed = tripscope.explore(lambda a: tp.softmax(a, -1) + tp.ones((1,)), half(1), examples=[half(1)])
    assert [each.kind for each in failed.findings] == ["library-bug"] and failed.report()["error"]


@pytest.mark.download
def test_minilm_raises_no_false_alarm():
    scope = run_notebook("minilm.ipynb", until="half")
    for name, notes in {"single": {"unfused-attention", "layout-copy"}, "half": {"layout-copy"}}.items():
        x = scope[name]
        x.examples = [np.array(rows) for rows in ([[101, 7592, 2088, 102, 0]], [[1, 1, 1, 1, 0]], [[0] * 5])]
        assert all(each.severity == "note" and each.kind in notes for each in x.findings), x.findings
    assert 1e-4 < x.precision().outputs[0] < 1e-2


@pytest.mark.download
def test_the_overflow_notebook_finds_and_mends_its_fault():
    scope = run_notebook("overflow.ipynb")
    broken, mended = scope["broken"], scope["mended"]
    first = broken.findings[0]
    assert first.kind == "non-finite" and linecache.getline(*first.lines[0]).strip() == "squares = x * x"
    assert np.isfinite(scope["got"]).all() and broken.precision().outputs[0] > 0.5
    assert all(each.severity == "note" for each in mended.findings)
    error = np.linalg.norm(mended.run(stage="network")[0] - scope["expected"]) / np.linalg.norm(scope["expected"])
    assert error < 0.005
    half = scope["half"]
    assert linecache.getline(*half.kept[0].lines[0]).strip() == "squares = x * x"
    assert np.linalg.norm(half.run(stage="network")[0] - scope["expected"]) < 0.01 * np.linalg.norm(scope["expected"])
