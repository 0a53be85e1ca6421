"""Bad input gives a TripyException that names the cause and underlines the expression."""

import pickle
import sys

import numpy as np
import pytest

import tripscope
from support import interpreted_stages, no_gpu, run_code
from tripscope import tp


def explore_expression(expression, *args):
    code = f"def f(a, b):\n    café = 'é'; return {expression}  # here\n"
    return tripscope.explore(run_code(code, "<cell>", {"tp": tp, "np": np})["f"], *args)


def floats(*shape):
    return tp.InputInfo(shape, tp.float32)


def indices(*shape):
    return tp.InputInfo(shape, tp.int32)


@pytest.mark.parametrize(
    ("expression", "a", "b", "cause"),
    [
        ("a + b", floats(2), indices(2), "the dtype of `b` is int32 and the dtype of `a` is float32"),
        ("b * 0.5", floats(2), indices(2), "A Python float is not cast to int32"),
        ("a + b", floats(2, 3), floats(4, 3), "(2, 3) and (4, 3) do not broadcast"),
        ("a + b", floats((1, 2, 4)), floats(3), "at `opt`"),
        ("a @ b", floats(2, 3), floats(4, 5), "inner sizes 3 and 4"),
        ("a.reshape((5,))", floats(2, 3), floats(), "6 elements"),
        ("a.reshape((a.shape[0], -1))", floats(0, 3), floats(), "divide by zero to work out the size that is -1"),
        ("a.cast(tp.int4)", floats((1, 3, 5)), floats(), "in pairs"),
        ("tp.quantize(a, [1.0, 2.0], tp.int8, 0)", floats((1, 2, 4), 2), floats(), "along a dynamic dim"),
        ("tp.quantize(a, [[1.0, 2.0]], tp.int4)", floats((2, 4, 8), 2), floats(), "along a dynamic dim"),
        ("tp.resize(a, scales=(2, 1, 1, 1))", floats(1, 1, 2, 2), floats(), "more than the last 3 dims"),
        ("tp.avgpool(a, (320, 320))", floats(1, 1, 320, 320), floats(), "use tp.mean"),
        ("tp.Tensor([1], shape=[1])", floats(), floats(), "'shape'"),
        ("tp.InputInfo([1])", floats(), floats(), "'dtype'"),
        ("tp.device()", floats(), floats(), "'device'"),
        ("tp.compile(tp.exp, args=a)", floats(), floats(), "must be Sequence"),
        ("tp.Linear(-2, 2)", floats(), floats(), "(2, -2)"),
        ("tp.Linear(2, 2).load_state_dict(None)", floats(), floats(), "must be Mapping"),
        ("a.eval()", floats(2), floats(), "evaluated while compiling"),
        ("a.squeeze(0)", floats(2, 3), floats(), "cannot reshape"),
        ("a[3]", floats(3), floats(), "index 3 is out of range"),
        ("a[-4]", floats(3), floats(), "index -4 is out of range"),
        ("a[::0]", floats(3), floats(), "cannot be 0"),
        ("tp.ones((-2,))", floats(), floats(), "negative size"),
        ("tp.ones((2**40,))", floats(), floats(), "does not fit int32"),
        ("tp.ones((1,) * 9)", floats(), floats(), "rank 9"),
        ("tp.topk(a, 4, 0)", floats(3, 2), floats(), "4 element"),
        ("tp.topk(a, 4000, 0)", floats(5000, 2), floats(), "the most is 3840"),
        ("a.cast(tp.int4)", floats(3), floats(), "in pairs"),
        ("tp.concatenate([a, b], 0)", floats(2, 3), floats(2, 4), "differ outside dim 0"),
        ("tp.expand(a, (4,))", floats(3), floats(), "only a dim of size 1"),
        ("tp.gather(a, 0, b)", floats(0), indices(2), "is empty"),
        ("tp.sum(a, axis=0)", floats(3), floats(), "'axis'"),
        ("tp.sum(a, np.int64(0))", floats(3), floats(), "numpy.int64"),
        ("tp.Tensor(np.ones(2))", floats(), floats(), "float64"),
        ("tp.Tensor(np.ones((2, 3), 'f4').T)", floats(), floats(), "not contiguous"),
        ("tp.Tensor([1, 2**40])", floats(), floats(), "1099511627776"),
        ("np.ones(2, 'f4') + a", floats(2), floats(), "numpy.ndarray"),
        ("tp.Linear(2, 2, dtype='float16')", floats(), floats(), "tp.dtype"),
        ("tp.InputInfo([(3, 2, 1)], tp.float32)", floats(), floats(), "(3, 2, 1)"),
        ("tp.gather_elements(a, 0, b)", floats(2, 3), indices(2), "rank 1"),
        ("tp.gather_elements(a, 2, b)", floats(2, 3), indices(2, 3), "dim 2"),
        ("tp.gather_elements(a, 0, b)", floats(2, 3), indices(9, 7), "size 7"),
        ("tp.gather_nd(a, b, 2)", floats(2, 3), indices(2, 1), "batch_dims is 2"),
        ("tp.gather_nd(a, b, -1)", floats(2, 3), indices(2, 1), "batch_dims is -1"),
        ("tp.gather_nd(a, b, 1)", floats(2, 3), indices(5, 1), "(5,) in the index"),
        ("tp.gather_nd(a, b, 1)", floats(2, 3), indices(2, 2), "length 2"),
        ("tp.gather_nd(a, b)", floats(2, 3), indices(2, (1, 1, 2)), "must be static"),
    ],
)
def test_the_error_names_the_cause_and_underlines_the_expression(expression, a, b, cause):
    error = explore_expression(expression, a, b).error
    assert cause in error.message
    assert error.lines == [("<cell>", 2)]
    *_, code, underline = str(error).splitlines()
    assert "".join(char for char, mark in zip(code, underline, strict=False) if mark == "^") == expression


