"""The runner, and what only a real engine can show."""

import json

import numpy as np
import onnx.parser
import pytest

import tripscope
from edge_cases import EDGE_CASES
from front_end import ask, tasks_shown
from lower_layers import lowering_of, traced_model
from support import assert_close, assert_stages_agree, run_notebook, wait_for
from tripscope import tp
from tripscope.base.background import unwatched
from tripscope.command.main import main
from tripscope.timing.profiling import profile_model
from tripscope_core.cuda import driver, gpu
from tripscope_core.cuda.choice import CHOICE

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


@pytest.mark.parametrize("dtype", [tp.float32, tp.float16, tp.bfloat16, tp.int8, tp.int32, tp.int64, tp.bool])
def test_every_input_dtype_goes_in_and_comes_out(dtype):
    a = np.array([[1, 0, 3], [0, 5, 1]]).astype(dtype.numpy)
    assert_close(tripscope.explore(lambda a: a.transpose(0, 1), a).run()[0], a.T, 0)


@pytest.mark.parametrize("dtype", [tp.float8, tp.int4])
def test_quantized_dtypes_come_out(dtype):
    a = np.float32([[1, -2, 3, 4], [-5, 6, 0, 7]])
    assert_close(tripscope.explore(lambda a: tp.quantize(a, 1.0, dtype), a).run()[0], a.astype(dtype.numpy), 0)


def test_an_executable_reads_cupy_and_pytorch_arrays_where_they_are():
    cupy, torch = gpu.cupy(), pytest.importorskip("torch")
    lowering = lowering_of(lambda a: a * 2, tp.InputInfo([4], tp.float32))
    f = tp.Executable(lowering.compilation(), lowering.traced.places, returns_sequence=False)
    ours, theirs = cupy.arange(4, dtype=np.float32), torch.arange(4.0, device="cuda")
    for array, address in [(ours, ours.data.ptr), (theirs, theirs.data_ptr())]:
        assert f(array).tolist() == [0, 2, 4, 6]
        assert lowering.compilation().runner().context.get_tensor_address("a") == address
    assert f(np.float32([1, 2, 3, 4])).tolist() == [2, 4, 6, 8]


def test_queued_calls_keep_their_own_results_and_reuse_freed_buffers():
    cupy = gpu.cupy()
    f = tp.compile(lambda a: a + 1, args=[tp.InputInfo([(1, 1 << 20, 1 << 20)], tp.float32)])
    results = [f(cupy.full((1 << 20) - index % 2, index, np.float32)) for index in range(20)]
    for index, result in enumerate(results):
        assert cupy.unique(cupy.from_dlpack(result)).tolist() == [index + 1]
    value, results = results[0], None
    before = cupy.get_default_memory_pool().total_bytes()
    for _ in range(10):
        value = f(value)
    assert cupy.get_default_memory_pool().total_bytes() <= before
    assert cupy.unique(cupy.from_dlpack(value)).tolist() == [11]


def test_a_run_that_is_out_of_memory_says_so_and_the_next_one_works():
    x = tripscope.explore(lambda a: a * 2, tp.InputInfo([(1, 4, 1 << 26)], tp.float32))
    assert x.run(np.float32([1]))[0].tolist() == [2]
    pool = gpu.cupy().get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + (1 << 20))
    try:
        with pytest.raises(tp.TripyException, match="out of memory"):
            x.run(np.ones(1 << 26, np.float32))
    finally:
        pool.set_limit(size=0)
    assert x.run(np.float32([2]))[0].tolist() == [4]


WEIGHT = np.random.default_rng(0).standard_normal((1024, 1024), np.float32) / 32


def two_products(a):
    hidden = tp.relu(a @ tp.Tensor(WEIGHT))
    return tp.softmax(hidden @ tp.Tensor(WEIGHT.T.copy()), dim=-1)


ROWS = tp.InputInfo([tp.NamedDimension("rows", 1, 256, 4096), 1024], tp.float32)


def explore_two_products():
    return tripscope.explore(two_products, ROWS)


def test_a_profile_times_every_layer_and_every_line():
    x = explore_two_products()
    layers = x.stages["engine"].nodes
    timings = x.profile(runs=30)
    print(timings, [layer.name for layer in layers])
    assert all(layer.time_ms > 0 for layer in layers if layer.kind != "shape_call")
    assert all(layer.kind for layer in timings.layers)  # the profiler's names are those of the engine stage
    assert 0 < timings.latency.p5 <= timings.latency.median <= timings.latency.p95 and timings.latency.runs == 30
    assert "no CUDA graph" not in timings.latency.source and timings.machine["gpu"] in timings.latency.source
    assert timings.latency.source.endswith("CUDA graph, TF32 off, no auxiliary streams")
    assert timings.inputs[0]["shape"] == [256, 1024]
    first = two_products.__code__.co_firstlineno
    assert {total.key for total in timings.by_line()} >= {(__file__, first + 1), (__file__, first + 2)}
    assert sum(total.ms for total in timings.by_line()) == pytest.approx(timings.total_ms)
    json.dumps(x.report(), allow_nan=False)
    assert_stages_agree(x, [WEIGHT[:3]], ["engine"])


