"""What each pass makes of a program, and what it must keep."""

import gc
import operator
import tracemalloc

import numpy as np
import pytest

import tripscope
from lower_layers import assert_builds, lowering_of
from support import LOWERED, assert_stages_agree, case_program, next_line
from tripscope import tp
from tripscope_core.mlir.forms import FORMS
from tripscope_core.mlir.module import Module
from tripscope_core.network.layers import LAYERS
from tripscope_core.reference.kernels import KERNELS
from tripscope_core.trace import prims, symbolic
from tripscope_core.trace.shape_rules import RULES

STATIC = tp.InputInfo([2, 3], tp.float32)
DYNAMIC = tp.InputInfo([tp.NamedDimension("n", 1, 2, 8), 6], tp.float32)
INTEGERS = tp.InputInfo([2, 3], tp.int32)


def kinds(graph):
    return " ".join(op.prim.name for op in graph.ops if op.prim is not prims.CONSTANT)


def test_every_primitive_is_in_every_table():
    everything = set(prims.ALL)
    assert set(RULES) == set(KERNELS)
    assert {prim for prim in RULES if not isinstance(prim, prims.NetworkPrim)} == everything
    assert set(FORMS) == everything - {prims.GET_DIMENSION_SIZE}  # which becomes two others
    assert set(LAYERS) == set(FORMS) - {prims.CONSTANT, prims.PLUGIN}  # the writer's own, and refused


@pytest.mark.parametrize(
    ("f", "info", "stage", "left"),
    [
        (lambda x: x * (tp.Tensor(2.0) + 3), STATIC, "fold", "mul"),
        (lambda x: x.reshape((x.shape[1], -1)), STATIC, "fold", "reshape"),
        (lambda x: x.reshape((x.shape[0], 2, -1)).shape[2], DYNAMIC, "dce", ""),
        (lambda x: tp.ones(tp.exp(x).shape) + x, STATIC, "fold", "exp add"),
        (lambda x: tp.ones(tp.exp(x).shape) + x, STATIC, "dce", "add"),
        (lambda x: -x[:, :][:9], DYNAMIC, "simplify", "neg"),
        (lambda x: x.transpose(0, 1).transpose(0, 1) * 1, STATIC, "simplify", ""),
        (lambda x: x.reshape((6,)).reshape((3, 2)), STATIC, "simplify", "reshape"),
        (lambda x: x + 0, INTEGERS, "simplify", ""),
        (lambda x: x + 0, STATIC, "simplify", "add"),
        (lambda x: x * tp.ones((4, 2, 3)), STATIC, "simplify", "reshape mul"),
        (lambda x: x.cast(tp.int64).cast(tp.int32), INTEGERS, "simplify", ""),
        (lambda x: x.cast(tp.float16).cast(tp.float32), STATIC, "simplify", "cast cast"),
        (lambda x: tp.exp(x + 1) * tp.exp(x + 1), STATIC, "cse", "add exp mul"),
        (lambda x: (x + 0.0) * (x + -0.0), STATIC, "cse", "add add mul"),
        (lambda x: tp.sum(x, 0, True) * tp.sum(x, 1, True), STATIC, "cse", "sum sum mul"),
        (lambda x: tp.cumsum(x, 1), INTEGERS, "legalize", "cumulative"),
        (lambda x: x[tp.Tensor([1, 0])], STATIC, "legalize", "gather"),
    ],
)
def test_what_a_pass_leaves(f, info, stage, left):
    assert kinds(lowering_of(f, info).mlir(f"mlir:{stage}").module.graph) == left
    x = tripscope.explore(f, info)
    assert_stages_agree(x, [np.arange(np.prod(info.shape_bounds.opt), dtype=info.dtype.name).reshape(2, -1)])


def test_shapes_are_real_and_symbolic_from_inference_on():
    x = tripscope.explore(lambda x: tp.concatenate([x, x], 0).reshape((-1, 3))[1:], DYNAMIC)
    assert "-> tensor<?x?xf32>" in x.stages["mlir"].text
    assert "-> tensor<?x3xf32>" in x.stages["mlir:infer-shapes"].text
    assert x.report()["stages"][0]["nodes"][-1]["types"] == ["f32[4*n-1, 3]"]


def test_symbolic_sizes_have_the_values_and_bounds_of_plain_arithmetic():
    rng, n = np.random.default_rng(0), symbolic.symbol("n", 0, 6)
    operations = [
        (lambda a, b: a + b,) * 2,
        (lambda a, b: a - b,) * 2,
        (lambda a, b: a * b,) * 2,
        (symbolic.maximum, np.maximum),
        (symbolic.minimum, np.minimum),
        (symbolic.floor_divide, np.floor_divide),
    ]
    for _ in range(300):
        pool = [(n, np.arange(7)), *((k, np.full(7, k)) for k in (-2, 1, 3))]
        for _ in range(5):
            (a, xs), (b, ys) = pool[-1 if len(pool) > 4 else 0], pool[rng.integers(len(pool))]
            ours, plain = operations[rng.integers(len(operations) - (not ys.all()))]
            size, values = ours(a, b), plain(xs, ys)
            assert symbolic.low(size) <= values.min() and values.max() <= symbolic.high(size)
            assert all((values == known).all() for other, known in pool if other == size)
            pool.append((size, values))


