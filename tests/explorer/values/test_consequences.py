"""A fault's severity follows what reaches an output, and its message says how wrong the outputs are."""

import ml_dtypes
import numpy as np
import pytest

from lower_layers import findings_without_engine, traced_model
from onnx_models import model_of
from tripscope import tp

COUNTS = np.arange(16, dtype=np.float32)
TABLE = np.arange(1, 13, dtype=np.float32).reshape(4, 3)


def only_finding(f, *args):
    (finding,) = (each for each in findings_without_engine(traced_model(f, *args)) if each.kind != "extension")
    return finding


def rms_norm(x):
    return x * tp.rsqrt(tp.mean(x * x, -1, keepdim=True) + 1e-6)


def test_a_norm_that_gives_zeros_says_that_they_are_wholly_wrong():
    finding = only_finding(rms_norm, np.full((1, 8), 300, np.float16))
    assert finding.severity == "error"
    assert finding.message.endswith("finite but wrong: their relative error against the float32 twin is 100%.")


def test_one_wrong_row_among_many_good_ones_is_an_error():
    rows = np.ones((5000, 8), np.float16)
    rows[7, 0] = 300
    finding = only_finding(rms_norm, rows)
    assert finding.severity == "error" and "8 of the outputs' 40,000 elements" in finding.message


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_an_overflow_that_the_twin_has_too_is_still_measured(dtype):
    finding = only_finding(rms_norm, np.full((1, 8), 1e20, dtype))
    assert finding.severity == "error" and "in place of inf is 100%" in finding.message


def bucket(n):
    """As T5 sorts distances into buckets."""
    far = tp.minimum(8 + (tp.log(n / 8.0) * 2.9).cast(tp.int32), tp.full(n.shape, 15, tp.int32))
    return tp.where(n < 8.0, n.cast(tp.int32), far)


def nan_to_zero(n):
    y = n / n
    return tp.where(y == y, y, 0.0)


@pytest.mark.parametrize(
    "f",
    [
        lambda n: tp.where(n < 8.0, n, tp.log(n)),
        lambda n: tp.where(n < 8.0, n, tp.log(n - 4.0)),
        lambda n: tp.masked_fill(1.0 / n, n == 0.0, 0.0),
        lambda n: tp.log(n)[1:],
        lambda n: tp.sum(tp.log(n).reshape((4, 4)), 1)[1:],
        lambda n: (tp.log(n).reshape((4, 4)) @ tp.Tensor(TABLE))[2:],
        lambda n: tp.softmax(tp.sqrt(n - 2.0).reshape((4, 4)), 1).transpose(0, 1)[:, 1],
        lambda n: tp.gather(tp.log(n), 0, tp.Tensor([3, 1])),
        lambda n: tp.concatenate([n, tp.log(n)], 0)[:16],
        lambda n: tp.ones(tp.log(n).shape) + n,
        lambda n: tp.log(n).cast(tp.int32) * (n > 0.0).cast(tp.int32),
        lambda n: tp.where(n > 0.0, (7 // n.cast(tp.int32)).cast(tp.float32), n),
        lambda n: tp.where(n < 3.0, tp.gather(tp.Tensor(TABLE[0]), 0, n.cast(tp.int32)), n),
        bucket,
        nan_to_zero,
    ],
)
def test_a_fault_that_is_discarded_is_a_note(f):
    finding = only_finding(f, COUNTS)
    assert finding.severity == "note" and "no output depends on them" in finding.message


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda n: tp.where(n > 8.0, n, tp.log(n)), "inf or NaN in 1 of the outputs' 16"),
        (lambda n: tp.sum(tp.log(n).reshape((4, 4)), 0)[:2], "inf or NaN in 1 of the outputs' 2"),
        (lambda n: tp.log(n) * (n > 0.0).cast(tp.float32), "inf or NaN in 1 of"),
        (lambda n: tp.log(n).cast(tp.int32), "1 of the outputs' 16 elements, which are finite and so do not show it"),
        (lambda n: tp.where(tp.sqrt(n - 2.0) > 1.0, n, -n), "2 of the outputs' 16"),
        (lambda n: tp.argmax(tp.sqrt(n - 2.0), 0), "1 of the outputs' 1"),
        (lambda n: 7 // n.cast(tp.int32), "1 of the outputs' 16"),
        (lambda n: tp.gather(tp.Tensor(TABLE), 0, n.cast(tp.int32)), "36 of the outputs' 48"),
    ],
)
def test_a_fault_that_reaches_an_output_is_an_error(f, words):
    finding = only_finding(f, COUNTS)
    assert finding.severity == "error" and words in finding.message


@pytest.mark.parametrize(
    ("f", "values"),
    [
        (lambda x: 1.0 / (1.0 + tp.exp(-x)), np.array([-20, 0, 3], np.float16)),
        (lambda x: 1.0 / (1.0 + tp.exp(-x)), np.array([-20], np.float16)),
        (lambda x: 1.0 / (1.0 + tp.exp(-x)), np.array([-100, 1], np.float32)),
        (lambda x: tp.maximum(tp.log(x), tp.full(x.shape, -100.0)), COUNTS),
    ],
)
def test_an_infinity_that_does_its_job_is_a_warning(f, values):
    finding = only_finding(f, values)
    assert finding.severity == "warning" and "little harm" in finding.message


