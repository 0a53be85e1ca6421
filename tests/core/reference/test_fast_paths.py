"""The interpreter's shortcuts give what the plain way gives."""

import numpy as np
import onnx
import pytest
from scipy import special

import tripscope
import tripscope_core as tp
from lower_layers import lowering_of
from onnx_models import model_of
from tripscope_core.base import dtypes
from tripscope_core.reference import fast_math, kernels, prepared, spatial
from tripscope_core.reference.interpreter import interpret
from tripscope_core.reference.numerics import floats


@pytest.mark.parametrize("to", [dtypes.float16, dtypes.bfloat16])
def test_rounding_gives_the_bits_of_a_cast(to):
    every = np.arange(2**16, dtype=np.uint16).view(to.numpy).astype(np.float32)
    with np.errstate(all="ignore"):
        ties = (every[1:] / 2 + every[:-1] / 2).astype(np.float32)
        around = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
        randoms = np.random.default_rng(0).integers(2**32, size=200_000, dtype=np.uint32).view(np.float32)
        x = np.concatenate([every, ties, *around, randoms, np.float32([65519.99, 65520, -65520])])
        want = x.astype(to.numpy).astype(np.float32)
        fast_math.round_in_place(x, to)
    assert np.array_equal(np.isnan(x), np.isnan(want))
    assert np.array_equal(x.view(np.uint32)[~np.isnan(x)], want.view(np.uint32)[~np.isnan(x)])


@pytest.mark.parametrize("power", range(-28, 18))
def test_rounding_gives_those_bits_whatever_the_smallest_element_is(power):
    x = (np.linspace(1, 2, 4096, endpoint=False) * 2.0**power * [[1], [-1]]).astype(np.float32)
    with np.errstate(over="ignore"):
        want = x.astype(np.float16).astype(np.float32)
        fast_math.round_in_place(x, dtypes.float16)
    assert np.array_equal(x.view(np.uint32), want.view(np.uint32))


def test_erf_is_within_two_parts_in_ten_million():
    x = np.concatenate([np.linspace(-12, 12, 400_001), [1e-20, 1e10, 3e38, np.inf, -np.inf, np.nan]]).astype(np.float32)
    with np.errstate(all="ignore"):
        got = fast_math.erf(x)
    want = special.erf(x.astype(np.float64))
    np.testing.assert_allclose(got, want, rtol=0, atol=2e-7)
    np.testing.assert_allclose(got, want, rtol=4e-7)


def test_a_convolution_is_the_same_with_its_window_in_parts(monkeypatch):
    rng = np.random.default_rng(0)
    conv = tp.Conv(4, 6, (3, 3), padding=((1, 0), (1, 1)), stride=(2, 1), groups=2)
    conv.weight, conv.bias = (tp.Tensor(rng.standard_normal(shape, np.float32)) for shape in [(6, 2, 3, 3), (6,)])
    x = tp.Tensor(rng.standard_normal((2, 4, 7, 5), np.float32))
    whole = conv(x).tolist()
    monkeypatch.setattr(spatial, "_MOST_STACKED", 500)
    np.testing.assert_allclose(conv(x).tolist(), whole, atol=1e-5)


def block(dtype):
    rng = np.random.default_rng(0)
    table, weight = (tp.Tensor(rng.standard_normal(shape).astype(dtype.numpy)) for shape in [(50, 64), (64, 64)])

    def f(ids, x):
        positions = tp.cast(tp.arange(x.shape[0], dtype=tp.float32), dtype)
        h = tp.gather(table, 0, ids) * x + tp.unsqueeze(tp.sin(positions), 1)
        h = tp.relu(tp.transpose(tp.softmax(h @ weight, dim=-1), 0, 1)) / 3.0
        return h, tp.argmax(h, 0), positions, tp.cast(h, tp.float32)

    length = tp.NamedDimension("length", 1, 40, 64)
    return f, tp.InputInfo([length], tp.int32), tp.InputInfo([length, 64], dtype)


@pytest.mark.parametrize("room", [0, 2**30])
@pytest.mark.parametrize("dtype", [tp.float32, tp.float16, tp.bfloat16])
def test_later_runs_give_the_bits_of_a_plain_run(dtype, room, monkeypatch):
    monkeypatch.setattr(prepared, "MOST_KEPT_BYTES", room)
    x, rng = tripscope.explore(*block(dtype)), np.random.default_rng(1)
    network = lowering_of(*block(dtype)).compilation().readback().graph
    for length in (40, 40, 7, 40, 40):
        inputs = [rng.integers(50, size=length, dtype=np.int32), rng.standard_normal((length, 64)).astype(dtype.numpy)]
        outputs = x.run(*inputs, stage="network")
        for got, want in zip(outputs, interpret(network, inputs), strict=True):
            assert got.dtype == want.dtype and np.array_equal(got, want)
            got[...] = 0  # which must not reach the next run


def test_a_later_run_follows_a_shape_that_depends_on_values(tmp_path):
    graph = """(float[4] x, int64[1] count) => (int64[1] y) {
        zero = Constant<value=int64[1] {0}>()
        part = Slice(x, zero, count)
        y = Shape(part)
    }"""
    onnx.save(model_of(graph), tmp_path / "m.onnx")
    x = tripscope.open(tmp_path / "m.onnx", examples=[np.ones(4, np.float32), np.array([2])])
    counts = [2, 2, 3, 3, 1]
    assert [x.run(np.ones(4, np.float32), np.array([each]), stage="network")[0].item() for each in counts] == counts


def test_float16_widens_to_the_same_bits_in_any_layout():
    every = np.arange(1 << 17).astype(np.uint16).view(np.float16).reshape(256, 512)
    for array in (every, every.T, every[::-1, ::3], np.broadcast_to(every[0], (64, 512))):
        np.testing.assert_array_equal(floats(array).view(np.uint32), array.astype(np.float32).view(np.uint32))


def test_a_product_with_a_large_narrow_operand_is_the_same_by_columns(monkeypatch):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape).astype(np.float16) for shape in ((2, 3, 8), (8, 50)))
    monkeypatch.setattr(kernels, "_LARGEST_WIDENED", 0)
    monkeypatch.setattr(kernels, "_COLUMNS_AT_ONCE", 16)
    np.testing.assert_array_equal(np.array((tp.Tensor(a) @ tp.Tensor(b)).tolist()), a @ b)
