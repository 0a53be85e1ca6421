"""Slices against Python's own, and the gathers against the loops in ONNX's definitions."""

import itertools

import numpy as np
import pytest

import tripscope
from lower_layers import assert_builds, lowering_of
from support import assert_close, assert_stages_agree
from tripscope import tp


def test_a_start_below_the_first_element_is_clamped():
    a = np.int32([[0, 1]])
    assert assert_stages_agree(tripscope.explore(lambda x: x[:, -4:], a), [a])[0].tolist() == [[0, 1]]


@pytest.mark.parametrize("size", [3, (0, 3, 6)], ids=["static", "dynamic"])
@pytest.mark.parametrize("step", [None, 2, -1, -2])
def test_every_slice_is_pythons(size, step):
    bounds = [None, -9, -3, -1, 0, 2, 3, 9, 2**70]
    if (step or 1) < 0:
        bounds.remove(-9)  # where nvtripy departs from Python
    slices = [slice(start, stop, step) for start, stop in itertools.product(bounds, repeat=2)]
    program = (lambda a: [a[each] for each in slices], tp.InputInfo([size], tp.int32))
    x = tripscope.explore(*program)
    for length in [3] if size == 3 else [3, 6] if (step or 1) < 0 else [0, 1, 6]:
        a = np.arange(length, dtype=np.int32)
        outputs = assert_stages_agree(x, [a], ["mlir:fold", "network"])
        assert [output.tolist() for output in outputs] == [a[each].tolist() for each in slices]
    assert_builds(lowering_of(*program))


def test_a_negative_step_with_a_start_below_the_first_element_follows_nvtripy_and_says_so():
    x = tripscope.explore(lambda a: a[-9::-1], np.int32([5, 6, 7]))
    assert x.run(stage="network")[0].tolist() == [5]
    assert [finding.kind for finding in x.findings] == ["library-bug"]


def elements_by_loop(data, dim, index):
    result = np.empty(index.shape, data.dtype)
    for at in np.ndindex(index.shape):
        source = list(at)
        source[dim] = index[at]
        result[at] = data[tuple(source)]
    return result


def nd_by_loop(data, index, batch):
    result = np.empty(index.shape[:-1] + data.shape[batch + index.shape[-1] :], data.dtype)
    for at in np.ndindex(index.shape[:-1]):
        result[at] = data[(*at[:batch], *index[at])]
    return result


def random_gather(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 5, rng.integers(1, 6)).tolist()
    data, rank = rng.normal(size=shape).astype(np.float32), len(shape)
    if seed % 2:
        dim = int(rng.integers(-rank, rank))
        sizes = [rng.integers(1, 7 if axis == dim % rank else size + 1) for axis, size in enumerate(shape)]
        index = rng.integers(-shape[dim], shape[dim], sizes)
        return (lambda a, i: tp.gather_elements(a, dim, i)), data, index, elements_by_loop(data, dim, index)
    batch = int(rng.integers(rank))
    limits = np.array(shape[batch : rng.integers(batch, rank) + 1])
    index = rng.integers(-limits, limits, [*shape[:batch], *[2] * (seed // 2 % 3), len(limits)]).astype(np.int32)
    return (lambda a, i: tp.gather_nd(a, i, batch)), data, index, nd_by_loop(data, index, batch)


@pytest.mark.parametrize("stage", ["network", pytest.param("engine", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("seed", range(48))
def test_gathers_follow_onnx(seed, stage):
    f, data, index, expected = random_gather(seed)
    info = tp.InputInfo([(1, size, 8) if seed % 4 < 2 else size for size in data.shape], tp.float32)
    program = (f, info, index)
    x = tripscope.explore(*program)
    assert_close(assert_stages_agree(x, [data, index], [stage])[0], expected, tolerance=0)
    assert_builds(lowering_of(*program))