def test_int32_cumsum_is_exact_beyond_float32():
    a = np.int32([2**24, 1, 1, 2**30 + 1])
    program = (lambda a: tp.cumsum(a, 0), a)
    x = tripscope.explore(*program)
    assert assert_stages_agree(x, [a])[0].tolist() == a.cumsum().tolist()
    assert_builds(lowering_of(*program))


@pytest.mark.parametrize("combine", [operator.mul, operator.sub, operator.eq, operator.mod, lambda a, b: a + True])
def test_arithmetic_on_bools_can_decide_a_shape(combine):
    program = (lambda x: tp.ones((tp.where(combine(x.shape[0] > 2, x.shape[0] > 1), 3, 4),)), DYNAMIC)
    x = tripscope.explore(*program)
    for rows in (2, 3):
        (result,) = assert_stages_agree(x, [np.ones((rows, 6), np.float32)])
        assert len(result) == (3 if combine(rows > 2, True) else 4)
    assert_builds(lowering_of(*program))


def test_a_number_can_be_divided_by_int4():
    a = np.float32([1, 2, -2, 7])
    program = (lambda a: 3 // a.cast(tp.int4), a)
    x = tripscope.explore(*program)
    assert assert_stages_agree(x, [a])[0].tolist() == [3, 1, -2, 0]
    assert_builds(lowering_of(*program))


def test_no_pass_but_dce_drops_an_origin():
    for name in LOWERED:
        lowering, before = lowering_of(*case_program(name)), None
        graphs = {stage: lowering.mlir(stage).module.graph for stage in lowering.mlir_names}
        for stage, graph in {"trace": lowering.traced.trace.graph, **graphs}.items():
            origins = {origin.serial for op in (*graph.inputs, *graph.ops) for origin in op.origins}
            assert before in (None, origins) or stage == "mlir:dce", (name, stage)
            before = origins


def test_merged_and_folded_ops_lead_to_all_their_lines():
    line = next_line(3)

    def f(x):
        a = tp.exp(x)
        b = tp.exp(x)
        two = tp.Tensor(1.0) + 1
        return a * b * (two * 3)

    exp, _, constant, _ = tripscope.explore(f, STATIC).stages["mlir:cse"].nodes
    assert [number for _, number in exp.lines] == [line, line + 1]
    assert sorted(number for _, number in constant.lines) == [line + 2, line + 3]


def test_locations_hold_the_expression_and_its_callers():
    line = next_line(3)

    def inner(x):
        return tp.exp(x)

    text = tripscope.explore(lambda x: inner(x), STATIC).stages["mlir"].text
    assert f'test_passes.py":{line}:16 to :25)' in text and "callsite(" in text


def test_weights_are_copied_once_and_never_printed():
    big, small = np.full((1000, 1000), 0.123, np.float32), np.float32([0.4321])
    program = (lambda a: a @ tp.Tensor(big) * (tp.Tensor(small) * 1), tp.InputInfo([2, 4, 1000], tp.float32))
    tripscope.explore(tp.exp, STATIC).stages["network"]  # loads the libraries
    gc.collect()
    tracemalloc.start()
    x = tripscope.explore(*program)
    report = str(x.report())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.75 * big.nbytes
    lowering = lowering_of(*program)
    (kept,) = [op.data for op in lowering.traced.trace.graph.ops if op.data is not None and op.data.size == big.size]
    for stage in (lowering.mlir("mlir").module, lowering.mlir("mlir:cse").module, lowering.compilation().readback()):
        assert any(op.data is not None and np.shares_memory(op.data, kept) for op in stage.graph.ops)
    data = {key: value for key, value in x.report().items() if key != "sources"}
    assert "dense_resource<weight>" in report and "0.123" not in str(data) and "4321" not in str(data)


def test_invalid_mlir_is_refused():
    text = tripscope.explore(lambda a, b: a + a, STATIC, INTEGERS).stages["mlir"].text
    for old, new, cause in [
        ("(%arg0, %arg0)", "(%arg0, %9)", "not valid"),
        ("element_wise", "other", "not known"),
        ("(%arg0, %arg0) {", "(%arg0, %arg1) {", "Invalid MLIR"),
    ]:
        broken = text.replace(old, new)
        if cause == "Invalid MLIR":
            broken = broken.replace("xf32>, tensor<2x3xf32>) ->", "xf32>, tensor<2x3xi32>) ->")
        with pytest.raises(tp.TripyException, match=cause):
            Module.parse(broken, {})


def test_the_interpreter_frees_values_after_their_last_use():
    def chain(x):
        for _ in range(50):
            x = x + x
        return x

    a = np.zeros(250_000, np.float32)
    x = tripscope.explore(chain, a)
    tracemalloc.start()
    x.run(stage="trace")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * a.nbytes


def test_outputs_never_share_memory_with_inputs_weights_or_each_other():
    a, weight = np.ones(3, np.float32), np.ones(3, np.float32)
    x = tripscope.explore(lambda a: (a, a[1:], tp.Tensor(weight), *[-a] * 2), a)
    arrays = [a, weight, *x.run(stage="trace")]
    assert not any(np.shares_memory(p, q) for index, p in enumerate(arrays) for q in arrays[:index])


def test_a_chain_of_100_000_ops_meets_no_recursion_limit():
    def chain(x):
        for _ in range(100_000):
            x = -x
        return x

    x = tripscope.explore(chain, np.int32([3]))
    assert x.run(stage="trace")[0].tolist() == x.run(stage="network")[0].tolist() == [3]