@pytest.mark.parametrize("bad", [3, -4])
@pytest.mark.parametrize("expression", ["tp.gather_elements(a, 1, b)", "tp.gather_nd(a, b, 1)"])
def test_an_index_out_of_range_is_named_at_every_stage(expression, bad):
    x = explore_expression(expression, np.ones((2, 3), np.float32), np.int32([[0], [bad]]))
    for stage in interpreted_stages(x):
        with pytest.raises(tp.TripyException, match=f"Index {bad} is out of range") as raised:
            x.run(stage=stage)
        assert raised.value.lines == [("<cell>", 2)]


def test_gather_out_of_range_gives_zero_and_a_warning(capsys):
    x = explore_expression("a[b]", np.float32([1, 2]), np.int32([1, 2, -3]))
    for stage in interpreted_stages(x):
        assert x.run(stage=stage)[0].tolist() == [2, 0, 0]
        assert "Index 2 is out of range" in capsys.readouterr().out


def test_another_librarys_tensor_is_named_in_full():
    foreign = type("Tensor", (), {"__module__": "torch", "__dlpack__": None})()
    with pytest.raises(tp.TripyException, match=r"it is torch\.Tensor\. Convert it with tp\.Tensor\("):
        tp.equal(foreign, foreign)
    with pytest.raises(tp.TripyException, match=r"a list of torch\.Tensor\. Convert"):
        tp.stack([foreign, foreign])


