"""Every mend is tried: the broken model gets its lesson, and the mended one builds and gives the same values.

The commonest run by default. TRIPSCOPE_MENDS=all runs every one, which takes a few minutes.
"""

import os
import re

import numpy as np
import onnxruntime
import pytest

import tripscope
from lower_layers import assert_builds, lowering_of
from mends import EXPORTED, TRIALS
from tripscope import tp
from tripscope.refusals.lessons import LESSONS
from tripscope.sources.onnx.model import open_onnx

BY_NAME = {lesson.name: lesson for lesson in LESSONS}
COMMONEST = ["quantize_dynamic", "int32 biases", "float32 attention, in float16", "squeeze of a dim that is 1"]
#: These catch what the rows before them miss, and have the mend of one of those.
CATCH_ALLS = {"attention-kernel": "attention-head", "target": "turing-float32", "builder-crash": "unknown"}


def resize_twice(x):
    last = tp.resize(x, output_shape=(2, 4, 4, 4), mode="linear")
    return tp.permute(tp.resize(tp.permute(last, (1, 2, 3, 0)), output_shape=(4, 4, 4, 4), mode="linear"), (3, 0, 1, 2))


def round_trip(dtype, scales, dim=None):
    def function(x):
        scale = tp.Tensor(np.full(scales, 0.5, np.float32))
        return tp.dequantize(tp.quantize(x, scale, dtype, dim), scale, tp.float32, dim)

    return function


#: The lesson, and then a function with the shape of its input, broken and mended.
TRACED = [
    ("top-k", (lambda x: tp.topk(x, 4000, 1)[0], [1, 5000]), (lambda x: tp.topk(x, 3840, 1)[0], [1, 5000])),
    (
        "resized-dims",
        (lambda x: tp.resize(x, output_shape=(4, 4, 4, 4), mode="linear"), [2] * 4),
        (resize_twice, [2] * 4),
    ),
    ("odd-int4", (round_trip(tp.int4, ()), [3]), (round_trip(tp.int4, ()), [4])),
    ("dynamic-scales", (round_trip(tp.int8, 2, 0), [(1, 2, 4), 4]), (round_trip(tp.int8, 2, 0), [2, 4])),
]


def taught(x, lesson):
    """The findings of that lesson."""
    cause = ".*".join(map(re.escape, re.split(r"\{\w+\}", BY_NAME[lesson].cause)))
    mend = f"\nMend: {BY_NAME[lesson].mend.partition('{op}')[0]}"
    return [each for each in x.findings if re.search(cause, each.message) and mend in each.message]


def test_every_lesson_has_a_trial():
    tried = {trial.lesson for trial in TRIALS.values()} | {row[0] for row in TRACED}
    assert BY_NAME.keys() - tried - CATCH_ALLS.keys() == {"unplaced"}, "which alone offers no mend"
    assert tried >= set(CATCH_ALLS.values())


@pytest.mark.parametrize("name", TRIALS if os.environ.get("TRIPSCOPE_MENDS") == "all" else COMMONEST)
def test_a_mend_works(name, tmp_path, request):
    if name in EXPORTED:
        pytest.importorskip("torch")
    trial, broken, mended = TRIALS[name], tmp_path / "broken.onnx", tmp_path / "mended.onnx"
    trial.broken(broken)
    x = tripscope.open(broken, **trial.options)
    findings = taught(x, trial.lesson)
    assert findings, x.error
    assert all(each.severity == "error" and each.message in x.error.message for each in findings)
    assert any("problem" in node for node in x.report()["stages"][0]["nodes"])
    assert not re.search(r"node#|\bop\d+_[a-z]", x.error.message), "it has a name that the user never gave"

    request.getfixturevalue("no_trial")
    trial.mended(mended)
    options = trial.options if trial.mended_options is None else trial.mended_options
    y = tripscope.open(mended, **options)
    assert y.error is None, y.error
    assert_builds(open_onnx(mended, **options))
    if trial.inputs:
        session = onnxruntime.InferenceSession(broken)
        wanted = session.run(
            None, {each.name: array for each, array in zip(session.get_inputs(), trial.inputs, strict=True)}
        )
        for got, want in zip(y.run(*trial.inputs, stage="network"), wanted, strict=True):
            np.testing.assert_allclose(got, want, atol=trial.tolerance, strict=True)


@pytest.mark.parametrize(("lesson", "broken", "mended"), TRACED, ids=[row[0] for row in TRACED])
def test_a_mend_of_a_traced_function_works(lesson, broken, mended):
    x, y = (tripscope.explore(function, tp.InputInfo(shape, tp.float32)) for function, shape in (broken, mended))
    (finding,) = taught(x, lesson)
    assert finding.lines[0][0] == __file__ and finding.message in x.error.message
    assert y.error is None, y.error
    function, shape = mended
    assert_builds(lowering_of(function, tp.InputInfo(shape, tp.float32)))
