"""The notebooks, in a real JupyterLab."""

import importlib.util
import re

import pytest

from support import ROOT

pytest.importorskip("browser")
from browser import expect, leave_overview, notebook_of, open_tab, selected_nodes, source_line

pytestmark = pytest.mark.browser


@pytest.mark.download
def test_the_softmax_line_of_minilm_selects_the_fused_attention(lab, page):
    """The notebook itself asserts that every stage agrees with onnxruntime, and that the layers lead to lines."""
    lab.run_notebook(page, ROOT / "notebooks" / "minilm.ipynb")
    lab.wait_until_done(page)
    expect(page.locator(".jp-OutputArea", has_text="differs by at most").first).to_contain_text("network")
    explorer = page.locator(".tripscope")
    source_line(explorer, "tp.softmax").click()
    open_tab(explorer, "engine")
    expect(explorer.get_by_role("tab", name="engine").locator(".badge")).to_have_text("6")
    expect(selected_nodes(explorer).first).to_be_visible()
    assert all("_gemm_mha_v2" in node.get_attribute("data-node") for node in selected_nodes(explorer).all())
    selected_nodes(explorer).first.click()
    expect(explorer.locator("[data-line][aria-selected=true]")).to_contain_text(["scores =", "weights =", "mixed ="])


def test_the_tour_runs_and_its_widgets_are_independent(lab, page):
    lab.run_notebook(page, ROOT / "notebooks" / "tour.ipynb")
    lab.wait_until_done(page)
    first, second, failed = (page.locator(".tripscope").nth(index) for index in range(3))
    source_line(first, "softmax").click()
    expect(selected_nodes(first)).to_contain_text(["softmax"])
    expect(second.get_by_role("tab", name="engine")).to_have_text(re.compile(r"engine\d"))
    expect(selected_nodes(second)).to_have_count(0)
    expect(failed.locator(".clause.broken")).to_contain_text("other.dtype == self.dtype")

    def background():
        return first.locator(".explorer").evaluate("element => getComputedStyle(element).backgroundColor")

    assert background() == "rgb(255, 255, 255)"
    lab.go_dark(page)
    assert background() == "rgb(23, 25, 29)"


def test_a_crash_and_an_interrupt_leave_the_kernel_and_the_earlier_stages(lab, page, tmp_path):
    notebook = notebook_of(
        tmp_path / "failures.ipynb",
        "import tripscope\ntripscope.capture()\nimport nvtripy as tp\ninfo = tp.InputInfo([8, 8], tp.int32)",
        "tripscope.explore(lambda a: a + tp.Tensor(1) // 0, info)",
        "f = tp.compile(lambda a: -a, args=[info])",
        "def slow(x):\n    for _ in range(1500):\n        x = tp.softmax(x @ x, 1)\n    return x\n\n"
        "x = tripscope.explore(lambda a: slow(a.cast(tp.float32)), info)\ndisplay(x)\n"
        "try:\n    print('wait' + 'ing')\n    x.stages['engine']\nexcept KeyboardInterrupt:\n    pass",
        "print('alive', len(x.stages['network'].nodes))",
    )
    lab.run_notebook(page, notebook)
    crashed, captured, interrupted = (page.locator(".tripscope").nth(index) for index in range(3))
    expect(crashed.get_by_role("alert")).to_contain_text("builder crashed")
    expect(crashed.locator(".fault").first).to_be_visible()
    expect(leave_overview(captured).locator("[data-node]")).to_contain_text(["a", "neg"])
    expect(page.locator(".jp-OutputArea", has_text="waiting")).to_be_visible()
    expect(interrupted.get_by_role("tab", name="engine")).to_contain_text("building")
    lab.command(page, "notebook:interrupt-kernel")
    expect(interrupted.get_by_role("tab", name="engine")).to_contain_text("cancelled")
    expect(interrupted.get_by_role("alert")).to_be_empty()
    expect(page.locator(".jp-OutputArea").last).to_contain_text("alive 3001")
    open_tab(crashed, "network")
    expect(crashed.locator("[data-node]", has_text="floor_div")).to_be_visible()


