"""The command: its files, its summaries and its exit status."""

import functools
import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import tripscope
from small_files import write_export, write_onnx
from support import ROOT, no_gpu
from tripscope.command.main import main
from tripscope.report.kinds import KINDS
from tripscope_core.network.layers import LAYERS
from tripscope_core.trace import prims

COMMAND = [sys.executable, "-m", "tripscope"]
SCRIPT = """\
import os, subprocess
import nvtripy as tp
print("from Python")
subprocess.run(["echo", "from a child"])
os.chdir("/")
def halve(x):
    return tp.log(x) / int(x.shape[0])
tp.compile(halve, args=[tp.InputInfo([(1, 2, 4)], tp.float32)])
"""


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, shared_cache):
    (tmp_path / "mes modèles").mkdir()
    monkeypatch.chdir(tmp_path / "mes modèles")
    monkeypatch.setenv("TRIPSCOPE_CACHE_DIR", str(shared_cache))
    monkeypatch.delenv("TRIPSCOPE_CACHE_MB")


@pytest.fixture
def run(capfd):
    def run(line):
        before = set(psutil.Process().children())
        status = main([*line.split(), "--json"])
        summary = json.loads(capfd.readouterr().out)
        assert set(psutil.Process().children()) <= before
        assert summary["status"] == status and bool(summary["failures"]) == bool(status)
        return summary

    return run


def test_an_onnx_model_with_shapes_examples_and_several_outputs(run):
    write_onnx("m.onnx")
    np.savez("zeros.npz", x=np.zeros((2, 4), np.float32))
    summary = run("m.onnx --shape x=1x4,2x4,16x4 --examples zeros.npz -o m.html -o m.dot -o m.engine --fail-on error")
    (model,) = summary["models"]
    assert (summary["status"], summary["written"]) == (3, ["m.html", "m.dot", "m.engine"])
    sizes = {name: len(stage.nodes) for name, stage in tripscope.open("m.html").stages.items()}
    assert {stage["name"]: stage["nodes"] for stage in model["stages"]} == sizes and sizes["onnx"] == 1
    assert [(each["kind"], each["severity"]) for each in model["findings"]] == [("non-finite", "error")]
    assert (model["error"], model["layers_ms"], model["latency_ms"]) == (None, None, None)
    assert "16" in tripscope.open("m.html").report()["stages"][1]["nodes"][0]["attributes"]["accepts"]
    assert run("m.html --fail-on non-finite")["models"] == summary["models"]


def test_a_second_command_reads_the_engine_from_the_cache_and_ends_its_builder(run, engine_cache):
    write_onnx("m.onnx")
    subprocess.run([*COMMAND, "m.onnx", "-o", "first.json", "--quiet"], check=True)
    assert run("m.onnx -o second.json")["status"] == 0
    first, second = (tripscope.open(name).stages["engine"] for name in ("first.json", "second.json"))
    assert first.text == second.text and ["from the cache" in each.summary for each in (first, second)] == [False, True]


def test_a_model_that_the_parser_refuses_still_gets_its_page(run):
    write_onnx("m.onnx", "y = Det(x)")
    summary = run("m.onnx -o m.engine -o m.html")
    assert (summary["status"], summary["written"]) == (1, ["m.html"])
    assert [stage["status"] for stage in summary["models"][0]["stages"]] == ["ready", "failed", "skipped"]
    assert "Det" in tripscope.open("m.html").error.message


def test_quiet_prints_all_that_is_wrong_and_nothing_else(capfd):
    assert main([write_onnx("m.onnx", "y = Det(x)"), "--quiet"]) == 1
    out, err = capfd.readouterr()
    assert not out and re.fullmatch(r"error: m: TensorRT does not support 1 node.*\nDet.*\n.*limit.*\nMend: .*\n", err)


@pytest.mark.parametrize(("folder", "file"), [("alice/work", "../s.py"), ("alice", "s.py"), ("jobs", "~/s.py")])
def test_the_summary_leads_to_each_file_without_naming_the_user(run, tmp_path, monkeypatch, folder, file):
    (tmp_path / "alice/work").mkdir(parents=True)
    (tmp_path / "jobs").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    monkeypatch.chdir(tmp_path / folder)
    script = tmp_path / "alice/s.py"
    script.write_text(SCRIPT + "tp.compile(lambda x: x @ x, args=[tp.InputInfo([2, 3], tp.float32)])")
    summary = run(str(script))
    halve, product = summary["models"]
    assert halve["findings"][0]["lines"][0] == {"file": file, "line": 7}
    assert product["error"]["lines"][0] == {"file": file, "line": 9}
    assert Path(file).expanduser().samefile(script) and "s.py failed." in summary["failures"]
    assert "alice" not in json.dumps(summary)


