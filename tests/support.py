"""Helpers that the tests share."""

import inspect
import json
import linecache
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
import pytest

import tripscope
from tripscope import tp
from tripscope.report.schema.report import Report
from tripscope_core.cuda import gpu

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
CASES = {case["id"]: case for case in map(json.loads, (REFERENCE / "traces.jsonl").read_text().splitlines())}
#: The reference cases that cannot become an engine, with a part of the message that says so.
REFUSED = {"add.shapes_not_checked": "do not broadcast", "plugin.one_output": "plugin", "plugin.two_outputs": "plugin"}
LOWERED = [name for name in CASES if name not in REFUSED]

no_gpu = pytest.mark.skipif(not gpu.missing(), reason="checks what happens with no GPU")


def next_line(offset=1):
    """The number of a line below the caller's."""
    return inspect.currentframe().f_back.f_lineno + offset


def random_array(rng, shape, dtype):
    """Values that are in every op's domain: no zeros, and small."""
    if dtype is tp.bool:
        return np.asarray(rng.random(shape) < 0.5)
    if issubclass(dtype, tp.integer):
        return np.asarray(rng.choice([-3, -2, -1, 1, 2, 3], shape)).astype(dtype.numpy)
    return np.asarray(rng.uniform(0.25, 2, shape) * rng.choice([-1, 1], shape)).astype(dtype.numpy)


def run_code(code, filename, scope):
    """Runs text as a notebook runs a cell, whose lines are in no file."""
    linecache.cache[filename] = (len(code), None, code.splitlines(True), filename)
    exec(compile(code, filename, "exec"), scope)
    return scope


def case_program(name):
    """The function of a reference case, followed by its arguments."""
    case = CASES[name]
    scope = run_code(case["code"], f"<case {name}>", {"tp": tp, "np": np, "__name__": "case"})
    return scope["f"], *(tp.InputInfo(each["shape"], getattr(tp, each["dtype"])) for each in case["inputs"])


def explore_case(name):
    """The exploration of a reference case, and inputs for it."""
    f, *infos = case_program(name)
    rng = np.random.default_rng(0)
    inputs = [random_array(rng, info.shape_bounds.opt, info.dtype) for info in infos]
    if name in ("floordiv.bool", "mod.bool"):
        inputs[1][:] = True  # dividing by False has no defined result
    return tripscope.explore(f, *infos), inputs


def interpreted_stages(x):
    return [name for name in x.stages if name != "engine"]


def assert_close(got, want, tolerance=None, where=""):
    """Equal dtypes and shapes. Floats may differ by a few units of their last place, or by `tolerance`."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape), where
    if tolerance is None:
        tolerance = {"float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}.get(want.dtype.name, 0)
    if tolerance:
        np.testing.assert_allclose(got.astype(float), want.astype(float), tolerance, tolerance, err_msg=where)
    else:
        exact = np.int64 if "int" in want.dtype.name else float
        np.testing.assert_array_equal(got.astype(exact), want.astype(exact), err_msg=where)


def assert_stages_agree(x, inputs, stages=None, tolerance=None):
    """Compares each stage with the trace, whose outputs it returns."""
    assert x.error is None, x.error
    expected = x.run(*inputs, stage="trace")
    for stage in stages or interpreted_stages(x):
        for got, want in zip(x.run(*inputs, stage=stage), expected, strict=True):
            assert_close(got, want, tolerance, where=stage)
    return expected


def wait_for(condition):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def typed_report(x):
    return msgspec.convert(x.report(), Report)


def reopened(report):
    """The exploration of a file that holds this report."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "report.json").write_text(json.dumps(report, allow_nan=False))
        return tripscope.open(Path(folder, "report.json"))


def run_notebook(name, until=None):
    """Runs a notebook's cells with no Jupyter, up to the one that sets `until`, and returns their variables."""
    scope = {"__name__": "__main__"}
    for cell in json.loads((ROOT / "notebooks" / name).read_text())["cells"]:
        if cell["cell_type"] == "code" and until not in scope:
            run_code("".join(cell["source"]), f"<cell {cell['id']}>", scope)
    return scope