def test_python_and_the_views_share_the_selection_inside_another_widget(lab, page, tmp_path):
    notebook = notebook_of(
        tmp_path / "linked.ipynb",
        "import ipywidgets, tripscope\nfrom tripscope import tp\n"
        "def f(a):\n    b = tp.exp(a)\n    return tp.sin(b)\n"
        "x, label = tripscope.explore(f, tp.InputInfo([4], tp.float32)), ipywidgets.Label()\n"
        "x.selection = {'line': 4}\n"
        "def follow(change):\n    label.value = 'now ' + x.selected('trace')[0].name\n"
        "x.widget.observe(follow, 'selection')\n"
        "ipywidgets.VBox([label, x.widget])",
    )
    lab.run_notebook(page, notebook)
    explorer = page.locator(".tripscope")
    expect(selected_nodes(explorer)).to_contain_text(["exp"])
    source_line(explorer, "return tp.sin").click()
    expect(page.locator(".widget-label", has_text="now")).to_have_text("now %t1")


def test_the_notebook_keeps_its_keys_and_its_wheel_and_shows_text_with_no_kernel(lab, page, tmp_path):
    notebook = notebook_of(
        tmp_path / "keys.ipynb",
        "import tripscope\nfrom tripscope import tp\n"
        "def f(a):\n    for _ in range(20):\n        a = tp.exp(a)\n    return a\n"
        "tripscope.explore(f, tp.InputInfo([4], tp.float32))",
        "print('\\n' * 80, 'ran' + ' again')",
    )
    lab.run_notebook(page, notebook)
    lab.wait_until_done(page)
    explorer, fallback = page.locator(".tripscope"), page.locator("pre[class^=tripscope-fallback]")
    expect(explorer.get_by_role("tab", name="engine")).to_have_text(re.compile(r"engine\d"))
    expect(fallback).to_be_hidden()

    canvas = leave_overview(explorer).locator(".canvas")
    page.mouse.move(0, 0)
    canvas.hover()
    top = canvas.bounding_box()["y"]
    page.mouse.wheel(0, 100)
    page.wait_for_function("([e, top]) => e.getBoundingClientRect().y < top", arg=[canvas.element_handle(), top])
    assert canvas.evaluate("element => element.scrollTop") == 0

    explorer.get_by_role("searchbox").click()
    page.keyboard.type("add")  # in a notebook, these add a cell and delete one
    page.keyboard.press("Escape")
    canvas.press("a")
    expect(page.locator(".jp-Cell")).to_have_count(2)
    page.keyboard.press("Control+Enter")
    expect(page.locator(".jp-InputPrompt").first).to_contain_text("3")

    expect(fallback).to_contain_text("engine 1")
    lab.command(page, "docmanager:save")
    page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.reload()
    expect(page.locator(".jp-OutputArea", has_text="the layers that they became").first).to_be_visible()


MODULE = """\
import pathlib, time, torch, tripscope

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = torch.nn.Linear(4, 4)

    def forward(self, x):
        while not pathlib.Path("export").exists():
            time.sleep(0.05)
        return self.fc(x).relu()

tripscope.explore(Net().eval(), torch.ones(2, 4))"""


def test_a_pytorch_module_shows_its_progress_and_then_its_source(lab, page, tmp_path):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    lab.run_notebook(page, notebook_of(tmp_path / "module.ipynb", MODULE))
    explorer = page.locator(".tripscope")
    expect(explorer.locator(".verdict")).to_contain_text("The engine is still to come")
    expect(explorer.locator(".source")).to_have_count(0)
    (lab.folder / "export").touch()
    expect(source_line(explorer, "self.fc(x)")).to_be_in_viewport()
    expect(explorer.locator(".verdict")).to_contain_text("Built")
    explorer.get_by_role("button", name="Modules", exact=True).click()
    explorer.get_by_role("treeitem", name="fc").click()
    expect(selected_nodes(explorer).first).to_contain_text("linear")
