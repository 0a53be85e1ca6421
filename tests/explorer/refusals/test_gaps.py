"""A model whose only refused ops are gaps of TensorRT-RTX keeps its values and its findings."""

import numpy as np
import onnx
import pytest

import tripscope
from onnx_cases import agree, in_form, node_cases
from onnx_models import model_of
from tripscope import tp
from tripscope.sources.onnx.inference import infer

MASKED = """(float16[6] scores) => (float16[?] y) <float16 half = {14336}> {
    mask = Greater(scores, half) [pick] at = NonZero(mask) rows = Transpose(at) kept = GatherND(scores, rows)
    [grow] y = Exp(kept) }"""


def infer_here(serialized):
    return infer(onnx.ModelProto.FromString(serialized))


def test_values_and_findings_follow_a_nonzero(opened):
    x = opened(model_of(MASKED), examples=[np.float16([0, 1, 0.2, 20, 2, 0])])
    assert [(each.kind, each.severity) for each in x.findings] == [("unsupported", "error"), ("non-finite", "error")]
    assert "gap of TensorRT-RTX alone" in x.findings[0].message and "plugin" not in x.findings[0].message
    np.testing.assert_array_equal(x.run(stage="network")[0], np.float16([np.e, np.inf, np.e**2]))
    with pytest.raises(tp.TripyException, match="builds no engine"):
        x.stages["engine"]


@pytest.mark.parametrize("op", ["NonZero", "ScatterElements", "RoiAlign", "DeformConv"])
def test_a_stand_in_gives_what_onnxs_own_cases_expect(op, no_trial, monkeypatch, tmp_path):
    monkeypatch.setattr("tripscope.sources.onnx.parsing.infer_safely", infer_here)
    tried = 0
    for name, case in node_cases().items():
        if [node.op_type for node in case.model.graph.node] != [op] or "mean" in name:  # no TensorRT has that reduction
            continue
        model, inputs, (wanted,), _ = in_form(case, "published")
        onnx.save(model, tmp_path / "case.onnx")
        x = tripscope.open(tmp_path / "case.onnx", examples=inputs)
        assert agree(x.run(stage="network")[0], wanted, case.rtol, max(case.atol, 1e-4)), name
        tried += 1
    assert tried
