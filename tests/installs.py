"""Installs the last commit into new environments, away from the checkout and with no Node, and uses it there.

It takes minutes, so it runs only when named: `pytest tests/installs.py`. It needs python3.11 and python3.12 on PATH.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from browser import expect, jupyter_lab, notebook_of, open_tab, selected_nodes, source_line
from small_files import write_onnx
from support import ROOT

pytestmark = pytest.mark.browser

MODEL = """\
def model(a):
    scores = a @ a
    return tp.softmax(scores, -1)
"""
SCRIPT = f"""\
import nvtripy as tp
{MODEL}
f = tp.compile(model, args=[tp.InputInfo([2, 2], tp.float32)])
print(f(tp.ones([2, 2]).eval()).tolist())
"""


def run(*command, status=0):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, clone)
    (built,) = folder.iterdir()
    return built


@pytest.fixture
def elsewhere(tmp_path, monkeypatch, wheel):
    """An empty working directory, and a PATH with every program but Node's. Yields the place for an environment."""
    programs, work = tmp_path / "bin", tmp_path / "mes modèles"
    programs.mkdir()
    work.mkdir()
    for program in (each for folder in os.get_exec_path() for each in Path(folder).glob("*")):
        if not re.match(r"node|np[mx]$|corepack", program.name) and not (programs / program.name).is_symlink():
            (programs / program.name).symlink_to(program)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(work)
    assert not shutil.which("node") and not shutil.which("npm")
    yield tmp_path / "venv"
    shutil.rmtree(tmp_path / "venv", ignore_errors=True)


def install(venv, version, *requirements):
    run(f"python{version}", "-m", "venv", venv)
    run(venv / "bin" / "pip", "install", *requirements)
    assert run(venv / "bin" / "python", "-c", "import tripscope; print(tripscope.__file__)").startswith(str(venv))
    Path("script.py").write_text(SCRIPT)
    return venv / "bin"


def assert_linked(explorer, stage):
    source_line(explorer, "tp.softmax").click()
    open_tab(explorer, stage)
    expect(selected_nodes(explorer).first).to_be_visible()


def assert_the_command_works(programs, page):
    assert "FAILED" not in run(programs / "tripscope", "doctor")
    assert "[[0.5, 0.5], [0.5, 0.5]]" in run(programs / "tripscope", "script.py", "-o", "script.html")
    assert "-> engine" in run(programs / "tripscope", write_onnx("m.onnx"), "-o", "m.json")
    assert "-> engine" in run(programs / "tripscope", "m.json")
    page.goto(Path("script.html").absolute().as_uri())
    assert_linked(page, "engine")


def assert_the_widget_works(programs, page, application, route):
    cells = ["import numpy as np\nfrom tripscope import tp", f"%%tripscope\n{MODEL}\nmodel(np.eye(8, dtype='float32'))"]
    notebook_of(Path("n.ipynb"), *cells)
    with jupyter_lab(Path.cwd(), programs / "python", application) as server:
        page.goto(f"{server.url}{route}/n.ipynb?token={server.token}")
        is_idle = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        page.wait_for_function(is_idle, timeout=120_000)
        server.command(page, "notebook:run-all-cells")
        assert_linked(page.locator(".tripscope"), "engine")
        page.screenshot(path=f"{application}.png")


def test_a_wheel_on_python_3_11_with_jupyterlab_and_then_without_tensorrt(elsewhere, wheel, page):
    programs = install(elsewhere, "3.11", f"{wheel}[lab]")
    assert_the_command_works(programs, page)
    assert_the_widget_works(programs, page, "jupyterlab", "lab/tree")

    run(programs / "pip", "uninstall", "--yes", *re.findall(r"(?m)^tensorrt\S*", run(programs / "pip", "list")))
    said = run(programs / "tripscope", "script.py", "-o", "script.html", status=1)
    assert "[[0.5, 0.5], [0.5, 0.5]]" in said and "stops at MLIR" in said and "Traceback" not in said
    page.goto(Path("script.html").absolute().as_uri())
    assert_linked(page, "mlir")
    said = run(programs / "tripscope", "m.onnx", "-o", "m.html", status=1)
    assert "TensorRT is missing" in said and "Wrote m.html" in said
    assert "-> engine" in run(programs / "tripscope", "m.json")
    assert "FAILED" not in run(programs / "tripscope", "doctor")


def test_a_git_url_on_python_3_12_with_notebook_7(elsewhere, clone, page):
    programs = install(elsewhere, "3.12", f"git+{clone.as_uri()}", "notebook>=7,<8")
    assert_the_command_works(programs, page)
    assert_the_widget_works(programs, page, "notebook", "notebooks")