def test_an_error_inside_a_layer_shows_the_users_callers_and_none_of_ours():
    layer = tp.Linear(2, 2)
    layer.initialize_dummy_parameters()

    def inner(a):
        return layer(a)

    error = tripscope.explore(lambda a: inner(a), tp.InputInfo([2], tp.float16)).error
    assert [file for file, _ in error.lines] == [__file__, __file__]
    assert "return layer(a)" in str(error)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([], "no example values for a, b"),
        ([np.ones(2, "f4")], "Expected 2 input"),
        ([np.ones((2, 2), np.float32), np.full((2, 2), 1e300)], "'b' must be float32, .* cannot hold its value"),
        ([np.ones((2, 2), complex)] * 2, "'a' must be float32, but it is complex128"),
        ([np.ones((2, 2), "f4"), np.ones(2, "f4")], "'a' must have rank 1"),
        ([np.ones(5, "f4"), np.ones(5, "f4")], "input 'a' must be from 1 to 4"),
        ([np.ones(2, "f4"), np.ones(1, "f4")], "'n' is 2 in 'a', but 1 in 'b'"),
        (["text", None], "'a' must be a tensor or an array"),
    ],
)
def test_inputs_that_do_not_fit_are_named(inputs, cause):
    info = floats(tp.NamedDimension("n", 1, 2, 4))
    with pytest.raises(tp.TripyException, match=cause):
        explore_expression("a + b", info, info).run(*inputs, stage="trace")


def test_a_stage_that_was_not_reached_raises_what_stopped_the_lowering():
    x = explore_expression("a + b", floats(2), floats(3))
    assert list(x.stages) == ["trace", "mlir"]
    with pytest.raises(tp.TripyException, match="do not broadcast"):
        x.stages["engine"]
    with pytest.raises(KeyError, match="There is no stage 'engin'"):
        x.stages["engin"]
    assert [stage["status"] for stage in x.report()["stages"]][:4] == ["ready", "ready", "failed", "skipped"]


def test_an_input_whose_values_decide_a_shape_needs_bounds():
    error = explore_expression("tp.ones((tp.where(b > 0, 3, 4),))", floats(), indices()).error
    assert "DimensionInputInfo" in error.message and error.lines == [("<cell>", 2)]


def test_dims_of_one_name_must_agree():
    with pytest.raises(tp.TripyException, match="one `opt`, not 2 and 3"):
        explore_expression("a", floats(tp.NamedDimension("n", 1, 2, 3)), floats(tp.NamedDimension("n", 1, 3, 5)))


def test_a_result_too_large_for_memory_is_an_error():
    with pytest.raises(tp.TripyException, match="not enough memory"):
        tp.ones((2**20,) * 3).eval()


def test_an_argument_that_holds_itself_is_refused():
    endless = []
    endless += [endless, endless]
    with pytest.raises(tp.TripyException, match="nests more than 32 deep"):
        tripscope.explore(tp.exp, endless)


def test_the_users_own_exceptions_pass_through_and_tracing_recovers():
    with pytest.raises(ZeroDivisionError):
        explore_expression("1 / 0", floats(), floats())
    assert tripscope.explore(tp.exp, floats(2)).error is None


@no_gpu
def test_running_the_engine_with_no_gpu_says_what_is_missing():
    with pytest.raises(tp.TripyException, match=r'NVIDIA.*run\(stage="network"\)'):
        tripscope.explore(tp.exp, np.ones(2, "f4")).run()


@no_gpu
def test_without_tensorrt_the_lowering_stops_at_mlir(monkeypatch):
    from tripscope_core.cuda import bindings

    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    bindings.tensorrt.cache_clear()
    x = tripscope.explore(tp.exp, np.zeros(2, "f4"))
    assert "stops at MLIR" in x.error.message
    assert x.run(stage=list(x.stages)[-1])[0].tolist() == [1, 1]
    assert tp.compile(tp.exp, args=[floats(1)])(tp.zeros((1,)).eval()).tolist() == [1]


@pytest.mark.parametrize(
    "function",
    [lambda a: a + 0.5, lambda a: tp.reshape(a, [1] * 9 + [4]), lambda a: a + tp.Tensor([1]) // tp.Tensor([0])],
    ids=["traced", "lowered", "built"],
)
def test_an_error_can_be_sent_to_another_process(function):
    with pytest.raises(tp.TripyException) as raised:
        len(tp.compile(function, args=[indices(4)]).serialized_tensorrt_engine)
    sent = pickle.loads(pickle.dumps(raised.value))
    assert (type(sent), str(sent), sent.message) == (type(raised.value), str(raised.value), raised.value.message)
