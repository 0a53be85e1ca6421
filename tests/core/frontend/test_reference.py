"""The behaviour recorded from nvtripy 0.1.7, and the lowering of every recorded program."""

import json

import pytest

from lower_layers import assert_builds, lowering_of
from reference import check
from support import CASES, LOWERED, REFERENCE, REFUSED, assert_stages_agree, case_program, explore_case
from tripscope_core.mlir.module import Module


@pytest.mark.parametrize("mode", ["traces", "errors", "api", "dtypes"])
def test_checker_is_satisfied(mode, capsys):
    assert check.main([mode]) == 0, capsys.readouterr().out


@pytest.mark.parametrize("name", LOWERED)
def test_case_lowers_agrees_and_builds(name):
    x, inputs = explore_case(name)
    assert_stages_agree(x, inputs)
    assert_builds(lowering_of(*case_program(name)))


@pytest.mark.gpu
@pytest.mark.parametrize("name", LOWERED)
def test_engine_agrees_with_the_trace(name):
    assert_stages_agree(*explore_case(name), stages=["engine"])


@pytest.mark.parametrize("name", REFUSED)
def test_case_is_refused_at_its_line(name):
    x, _ = explore_case(name)
    assert REFUSED[name] in x.error.message
    assert x.error.lines == [(f"<case {name}>", 2)]
    assert list(x.stages) == ["trace", "mlir"]


def test_every_stage_of_mlir_parses_back_to_the_same_text():
    for name in CASES:
        x = explore_case(name)[0]
        assert "mlir" in x.stages
        lowering = lowering_of(*case_program(name))
        for stage in (lowering.mlir(each) for each in x.stages if each.startswith("mlir")):
            assert Module.parse(stage.module.text, stage.module.weights).text == stage.module.text, name


def test_only_the_op_that_a_call_stands_for_lacks_a_reason():
    for name in CASES:
        graph = lowering_of(*case_program(name)).traced.trace.graph
        calls = [op.origins[0].call for op in graph.ops if op.origins[0].reason is None]
        calls = [call for call in calls if call.name not in ("tp.split", "Tensor.shape")]  # several results each
        assert len(calls) == len(set(calls)), name


def test_ops_have_the_dialect_names_and_cases_of_nvtripy():
    recorded = json.loads((REFERENCE / "trace_ops.json").read_text())
    texts = "".join(explore_case(name)[0].stages["mlir"].text for name in CASES)
    for kind, entry in recorded.items():
        for example in entry["examples"]:
            form = example["lowers_to"]
            lines = [line for line in texts.splitlines() if f'"{form["op"]}"' in line]
            cases = [f"<{case}>" for key, case in form.items() if key.endswith(("operation", "type", "mode"))]
            assert any(all(case in line for case in cases) for line in lines), kind
