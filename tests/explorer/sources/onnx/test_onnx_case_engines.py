"""Whatever TensorRT builds of ONNX's node cases must become an engine stage.

A few with control flow run by default. TRIPSCOPE_ONNX_CASES=all builds every one, at about a second each.
"""

import json
import os
from collections import Counter

import onnx
import pytest

import tripscope
from onnx_cases import FORMS, in_form, node_cases
from tripscope_core.building.errors import BuildError
from tripscope_core.listing.log import UNREAD

ALL = os.environ.get("TRIPSCOPE_ONNX_CASES") == "all"
FEW = ("if", "scan9_sum", "gru_seq_length")
PARTS = 8 if ALL else 1


def engine_outcome(case, form, path):
    """Whatever goes wrong between the builder's answer and the stage is raised."""
    model, inputs, _, shapes = in_form(case, form)
    onnx.save(model, path)
    x = tripscope.open(path, shapes=shapes, examples=inputs)
    if "engine" not in x.stages:
        return "not parsed"
    try:
        engine = x.stages["engine"]
    except BuildError as error:
        assert error.ending in ("refused", "crashed"), error.message
        return error.ending
    assert UNREAD not in [layer.kind for layer in engine.nodes] and x.memory
    json.dumps([x.summary(), x.report()], allow_nan=False)
    return "built"


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("form", FORMS if ALL else ["stored"])
def test_every_engine_that_builds_has_its_stage(form, part, tmp_path, no_trial):
    outcomes = {}
    for name in list(node_cases())[part::PARTS] if ALL else FEW:
        try:
            outcomes[name] = engine_outcome(node_cases()[name], form, tmp_path / "case.onnx")
        except Exception as error:
            outcomes[name] = f"lost: {error!r}"
    print(form, dict(Counter(each.partition(":")[0] for each in outcomes.values())))
    assert {name: each for name, each in outcomes.items() if each.startswith("lost")} == {}
    assert list(outcomes.values()).count("built") >= (90 if ALL else len(FEW))
