"""Any bytes give a result or a clear error."""

import json

import pytest

from fuzzing import ROUNDS, count_refusals, damaged_copies, damaged_json
from support import ROOT
from tripscope import tp
from tripscope_core.engine.build import read_messages
from tripscope_core.engine.log import parse_layers

FIXTURES = ROOT / "tests" / "fixtures"
EXECUTABLE = json.loads((FIXTURES / "executable-v1.json").read_text())


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "f.json").write_bytes(data)
        loaded = tp.Executable.load(tmp_path / "f.json")
        loaded.save(tmp_path / "again.json")
        vector = tp.Tensor([1.0, 2.0]).eval()
        if list(loaded.input_infos) == ["x", "d.k[0]", "rest0", "size"]:
            loaded(vector, {"k": [vector]}, vector, tp.DimensionSize(2))

    return load


def with_mlir(text):
    return json.dumps(EXECUTABLE | {"mlir": text}).encode()


def test_executables(load):
    whole, mlir = json.dumps(EXECUTABLE).encode(), EXECUTABLE["mlir"].encode()
    in_mlir = ((label, with_mlir(data.decode("latin-1"))) for label, data in damaged_copies(mlir))
    for cases in (damaged_copies(whole), damaged_json(EXECUTABLE), in_mlir):
        assert ROUNDS / 2 < count_refusals(cases, load) < ROUNDS


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("axis = 0", "axis = " + "[" * 200_000, "nested too deeply"),
        ("dense<1> : tensor<1xi32>", "dense<1> : tensor<90000x90000xi32>", "too many elements"),
    ],
    ids=["deep", "splat"],
)
def test_mlir_that_would_kill_the_process_is_refused(load, old, new, cause):
    with pytest.raises(tp.TripyException, match=cause):
        load(with_mlir(EXECUTABLE["mlir"].replace(old, new)))


@pytest.mark.parametrize("path", sorted((FIXTURES / "builder-logs").iterdir()), ids=lambda path: path.stem)
def test_builder_logs(path):
    def read(data):
        for message in read_messages(data)["layers"]:
            parse_layers(message)

    refusals = count_refusals(damaged_copies(path.read_bytes()), lambda data: parse_layers(data.decode("latin-1")))
    refusals += count_refusals(damaged_copies(json.dumps(["layers", path.read_text()]).encode()), read)
    assert 0 < refusals < ROUNDS


@pytest.mark.parametrize("part", [", LayerType: a, ", "Inputs: [ {", "{ Name: a, Dimensions: [1], Datatype: b, ", "1"])
def test_a_line_that_repeats_itself_does_not_hang_the_log_reader(part):
    start = "Layers:\nName: a, LayerType: b, Inputs: [ { Name: c, Dimensions: [" + part * 100_000
    for end in ("", "], Datatype: d, Format: e }], StreamId: 0, Metadata: "):
        try:
            assert len(parse_layers(start + end)) == 1
        except tp.TripyException as error:
            assert "not known" in error.message
