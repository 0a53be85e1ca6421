"""The notebooks, in a real JupyterLab."""

import json
import re

import pytest

from support import ROOT

browser_tools = pytest.importorskip("browser")
from browser import expect, open_tab, selected_nodes, source_line  # noqa: E402

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with browser_tools.jupyter_lab(tmp_path_factory.mktemp("lab")) as started:
        yield started


def notebook_of(path, *cells):
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = json.loads((ROOT / "notebooks" / "tour.ipynb").read_text())
    notebook["cells"] = [blank | {"id": f"cell-{index}", "source": cell} for index, cell in enumerate(cells)]
    path.write_text(json.dumps(notebook))
    return path


@pytest.mark.download
def test_the_softmax_line_of_minilm_selects_the_fused_attention(lab, page):
    """The notebook itself asserts that every stage agrees with onnxruntime, and that the layers lead to lines."""
    lab.run_notebook(page, ROOT / "notebooks" / "minilm.ipynb")
    lab.wait_until_done(page)
    expect(page.locator(".jp-OutputArea", has_text="differs by at most").first).to_contain_text("network")
    explorer = page.locator(".tripscope")
    source_line(explorer, "tp.softmax").click()
    open_tab(explorer, "engine")
    expect(selected_nodes(explorer)).to_have_count(6)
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
    expect(captured.locator("[data-node]")).to_contain_text(["a", "neg"])
    expect(page.locator(".jp-OutputArea", has_text="waiting")).to_be_visible()
    expect(interrupted.get_by_role("tab", name="engine")).to_contain_text("building")
    lab.command(page, "notebook:interrupt-kernel")
    expect(interrupted.get_by_role("alert")).to_contain_text("interrupted")
    expect(page.locator(".jp-OutputArea").last).to_contain_text("alive 3001")
    open_tab(crashed, "network")
    expect(crashed.locator("[data-node]", has_text="floor_div")).to_be_visible()
