"""Opening saved reports."""

import json
import os

import numpy as np
import pytest
from msgspec.structs import replace

import tripscope
from small_files import write_export
from support import typed_report
from tripscope import tp
from tripscope.report.parts import split
from tripscope.report.schema.report import VERSION
from tripscope_widgets.page import render_page


def model(a, b):
    scaled = tp.cumsum(tp.cast(a, tp.int32), 0)  # naïve </script>
    return tp.softmax(tp.cast(scaled, tp.float32) @ b, -1)


@pytest.fixture(scope="module")
def explored():
    return tripscope.explore(model, np.ones((4, 8), np.float32), np.ones((8, 8), np.float32))


@pytest.fixture(scope="module")
def saved(explored, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mes modèles (1)")
    for suffix in ("json", "html"):
        explored.save(folder / f"model.{suffix}")
    return folder


def page_of(*reports):
    return render_page("title", list(map(split, reports)))


def as_data(x):
    return json.loads(json.dumps(x.report()))


def as_saved(lines):
    return [(os.path.basename(file), line) for file, line in lines]


@pytest.mark.parametrize("suffix", ["json", "html"])
def test_a_saved_report_opens_whole(explored, saved, suffix):
    x = tripscope.open(saved / f"model.{suffix}")
    assert as_data(x) == as_data(explored)
    assert list(x.stages) == list(explored.stages) and x.summary() == explored.summary()
    for name, stage in explored.stages.items():
        assert [(n.name, n.lines) for n in x.stages[name].nodes] == [(n.name, as_saved(n.lines)) for n in stage.nodes]
    assert [(f.kind, f.lines) for f in x.findings] == [(f.kind, as_saved(f.lines)) for f in explored.findings]
    assert [(each.name, each.passed) for each in x.checks] == [(each.name, each.passed) for each in explored.checks]
    with pytest.raises(tp.TripyException, match="no weights"):
        x.run(stage="network")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("suffix", ["json", "html"])
def test_a_report_that_windows_saved_again_opens_the_same(explored, saved, tmp_path, suffix, encoding):
    text = (saved / f"model.{suffix}").read_text()
    if suffix == "json":
        text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    path = tmp_path / f"COPIE DE MODÈLE.{suffix.upper()}"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert as_data(tripscope.open(str(path))) == as_data(explored)


@pytest.mark.parametrize(("suffix", "cause"), [("json", "cut short"), ("html", "truncated")])
def test_a_truncated_report_is_refused(saved, tmp_path, suffix, cause):
    whole, path = (saved / f"model.{suffix}").read_bytes(), tmp_path / f"cut.{suffix}"
    for length in (500, len(whole) // 2, len(whole) - 9):
        path.write_bytes(whole[:length])
        with pytest.raises(tp.TripyException, match=cause) as caught:
            tripscope.open(path)
        assert caught.value.lines[0][0] == __file__


def test_a_newer_report_is_refused(explored, tmp_path):
    newer = as_data(explored) | {"version": VERSION + 1}
    (tmp_path / "f.json").write_text(json.dumps(newer))
    (tmp_path / "f.html").write_text(page_of(replace(typed_report(explored), version=VERSION + 1)))
    for path in tmp_path.iterdir():
        with pytest.raises(tp.TripyException, match=rf"newer tripscope.*version {VERSION + 1}"):
            tripscope.open(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("f.json", "", "is empty"),
        ("f.json", '{"format": "tripscope-executable"}', "Executable.load"),
        ("f.html", "<html></html>", "not a page that tripscope saved"),
        ("f.py", "1 / 0", "never runs it"),
        ("f.engine", "ftrt", "exportLayerInfo"),
        ("f.csv", "{}", r"\.onnx, .*\.json, .*\.html"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(tp.TripyException, match=cause):
        tripscope.open(tmp_path / name)


def test_wrong_arguments_are_refused(saved):
    for path, options, cause in [
        (saved, {}, "a folder"),
        (saved / "none.json", {}, "No such file"),
        (model, {}, "use explore"),
        (saved / "model.json", {"shapes": {"a": [1]}}, "Only an ONNX model takes shapes"),
        (saved / "model.json", {"which": "other"}, "no report 'other'. It holds: 0 'model'"),
    ]:
        with pytest.raises(tp.TripyException, match=cause):
            tripscope.open(path, **options)


def test_an_input_with_no_tensor_is_refused(explored, tmp_path):
    report = explored.report()
    last_mlir = report["stages"][-3]
    last_mlir["nodes"].append(last_mlir["nodes"][0] | {"tensors": []})
    (tmp_path / "f.json").write_text(json.dumps(report))
    with pytest.raises(tp.TripyException, match="an input has no tensor"):
        tripscope.open(tmp_path / "f.json")


def test_a_page_with_several_reports(explored, tmp_path):
    path = tmp_path / "two.html"
    report = typed_report(explored)
    path.write_text(page_of(report, replace(report, name="second")))
    with pytest.warns(UserWarning, match="0 'model', 1 'second'"):
        assert tripscope.open(path).name == "model"
    assert [tripscope.open(path, which=which).name for which in (0, -1, "second")] == ["model", "second", "second"]


def test_a_trtexec_export_opens_with_its_profile_and_survives_saving(tmp_path):
    graph, profile = write_export(tmp_path, {"first": 0.25, "second": 0.5})
    x = tripscope.open(graph, profile)
    x.save(tmp_path / "again.html")
    again = tripscope.open(tmp_path / "again.html")
    assert [(node.name, node.time_ms) for node in again.stages["engine"].nodes] == [("first", 0.25), ("second", 0.5)]
    assert tripscope.compare(x, again).b.total_ms == 0.75


def test_an_error_shows_the_saved_line_and_no_file_that_the_report_names_is_opened(tmp_path):
    x = tripscope.explore(lambda é: ("été", é + 0.5), np.ones(2, np.int32))
    report = as_data(x)
    os.mkfifo(tmp_path / "pipe")  # opening it would wait for ever
    report["sources"][0]["path"] = str(tmp_path / "pipe")
    (tmp_path / "f.json").write_text(json.dumps(report))
    opened = tripscope.open(tmp_path / "f.json")
    assert str(opened.error) == str(x.error).replace(__file__, str(tmp_path / "pipe"))
    assert as_data(opened) == report


@pytest.mark.parametrize("suffix", ["json", "html"])
@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("tripscope_core.base.json_text.MAX_VALUES", 500, "too many values"),
        ("tripscope_core.base.json_text.MAX_NESTING", 4, "nested too deeply"),
        ("tripscope.sources.saved.validation.MAX_NODES", 10, "nodes, and the limit is 10"),
        ("tripscope.base.reading.MAX_BYTES", 1000, "too large"),
    ],
)
def test_each_limit_holds_for_reports_and_pages(saved, monkeypatch, suffix, limit, value, cause):
    monkeypatch.setattr(limit, value)
    with pytest.raises(tp.TripyException, match=cause):
        tripscope.open(saved / f"model.{suffix}")
