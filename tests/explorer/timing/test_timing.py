"""Everything about timing a model that needs no GPU: work, attaching a profile, sweeps, and what is lacking."""

import math
import tempfile

import numpy as np
import pytest

import tripscope
from exports import block_lowering, explore_block, line_of, names_from_tensorrt, profile_of, rows, write
from support import no_gpu, reopened, run_notebook
from tripscope import tp
from tripscope.command.main import main
from tripscope.timing.inputs import made_up, plan_sweep, specs_of
from tripscope_core.cuda import gpu
from tripscope_core.runtime.loaded import RTX_MAGIC, EngineError

SHAPE = (4, 16, 64)


@pytest.fixture
def x():
    return explore_block(tp.float16)


def block_profile(x, shape=SHAPE, sweep=None):
    return profile_of(x, block_lowering(tp.float16), [shape], sweep)


def test_flops_and_bytes_come_from_the_shapes_and_no_time_is_guessed(x):
    nodes, rows = x.stages["engine"].nodes, 4 * 16
    assert x.timings is None and all(node.time_ms is None for node in nodes)
    up = next(node for node in nodes if line_of("tp.relu(hidden)") in node.lines)
    assert up.flops == 2 * rows * 64 * 256 + 2 * rows * 256  # the product, the bias and the relu
    assert up.bytes == pytest.approx(2 * (rows * 64 + 64 * 256 + 256 + rows * 256), abs=16)  # and a few scalars
    products = 2 * rows * 64 * (192 + 64 + 256 + 256) + 2 * 2 * rows * 16 * 64
    assert products < sum(node.flops for node in nodes) < 1.02 * products


def test_bytes_follow_tensors_whose_dynamic_dims_tensorrt_has_merged(x):
    """In units of the block's input. TensorRT calls the batch, its product with the length, and so on, all -1."""
    nodes, unit = x.stages["engine"].nodes, 2 * math.prod(SHAPE)
    assert all(node.bytes is not None for node in nodes)
    assert [node.bytes // unit for node in nodes if "mha" in node.name] == [4]
    assert {node.bytes // unit for node in nodes if "Tran" in node.name} == {2}


def test_a_convolution_counts_its_window_and_its_groups():
    conv = tp.Conv(8, 16, (3, 3), groups=2, bias=False)
    conv.weight = tp.Tensor(np.ones((16, 4, 3, 3), np.float32))
    nodes = tripscope.explore(conv, tp.InputInfo([1, 8, 10, 10], tp.float32)).stages["engine"].nodes
    assert sum(node.flops for node in nodes) == 2 * (16 * 8 * 8) * (4 * 3 * 3)


def test_a_profile_from_elsewhere_reaches_every_line_and_sums_are_conserved(x, tmp_path):
    nodes, profile = x.stages["engine"].nodes, block_profile(x, sweep=[1, 8])
    profile["layers"].append({"name": "a kernel that the builder did not list", "ms": 0.5})
    timings = x.attach(write(tmp_path / "profile.json", profile))
    assert [node.time_ms for node in nodes] == [(index + 1) / 100 for index in range(len(nodes))]
    assert all(node.time_ms is None for node in x.stages["network"].nodes)
    assert timings.latency[:3] == pytest.approx((1.5, 1.05, 1.95)) and "No GPU" in timings.latency.source
    assert (timings.swept, [point[:2] for point in timings.sweep]) == ("batch", [(1, 0.25), (8, 2)])
    for totals in (timings.by_line(), timings.by_module(), timings.by_module(1), timings.by_kind()):
        assert math.fsum(total.ms for total in totals) == pytest.approx(sum(row["ms"] for row in profile["layers"]))
        assert next(total.ms for total in totals if total.key is None) >= 0.5
    lines, relu = {total.key: total for total in timings.by_line()}, line_of("tp.relu(hidden)")
    product, fused = lines[line_of("self.up(x)")], next(node for node in nodes if relu in node.lines)
    assert product.estimated and lines[relu].estimated and 0 < lines[relu].ms < product.ms / 10
    assert product.ms + lines[relu].ms == pytest.approx(fused.time_ms)
    assert reopened(x.report()).report() == x.report()
    with pytest.raises(tp.TripyException, match="depth must be an int or None, not 'block'"):
        timings.by_module("block")


def test_the_roofline_counts_work_at_the_shapes_that_were_timed(x, tmp_path):
    x.attach(write(tmp_path / "profile.json", block_profile(x, (32, 16, 64))))
    timed = [flops for flops, _ in x.report()["timing"]["layers"]["work"][1:]]
    assert timed == [8 * node.flops for node in x.stages["engine"].nodes]


def test_a_profile_attaches_to_the_same_model_explored_again(x, tmp_path):
    path = write(tmp_path / "profile.json", block_profile(x))
    assert explore_block(tp.float16).attach(path).total_ms == x.attach(path).total_ms


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"plan_digest": "0" * 64}, "another engine"),
        ({"version": 2}, "version 2"),
        ({"version": 0}, "is damaged"),
        ({"layers": [{"name": "a", "ms": -1}]}, r"damaged.*layers\[0\].ms"),
        ({"latency": {"from_graph": True, "ms": []}}, "damaged.*latency"),
    ],
)
def test_a_wrong_profile_is_refused_and_the_times_stay(x, tmp_path, change, cause):
    before = x.attach(write(tmp_path / "good.json", block_profile(x))).total_ms
    with pytest.raises(tp.TripyException, match=cause):
        x.attach(write(tmp_path / "bad.json", block_profile(x) | change))
    assert x.timings.total_ms == before


