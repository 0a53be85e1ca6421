"""Programs written for nvtripy, and saving."""

import json
import subprocess
import sys
import zlib

import numpy as np
import pytest

import tripscope
from tripscope import tp
from tripscope.api.opening import open_all
from tripscope.command.main import main
from tripscope_core.base.files import replacing

SCRIPT = """\
import sys
import nvtripy as tp
from nvtripy.types import ShapeLike
from helper import double

def first(x):
    return tp.relu(x)  # café

if __name__ == "__main__":
    f = tp.compile(first, args=[tp.InputInfo([2], tp.float32)])
    tp.compile(double, args=[tp.InputInfo([2], tp.int32)])
    print(sys.argv[1:], f(tp.Tensor([-1.0, 2.0]).eval()).tolist())
"""


def reports_in(path):
    return [x.report() for x in open_all(path, {})]


@pytest.mark.parametrize(
    "content",
    [
        SCRIPT.encode(),
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        f"# coding: latin-1\n{SCRIPT}".encode("latin-1"),
    ],
    ids=["plain", "windows", "latin-1"],
)
def test_the_command_reports_every_compile_of_an_unchanged_script(tmp_path, content):
    folder = tmp_path / "mon modèle"
    folder.mkdir()
    (folder / "script.py").write_bytes(content)
    (folder / "helper.py").write_text("def double(x):\n    return x + x\n")
    command = [sys.executable, "-m", "tripscope", "mon modèle/script.py", "-o", "report.html", "--", "-o", "x"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert (
        "['-o', 'x'] [0.0, 2.0]" in result.stdout
        and "first: trace 1 -> mlir 1 -> network 1 -> engine 1" in result.stdout
    )
    reports = reports_in(tmp_path / "report.html")
    assert [(report["name"], report["stages"][-1]["status"]) for report in reports] == [
        ("first", "ready"),
        ("double", "ready"),
    ]
    assert "    return tp.relu(x)  # café" in reports[0]["sources"][0]["lines"]


def test_a_script_that_fails_still_gets_its_page(tmp_path, capsys):
    script, page = tmp_path / "script.py", tmp_path / "report.html"
    script.write_text("import nvtripy as tp\ntp.compile(lambda x: -x + 0.5, args=[tp.InputInfo([2], tp.int32)])\n")
    assert main([str(script), "-o", str(page)]) == 1
    assert "^^^^^^^^" in capsys.readouterr().err
    assert "not cast to int32" in reports_in(page)[0]["error"]["message"]
    assert "nvtripy" not in sys.modules


def test_a_script_with_nothing_to_report_writes_no_page(tmp_path, capsys):
    script = tmp_path / "script.py"
    script.write_text("import nvtripy\n")
    assert main([str(script), "-o", str(tmp_path / "report.html")]) == 1
    assert "called no tp.compile" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [script]


def test_capturing_again_replaces_the_earlier_capture():
    first = tripscope.capture()
    with tripscope.capture() as second:
        import nvtripy

        nvtripy.compile(tp.exp, args=[tp.InputInfo([2], tp.float32)])
    assert (len(first.explorations), len(second.explorations)) == (0, 1)
    with pytest.raises(ImportError):
        import nvtripy


def test_importing_loads_nothing_heavy():
    code = "import sys; from tripscope import *; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    heavy = {"jaxlib", "tensorrt_rtx", "onnx", "torch", "anywidget", "IPython", "cupy", "scipy"}
    assert "tripscope_core" in loaded and not loaded & heavy


def test_saving_each_format(tmp_path):
    x = tripscope.explore(tp.exp, np.ones(2, np.float32))
    for suffix in ("html", "json", "mlir", "engine"):
        x.save(tmp_path / f"f.{suffix}")
    report = json.loads((tmp_path / "f.json").read_text())
    assert [report] == reports_in(tmp_path / "f.html")
    assert (report["version"], [stage["name"] for stage in report["stages"]]) == (2, list(x.stages))
    assert (tmp_path / "f.mlir").read_text() == x.stages["mlir:cse"].text.replace(__file__, "test_scripts.py")
    plan = (tmp_path / "f.engine").read_bytes()
    assert report["stages"][-1]["plan_digest"] == f"{len(plan)}-{zlib.crc32(plan):08x}"
    for path, cause in [("f.png", "Cannot save as .png"), ("missing/f.json", "No such file")]:
        with pytest.raises(tp.TripyException, match=cause):
            x.save(tmp_path / path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "f.json"
    path.write_text("old")
    with pytest.raises(tp.TripyException, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
