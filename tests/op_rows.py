"""Explores a row of the op table, and checks what it gives."""

import numpy as np

import tripscope
from op_table import TABLE
from support import assert_close, random_array
from tripscope import tp


def row_program(name, dynamic):
    """One program with an output for each dtype and each set of shapes, its inputs, and what NumPy gives.

    The program is a function followed by its argument.
    """
    row, rng = TABLE[name], np.random.default_rng(0)
    groups = [[random_array(rng, shape, dtype) for shape in shapes] for dtype in row.dtypes for shapes in row.shapes]
    infos, expected = [], []
    for group in groups:
        dtype = getattr(tp, group[0].dtype.name)
        bounds = [[(min(size, 1), size, size + 2) if dynamic else size for size in array.shape] for array in group]
        infos.append([tp.InputInfo(shape, dtype) for shape in bounds])
        exact = [array.astype(float) if issubclass(dtype, tp.floating) else array for array in group]
        exact = [array.astype(int) if array.dtype.kind == "i" else array for array in exact]
        expected.append(np.asarray(row.expected(*exact)).astype((row.result or dtype).numpy))
    program = (lambda groups: [row.op(*group) for group in groups], infos)
    return program, [array for group in groups for array in group], expected


def explore_row(name, dynamic):
    program, inputs, expected = row_program(name, dynamic)
    return tripscope.explore(*program), inputs, expected


def assert_outputs(outputs, expected, stage):
    for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        assert_close(got, want, where=f"{stage}, output {index} ({want.dtype}{list(want.shape)})")