def test_each_fault_is_judged_by_itself():
    def f(n):
        harmless = tp.where(n < 8.0, n, tp.log(n))
        first = 1.0 / n
        second = 2.0 / n
        return harmless + first - second

    found = findings_without_engine(traced_model(f, COUNTS))
    start = f.__code__.co_firstlineno
    assert [(each.lines[0][1] - start, each.severity) for each in found] == [(2, "error"), (3, "error"), (1, "note")]


def test_nan_in_rows_that_nothing_reads_is_a_note():
    table = TABLE.copy()
    table[2] = np.nan
    for index, severity in [(0, "note"), (2, "error")]:
        finding = only_finding(lambda i: tp.gather(tp.Tensor(table), 0, i), np.array([index], np.int32))
        assert (finding.kind, finding.severity) == ("nan-input", severity)


BRANCH = """({0}[4] x, bool flag) => ({0}[4] y) {{
    ["choice"] y = If(flag) <
        then_branch = yes () => ({0}[4] a) {{ {1} }},
        else_branch = no () => ({0}[4] b) {{ b = Neg(x) }}
    >
}}"""
LOOP = """(float16[4] x) => (float16[4] y) <int64 trips = {{3}}, bool go = {{1}}> {{
    ["repeat"] y = Loop(trips, go, x) <body = each (int64 i, bool going, float16[4] s) => (bool on, float16[4] a) {{
        on = Identity(going)
        {0}
    }}>
}}"""
SCAN = """(float16[4] x, float16[6, 4] rows) => (float16[4] y, float16[6, 4] z) {
    ["scan"] y, z = Scan(x, rows) <num_scan_inputs = 1,
        body = each (float16[4] s, float16[4] row) => (float16[4] a, float16[4] b) { a = Add(s, row)  b = Sin(a) }>
}"""
LARGE, YES = np.full(4, 300, np.float16), np.array(True)
NORMALIZE = '["square"] q = Mul({0}, {0})  r = Sqrt(q)  a = Div({0}, r)'


@pytest.mark.parametrize(
    ("graph", "examples", "holder"),
    [
        (BRANCH.format("float16", '["square"] a = Mul(x, x)'), [LARGE, YES], "choice"),
        (BRANCH.format("float16", NORMALIZE.format("x")), [LARGE, YES], "choice"),
        (
            BRANCH.format("float", 'h = Cast<to = 10>(x)  ["square"] q = Mul(h, h)  a = Cast<to = 1>(q)'),
            [LARGE.astype(np.float32), YES],
            "choice",
        ),
        (LOOP.format('["square"] a = Mul(s, s)'), [np.full(4, 5, np.float16)], "repeat"),
        (LOOP.format('["square"] q = Mul(s, s)  r = Sqrt(q)  u = Div(s, r)  a = Mul(u, s)'), [LARGE], "repeat"),
    ],
)
def test_an_overflow_in_a_body_is_found_and_measured(opened, imported, no_trial, graph, examples, holder):
    (finding,) = findings_without_engine(imported(model_of(graph), examples=examples))
    assert finding.severity == "error" and finding.message.startswith("`Mul square` makes inf in 4 of 4")
    x = opened(model_of(graph), examples=examples)
    precision = x.precision()
    assert precision.outputs == [1] and precision.worst()[0].node.name == holder
    assert "square" not in [each.node.name for each in precision.ops]
    assert x.debug().run_to("non-finite").name == holder


def test_a_fault_that_a_branch_discards_is_a_note(opened, no_trial):
    body = "l = Log(x)  zero = Sub(x, x)  big = Greater(x, zero)  a = Where(big, l, x)"
    x = opened(model_of(BRANCH.format("float", body)), examples=[COUNTS[:4], YES])
    assert [each.severity for each in x.findings] == ["note"]


def lstm(dtype):
    rng, name = np.random.default_rng(0), {np.float16: "float16", np.float32: "float"}[dtype]
    weights = {key: rng.standard_normal((1, 32, 8)).astype(np.float16).astype(dtype) for key in "wr"}
    graph = f"({name}[20, 2, 8] x) => ({name}[20, 1, 2, 8] y) {{ y = LSTM<hidden_size = 8>(x, w, r) }}"
    return model_of(graph, **weights), [rng.standard_normal((20, 2, 8)).astype(np.float16).astype(dtype)]


def scan(dtype):
    rows = np.random.default_rng(0).standard_normal((7, 4)).astype(np.float16).astype(dtype) * 8
    return model_of(SCAN if dtype is np.float16 else SCAN.replace("float16", "float")), [rows[0], rows[1:]]


def loop(dtype):
    graph = LOOP.format("e = Exp(s)  a = Sin(e)")
    return model_of(graph if dtype is np.float16 else graph.replace("float16", "float")), [COUNTS[:4].astype(dtype)]


@pytest.mark.parametrize("make", [lstm, scan, loop])
def test_the_twin_of_a_loop_is_the_loop_in_float32(opened, imported, no_trial, make):
    model, examples = make(np.float32)
    wanted = opened(model, examples=examples).run(stage="network")
    model, examples = make(np.float16)
    x = opened(model, examples=examples)
    pairs = zip(x.run(stage="network"), wanted, strict=True)
    errors = [np.linalg.norm(got - want) / np.linalg.norm(want) for got, want in pairs]
    assert x.precision().outputs == pytest.approx(errors, rel=0.01) and min(errors) > 1e-4
    assert findings_without_engine(imported(model, examples=examples)) == []