def test_the_summary_has_only_the_name_of_a_file_that_is_on_another_machine(run):
    Path("s.py").write_text(SCRIPT)
    run("s.py -o s.json")
    report = json.loads(Path("s.json").read_text())
    report["sources"][0]["path"] = "/home/bob/models/net.py"
    Path("s.json").write_text(json.dumps(report))
    assert run("s.json")["models"][0]["findings"][0]["lines"][0] == {"file": "net.py", "line": 7}


def test_a_function_that_failed_does_not_keep_the_others_from_their_examples(run):
    broken = "try: tp.compile(lambda y: y @ y, args=[tp.InputInfo([2, 3], tp.float32)])\nexcept Exception: pass"
    Path("s.py").write_text(SCRIPT + broken)
    np.savez("x.npz", x=np.full(2, -1, np.float32), y=np.ones((2, 3), np.float32))
    summary = run("s.py --examples x.npz")
    assert "non-finite" in [each["kind"] for each in summary["models"][0]["findings"]]
    assert summary["failures"] == [f"<lambda>: {summary['models'][1]['error']['message'].splitlines()[0]}"]


def test_profile_refuses_an_output_that_it_cannot_write_before_it_measures(run, capfd):
    run(f"{write_onnx('m.onnx')} -o m.engine")
    for output in (".", "absent/profile.json", "m.engine"):
        assert main(["profile", "m.engine", "-o", output]) == 1 and "must be a new file" in capfd.readouterr().err


def test_failing_on_divergence_compares_the_stages(run, monkeypatch):
    Path("s.py").write_text(SCRIPT)
    np.savez("x.npz", x=np.full(2, 3, np.float32))
    assert "without example values" in run("s.py --fail-on divergence")["failures"][0]
    assert run("s.py --examples x.npz --fail-on divergence")["status"] == 0
    monkeypatch.setitem(LAYERS, prims.DIV, lambda writer, op, a, b, right=LAYERS[prims.DIV]: right(writer, op, b, a))
    for line in ("s.py --examples x.npz -o s.json", "s.json"):
        assert run(f"{line} --fail-on divergence")["failures"] == ["halve has findings: 1 divergence."]


def test_examples_that_stop_early_do_not_pass_a_check_of_their_values(run, monkeypatch):
    np.savez("x.npz", x=np.full(2, 3, np.float32))
    lines = "def f(x):\n    return tp.log(-(x[None] * x[:, None]))\ntp.compile(f, args=[tp.InputInfo([2], tp.float32)])"
    Path("s.py").write_text(f"import nvtripy as tp\n{lines}")
    assert run("s.py --examples x.npz --fail-on non-finite")["status"] == 3
    monkeypatch.setattr(tripscope.tp.config, "interpreter_max_bytes", 12)
    summary = run("s.py --examples x.npz --fail-on non-finite")
    assert summary["status"] == 1 and "do not run to the end" in summary["failures"][0]
    assert run("s.py --examples x.npz --fail-on non-finite,run-failed")["status"] == 3


def test_findings_fail_by_severity_or_by_kind(run):
    Path("s.py").write_text(SCRIPT)
    (model,) = run("s.py -o s.json")["models"]
    assert model["findings"][0]["lines"][0] == {"file": "s.py", "line": 7}
    expected = {"error": 0, "extension": 0, "warning": 3, "note": 3, "any": 3, "extension,frozen-dim": 3}
    assert {what: run(f"s.json --fail-on {what}")["status"] for what in expected} == expected
    assert "without example values" in run("s.json --fail-on non-finite")["failures"][0]
    for value, status in [(1, 0), (-1, 3)]:
        np.savez("x.npz", x=np.full(2, value, np.float32))
        assert run("s.py --examples x.npz --fail-on non-finite")["status"] == status


@pytest.mark.parametrize(("ms", "more", "status"), [(0.5, "", 0), (1.05, "", 0), (1.06, "", 3), (1.06, "10%", 0)])
def test_a_slowdown_against_a_saved_report(run, ms, more, status):
    write_export(Path("old"), {"a": 0.5, "b": 0.5})
    write_export(Path("new"), {"a": ms / 2, "b": ms / 2})
    assert run("old/graph.json --profile old/profile.json -o old.html")["models"][0]["layers_ms"] == 1
    summary = run(f"new/graph.json --profile new/profile.json --baseline old.html {more and '--max-slowdown'} {more}")
    assert summary["status"] == status
    assert summary["models"][0]["baseline"]["slowdown"] == pytest.approx(ms - 1)


def test_a_check_that_cannot_be_made_fails(run):
    write_export(Path(), {"a": 1.0})
    run("graph.json --profile profile.json -o timed.json")
    Path("times.json").write_text('[{"computeMs": 1.0}]')
    for line, cause in [
        ("graph.json --baseline timed.json", "has no times to compare"),
        ("timed.json --baseline graph.json", "baseline graph.json has no times"),
        ("graph.json --profile times.json --baseline timed.json", "both a latency"),
        ("graph.json --profile timed.json", "not a profile"),
        ("profile.json", "swapped"),
    ]:
        summary = run(line)
        assert summary["status"] == 1 and cause in summary["failures"][0], line


