"""The runner, and what only a real engine can show."""

import numpy as np
import pytest

import tripscope
from edge_cases import EDGE_CASES
from support import assert_close, assert_stages_agree, run_notebook
from tripscope import tp
from tripscope_core.engine import gpu

pytestmark = pytest.mark.gpu


def test_one_engine_serves_every_shape_within_the_bounds():
    x = tripscope.explore(lambda a: tp.cumsum(a, 1) * a.shape[0], tp.InputInfo([(0, 2, 8), (1, 4, 300)], tp.int32))
    for shape in [(2, 4), (8, 300), (1, 1), (0, 3)]:
        a = np.random.default_rng(0).integers(-(2**19), 2**19, shape, np.int32)
        assert_close(x.run(a)[0], a.cumsum(1, np.int32) * shape[0])


def test_int32_cumsum_is_exact_beyond_float32():
    a = np.array([2**24, 1, 1, 2**30 + 1], np.int32)
    assert_close(tripscope.explore(lambda a: tp.cumsum(a, 0), a).run()[0], a.cumsum(dtype=np.int32))


def test_inputs_may_be_cupy_arrays_that_are_strided_or_unaligned():
    memory = gpu.cupy().arange(40, dtype=np.float32)
    x = tripscope.explore(lambda a: a * 2, tp.InputInfo([8], tp.float32))
    for a in (memory[:8], memory[1:9], memory[::5]):
        assert_close(x.run(a)[0], a.get() * 2)


def test_a_size_can_be_an_input():
    info = tp.DimensionInputInfo((1, 3, 6))
    x = tripscope.explore(lambda n, m: (tp.iota((n, 2)), n + 1, m * 2), info, info)
    for size in (1, 5):
        assert_stages_agree(x, [size, 4], ["engine"])


def test_an_output_shape_can_depend_on_data():
    x = tripscope.explore(lambda a: a[: tp.where(tp.argmax(a) > 1, 2, 4)], tp.InputInfo([5], tp.float32))
    assert x.run(np.float32([1, 2, 3, 4, 5]))[0].tolist() == [1, 2]
    assert x.run(np.float32([9, 2, 3, 4, 5]))[0].tolist() == [9, 2, 3, 4]


@pytest.mark.parametrize("size", [4, (1, 4, 8)])
def test_gather_wraps_negative_indices_and_gives_zero_out_of_range(size):
    x = tripscope.explore(lambda a, i: a[i], tp.InputInfo([size], tp.float32), tp.InputInfo([5], tp.int64))
    assert x.run(np.float32([1, 2, 3, 4]), np.int64([-1, -4, 3, 4, -5]))[0].tolist() == [4, 1, 4, 0, 0]


@pytest.mark.parametrize("name", EDGE_CASES)
def test_the_interpreter_treats_edge_cases_as_the_gpu_does(name):
    f, *inputs = EDGE_CASES[name]
    assert_stages_agree(tripscope.explore(f, *inputs), inputs, ["engine"], 1e-5 if name.startswith("resize") else 0)


def test_sizes_that_do_not_fit_fail_one_run_and_not_the_next():
    info = tp.InputInfo([(2, 3, 8)], tp.float32)
    x = tripscope.explore(lambda a, b: a + b, info, info)
    with pytest.raises(tp.TripyException, match="could not run"):
        x.run(np.ones(3, np.float32), np.ones(4, np.float32))
    assert x.run(np.ones(2, np.float32), np.ones(2, np.float32))[0].tolist() == [2, 2]


def test_an_executable_keeps_its_tensors_on_the_gpu(tmp_path):
    cupy = gpu.cupy()
    tp.compile(lambda a: a + 1, args=[tp.InputInfo([3], tp.float32)]).save(tmp_path / "f.json")
    f, source = tp.Executable.load(tmp_path / "f.json"), cupy.arange(3, dtype=np.float32)
    assert cupy.from_dlpack(tp.Tensor(source)).data.ptr == source.data.ptr
    f.stream = tp.Stream()
    result = f(f(tp.Tensor(source)))
    assert cupy.from_dlpack(result).tolist() == result.tolist() == [2, 3, 4]
    assert cupy.from_dlpack(result * 2).tolist() == [4, 6, 8]
    assert np.from_dlpack(tp.copy(result, tp.device("cpu"))).tolist() == [2, 3, 4]


def test_bfloat16_crosses_to_and_from_pytorch():
    torch = pytest.importorskip("torch")
    source = torch.tensor([1.5, -2.0], dtype=torch.bfloat16, device="cuda")
    f = tp.compile(lambda a: a * 2, args=[tp.InputInfo([2], tp.bfloat16)])
    assert torch.equal(torch.from_dlpack(f(tp.Tensor(source))), source * 2)


@pytest.mark.download
def test_minilm_notebook_runs_its_engines(capsys):
    run_notebook("minilm.ipynb")
    output = capsys.readouterr().out
    assert output.count("engine differs by") == 2
    print(output)
