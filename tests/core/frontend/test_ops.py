"""Each row of the op table, over its dtypes and shapes, static and dynamic."""

import numpy as np
import pytest

import tripscope
from lower_layers import assert_builds, lowering_of
from op_rows import assert_outputs, explore_row, row_program
from op_table import TABLE
from support import assert_stages_agree, interpreted_stages, random_array
from tripscope import tp

each_op = pytest.mark.parametrize("name", TABLE)
each_kind_of_dim = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


@each_op
@each_kind_of_dim
def test_every_stage_agrees_with_numpy_and_builds(name, dynamic):
    program, inputs, expected = row_program(name, dynamic)
    x = tripscope.explore(*program)
    assert x.error is None, x.error
    for stage in interpreted_stages(x):
        assert_outputs(x.run(*inputs, stage=stage), expected, stage)
    assert_builds(lowering_of(*program))


@pytest.mark.gpu
@each_op
@each_kind_of_dim
def test_engine_agrees_with_numpy(name, dynamic):
    x, inputs, expected = explore_row(name, dynamic)
    assert_outputs(x.run(*inputs), expected, "engine")


@each_op
def test_folding_constants_gives_the_same_values(name):
    row, rng = TABLE[name], np.random.default_rng(1)
    groups = [[random_array(rng, shape, dtype) for shape in shapes] for dtype in row.dtypes for shapes in row.shapes]
    x = tripscope.explore(lambda: [row.op(*map(tp.Tensor, group)) for group in groups])
    assert_stages_agree(x, [], stages=["mlir:fold", "network"])