@no_gpu
def test_measuring_with_no_gpu_fails_and_keeps_the_page(run):
    summary = run(f"{write_onnx('m.onnx')} --measure -o m.html")
    assert (summary["status"], summary["written"]) == (1, ["m.html"]) and "cannot be timed" in summary["failures"][0]


@pytest.mark.gpu
def test_measuring_against_a_baseline(run):
    assert run(f"{write_onnx('m.onnx')} --measure -o base.json")["models"][0]["latency_ms"] > 0
    summary = run("m.onnx --measure --baseline base.json --max-slowdown 1000")
    assert (summary["status"], summary["models"][0]["baseline"]["timed_by"]) == (0, "latency")


def test_examples_are_never_unpickled(run):
    np.savez("objects.npz", x=np.array([{}], object))
    Path("text.npz").write_text("x")
    for name in ("objects.npz", "text.npz"):
        assert "np.savez" in run(f"{write_onnx('m.onnx')} --examples {name}")["failures"][0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("none.onnx", "does not exist"),
        ("graph.json -o ./graph.json", "would be overwritten"),
        ("graph.json --profile profile.json -o profile.json", "would be overwritten"),
        ("graph.json -o none/a.html", "folder that exists"),
        ("graph.json -o a.png", "must end in"),
        ("graph.json --shape x=1x2", "for an .onnx or a .pt2 file"),
        ("m.onnx --shape x=1,2", "ids=1x128"),
        ("m.onnx --shape x=1,2x2,3", "different ranks"),
        ("m.onnx --shape x=1 --shape x=2", "twice"),
        ("m.onnx --fail-on nonfinite", "Did you mean non-finite?"),
        ("m.onnx --max-slowdown 3", "needs --baseline"),
        ("m.onnx --baseline graph.json --max-slowdown nan", "invalid percentage"),
        ("m.onnx -- 1", "only a script"),
    ],
)
def test_mistakes_are_refused_before_any_work(capsys, line, cause):
    write_export(Path(), {"a": 1.0})
    write_onnx("m.onnx")
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(("words", "text"), [([], "exit status"), (["doctor"], "machine"), (["profile"], "ENGINE")])
def test_help(capsys, words, text):
    with pytest.raises(SystemExit, match="0"):
        main([*words, "--help"])
    assert text in capsys.readouterr().out


def test_the_arguments_know_what_the_library_does():
    source = "".join(path.read_text() for root in ("core", "explorer") for path in (ROOT / root).rglob("*.py"))
    kinds = set(re.findall(r'\b(?:of_kind\(|note\(|Fault\(|Remark\([^,]+,)\s*"([a-z-]+)",', source))
    assert {"non-finite", "frozen-dim"} <= kinds <= set(KINDS), "--fail-on must take each kind"


def test_an_ascii_terminal_a_full_disk_and_a_reader_that_leaves():
    write_export(Path(), {"écran \x1b[2J": 1.0})
    command = [*COMMAND, "graph.json", "--profile", "profile.json"]
    result = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True)
    assert rb"\xe9cran" in result.stdout and b"\x1b" not in result.stdout and not result.stderr
    with open("/dev/full", "w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"error: Could not print the summary: No space left on device.\n")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_terminal_shows_progress_and_an_interrupt_leaves_nothing(tmp_path):
    stall = "import sys, time\nif 'worker' in sys.orig_argv[-1]: time.sleep(60)"  # or the build may end first
    (tmp_path / "sitecustomize.py").write_text(stall)
    write_onnx("m.onnx")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "TRIPSCOPE_CACHE_MB": "0", "PYTHONPATH": str(tmp_path)}
    command = [*COMMAND, "m.onnx", "-o", "m.html"]
    heed_interrupts = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores them
    with subprocess.Popen(command, stderr=theirs, env=environment, preexec_fn=heed_interrupts) as process:
        os.close(theirs)
        shown = b""
        while not re.search(rb"\d s  m: ", shown):
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert (shown + os.read(ours, 10_000)).endswith(b"\r\x1b[Ktripscope: interrupted\r\n")
    os.close(ours)
    assert os.listdir() == ["m.onnx"]


def test_a_script_with_a_capture_of_its_own_and_several_models(run):
    compiles = "".join(f"    tp.compile(tp.{op}, args=[tp.InputInfo([2], tp.float32)])\n" for op in ("exp", "log"))
    Path("s.py").write_text(f"import tripscope, nvtripy as tp\nwith tripscope.capture():\n{compiles}")
    summary = run("s.py -o s.json -o s.html --no-source")
    assert (summary["written"], summary["failures"]) == (
        ["s.html"],
        ["A .json file is for one model, and there are 2."],
    )
    assert [model["name"] for model in run("s.html")["models"]] == ["exp", "log"]
    assert [source["lines"] for source in tripscope.open("s.html", which="log").report()["sources"]] == [[]]