def test_a_profile_leaves_no_profiler_on_the_context_that_runs():
    model = traced_model(two_products, ROWS)
    profile_model(model, (), 30, None, None, unwatched)
    model.compilation().run([WEIGHT[:3]])
    assert model.compilation().runner().context.profiler is None


def test_an_engine_for_another_gpu_is_built_and_says_why_it_does_not_run():
    other = "A100" if driver.device().capability != (8, 0) else "L4"
    x = tripscope.explore(two_products, WEIGHT[:8], target=other)
    assert x.stages["engine"].target.startswith(other) and x.memory.weights >= WEIGHT.nbytes
    with pytest.raises(tp.TripyException, match="Leave out the target"):
        x.run()


def test_a_loops_body_has_one_row_whatever_its_trips(opened):
    text = """<ir_version: 10, opset_import: ["" : 20]>
    g (float16[20,1,8] x, float16[1,32,8] w, float16[1,32,8] r) => (float16[20,1,1,8] y) {
        y = LSTM<hidden_size = 8>(x, w, r)
    }"""
    timings = opened(onnx.parser.parse_model(text)).profile(runs=3)
    assert timings.total_ms > 0 and all(layer.kind for layer in timings.layers)


def test_a_sweep_times_each_size():
    timings = explore_two_products().profile(runs=10, sweep="rows", sizes=[1, 4096])
    small, large = timings.sweep
    assert (small.size, large.size) == (1, 4096) and small.median < large.median


def test_engines_with_size_inputs_or_data_dependent_outputs_can_be_timed():
    x = tripscope.explore(lambda n: tp.iota((n, 2)), tp.DimensionInputInfo((1, 3, 6)))
    assert [point.size for point in x.profile(runs=3, sweep="n").sweep] == [1, 2, 4, 6]
    x = tripscope.explore(lambda a: a[: tp.where(tp.argmax(a) > 1, 2, 4)], tp.InputInfo([5], tp.float32))
    assert "no CUDA graph" in x.profile(runs=3).latency.source


def test_the_run_button_profiles_in_the_background():
    x = explore_two_products()
    assert ask(x.widget, "profile") == {"id": 1, "result": None}
    x.widget.refresh()  # a task that has just started has not reported yet
    wait_for(lambda: all("error" in task for task in tasks_shown(x.widget)))
    assert tasks_shown(x.widget) == [] and x.timings.total_ms > 0
    x.close()


def test_the_command_profiles_a_saved_engine(tmp_path, monkeypatch):
    x = tripscope.explore(
        lambda a, n: a[:n] * 2, tp.InputInfo([(4, 8, 16)], tp.float32), tp.DimensionInputInfo((1, 2, 4))
    )
    x.save(tmp_path / "m.engine")
    arguments = ["m.engine", "--runs", "5", "--shape", "a=6", "--sweep", "a.shape[0]", "--sizes", "4", "16"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(CHOICE, "")  # which the command sets
    assert main(["profile", *arguments]) == 0
    saved = json.loads((tmp_path / "profile.json").read_text())
    assert saved["plan_digest"] == x.report()["stages"][-1]["plan_digest"]
    assert [(each["shape"], each["values"]) for each in saved["inputs"]] == [([6], None), ([], [2])]
    pytest.importorskip("msgspec")
    assert [point.size for point in x.attach(tmp_path / "profile.json").sweep] == [4, 16]


def test_a_tap_gives_the_tensors_between_layers():
    x, a = explore_two_products(), WEIGHT[:8]
    compilation = lowering_of(two_products, ROWS).compilation()
    tensors = compilation.tap([a])
    print({name: array.shape for name, array in tensors.items()})
    first = next(layer for layer in compilation.engine().layers if "[op1]" in layer.metadata)
    assert_close(tensors[first.outputs[0].name].reshape(8, -1), np.maximum(a @ WEIGHT, 0), 1e-4)
    assert_close(tensors["output0"], x.run(a)[0])


def test_the_doctor_runs_and_times_an_engine(capsys):
    status, output = main(["doctor"]), capsys.readouterr().out
    print(output)
    assert status == 0 and all(f"ok     {step}" in output for step in ("Loading", "Values", "Joining", "Tapping"))


@pytest.mark.download
def test_minilm_notebook_runs_its_engines(capsys):
    run_notebook("minilm.ipynb")
    output = capsys.readouterr().out
    assert output.count("engine differs by") == 2
    print(output)