def test_trtexec_can_time_a_saved_engine_too(x, tmp_path):
    names = names_from_tensorrt(block_lowering(tp.float16))
    assert x.attach(write(tmp_path / "p.json", rows(names, [0.5] * len(names)))).total_ms == len(names) / 2
    with pytest.raises(tp.TripyException, match="another engine"):
        x.attach(write(tmp_path / "p.json", rows([f"{name}0x" for name in names], [0.5] * len(names))))


def test_a_sweep_covers_the_bounds_and_repeats_the_values():
    specs = specs_of(block_lowering(tp.float16).traced.trace.graph.infos)
    assert plan_sweep(specs, "batch", None).sizes == [1, 2, 4, 8, 16, 32]
    array = made_up(specs[0])
    assert (array.shape, array.dtype) == (SHAPE, np.float16)
    (longer,) = plan_sweep(specs, "batch", [6]).dimension.resized([array], 6)
    np.testing.assert_array_equal(longer, np.concatenate([array, array[:2]]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sweep": "length"}, "dynamic dims are batch"),
        ({"sweep": "batch", "sizes": [33]}, "from 1 to 32"),
        ({"sweep": "batch", "sizes": 4}, "list of ints"),
        ({"sizes": [4]}, "Name the dim"),
        ({"runs": 0}, "runs must be"),
    ],
)
def test_profile_checks_its_arguments_before_it_needs_a_gpu(x, arguments, cause):
    with pytest.raises(tp.TripyException, match=cause):
        x.profile(**arguments)


def test_a_shape_outside_the_bounds_is_refused(x):
    with pytest.raises(tp.TripyException, match="must be from 1 to 32"):
        x.profile(np.zeros((33, 16, 64), np.float16))


@no_gpu
def test_with_no_gpu_each_way_to_run_says_what_to_do_and_the_exploration_lives_on(x, tmp_path, capsys):
    array = np.zeros(SHAPE, np.float16)
    with pytest.raises(tp.TripyException, match="tripscope profile model"):
        x.profile()
    with pytest.raises(tp.TripyException, match='stage="network"'):
        x.run(array)
    assert x.run(array, stage="network")[0].shape == SHAPE and x.error is None
    x.save(tmp_path / "m.engine")
    assert (tmp_path / "m.engine").read_bytes()[:4] == RTX_MAGIC
    write(tmp_path / "other.engine", {})
    for name, cause in [("m", gpu.missing()), ("other", "not a TensorRT engine"), ("absent", "No such file")]:
        assert main(["profile", str(tmp_path / f"{name}.engine"), "-o", str(tmp_path / "p.json")]) == 1
        assert cause in capsys.readouterr().err and not (tmp_path / "p.json").exists()


def test_running_out_of_memory_is_told_from_other_failures():
    assert "out of memory" in EngineError("It failed.", ["Error Code 2: OutOfMemory (1 GB requested)"]).message
    assert EngineError("It failed.", ["Error Code 3"]).message == "It failed.\nTensorRT: Error Code 3"


def test_the_profiling_notebook_runs_anywhere(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    scope = run_notebook("profiling.ipynb")
    printed = capsys.readouterr().out
    assert "FLOPs a byte" in printed and "trtexec --onnx=model.onnx --minShapes=" in printed
    assert scope["engine"].exists() and scope["model"].exists()
    assert any("mha" in layer.name for group in scope["comparison"].fused_differently for layer in group.b)
    assert (scope["x"].timings is None) == bool(gpu.missing())
