"""Any bytes give a result or a clear error."""

import base64
import contextlib
import itertools
import json
import re

import pytest

import tripscope
from exports import profile_of
from front_end import shown
from fuzzing import ROUNDS, count_refusals, damaged_copies, damaged_json
from lower_layers import lowering_of
from small_files import write_export
from support import ROOT
from tripscope import tp
from tripscope.command.outcome import Outcome
from tripscope_core.building.messages import read_messages
from tripscope_core.listing.log import parse_layers
from tripscope_widgets import payload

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
    for _, data in damaged_copies(path.read_bytes()):
        listed = data.decode("latin-1").split("\n")[1:]
        assert len(parse_layers(data.decode("latin-1"))) == len(list(itertools.takewhile(str.strip, listed)))
    for _, data in damaged_copies(json.dumps(["layers", path.read_text()]).encode()):
        assert all(isinstance(parse_layers(message), list) for message in read_messages(data)["layers"])


@pytest.mark.parametrize("part", [", LayerType: a, ", "Inputs: [ {", "{ Name: a, Dimensions: [1], Datatype: b, ", "1"])
def test_a_line_that_repeats_itself_does_not_hang_the_log_reader(part):
    start = "Layers:\nName: a, LayerType: b, Inputs: [ { Name: c, Dimensions: [" + part * 100_000
    for end in ("", "], Datatype: d, Format: e }], StreamId: 0, Metadata: "):
        assert len(parse_layers(start + end)) == 1


def use_everything(x, folder):
    """Whatever opens must also work. Asking for what a report does not hold is an ordinary refusal."""
    outcome = Outcome()
    outcome.explorations.append(x)
    json.dumps([outcome.text(), outcome.as_json(), repr(x), str(x.error), x.report()], allow_nan=False)
    [(each.message, each.lines, repr(each)) for each in (*x.checks, *x.findings)]
    [(node.lines, node.time_ms) for stage in x.stages.values() for node in stage.nodes]
    assert shown(x.widget)["name"] == x.name
    x.close()
    for use in (
        lambda: x.timings and (repr(x.timings), x.timings.by_line(), x.timings.by_module(), x.timings.by_precision()),
        lambda: [(repr(each), each._repr_html_()) for each in [tripscope.compare(x, x)]],
        lambda: [repr(x.statistics(node, name)) for name, stage in x.stages.items() for node in stage.nodes[:1]],
        lambda: [(cursor.step("line"), cursor.down(), repr(cursor)) for cursor in [x.debug()]],
        lambda: repr(x.precision()),
        lambda: repr(x.bisect()),
        lambda: x.save(folder / "f.dot"),
        lambda: x.save(folder / "f.mlir"),
    ):
        with contextlib.suppress(tp.TripyException):
            use()


@pytest.fixture
def opener(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)

    def opener(name, profile=None):
        def use(data):
            (tmp_path / name).write_bytes(data)
            use_everything(tripscope.open(tmp_path / name, profile, which=0), tmp_path)

        return use

    return opener


@pytest.mark.parametrize("path", sorted((FIXTURES / "reports").glob("*.json")), ids=lambda path: path.stem)
def test_reports(opener, path):
    rounds = ROUNDS if "timed" in path.name else ROUNDS // 3
    for cases in (damaged_copies(path.read_bytes(), rounds), damaged_json(json.loads(path.read_text()), rounds)):
        assert rounds / 3 < count_refusals(cases, opener("f.json")) < rounds


def test_pages(opener):
    page = (FIXTURES / "reports" / "v1-page.html").read_bytes()
    head = re.search(rb'data-part="head">([^<]*)', page)[1]
    lines = payload.unpack(base64.b64decode(head), 1 << 20)
    heads = [*damaged_copies(lines, ROUNDS // 3), *damaged_json(json.loads(lines), ROUNDS // 3)]
    repacked = ((label, page.replace(head, base64.b64encode(payload.compress(data)))) for label, data in heads)
    for cases in (damaged_copies(page), repacked):
        assert ROUNDS / 4 < count_refusals(cases, opener("f.html")) < ROUNDS


def test_exports(opener, tmp_path):
    graph, profile = write_export(tmp_path / "export", {"a + b": 0.5, "{ForeignNode[c...d]}": 1.0})
    for cases in (damaged_copies(graph.read_bytes()), damaged_json(json.loads(graph.read_text()))):
        assert 0 < count_refusals(cases, opener("f.json", profile)) < ROUNDS

    def attach(data):
        profile.write_bytes(data)
        opener("f.json", profile)(graph.read_bytes())

    assert 0 < count_refusals(damaged_copies(profile.read_bytes()), attach) < ROUNDS


def test_reports_whose_fields_are_valid_one_by_one(opener):
    timed, failed = (json.loads((FIXTURES / "reports" / f"v1-{name}.json").read_text()) for name in ("timed", "onnx"))
    timed["statistics"]["tensors"][0]["max"] = None
    del failed["stages"][:2]
    for report, cause in [(timed, "only one end"), (failed, "first stage")]:
        with pytest.raises(tp.TripyException, match=cause):
            opener("f.json")(json.dumps(report).encode())


def test_our_own_profiles(opener, tmp_path):
    report, path = tmp_path / "report.json", tmp_path / "profile.json"
    program = (lambda a: tp.softmax(a, dim=1), tp.InputInfo([(1, 2, 4), 4], tp.float32))
    x = tripscope.explore(*program)
    x.save(report)

    def attach(data):
        path.write_bytes(data)
        opener("f.json", path)(report.read_bytes())

    profile = profile_of(x, lowering_of(*program), [(2, 4)], sweep=[1, 4])
    assert 0 < count_refusals(damaged_json(profile, ROUNDS // 3), attach) < ROUNDS // 3
