"""Converting from the explorer."""

import pytest

pytest.importorskip("browser")
from browser import expect, notebook_of, open_tab, source_line

pytestmark = pytest.mark.browser
MODEL = """\
import numpy as np, tripscope
from tripscope import tp
rng = np.random.default_rng(0)
weight = tp.Tensor(rng.normal(0, 0.1, (64, 64)).astype(np.float32))
def f(a):
    a = tp.relu(a @ weight) @ weight  # the casts that these get shift the positions of all later nodes
    squares = a * a
    scaled = a * tp.rsqrt(tp.mean(squares, -1, keepdim=True))
    return scaled @ weight
x = tripscope.explore(f, rng.normal(0, 600, (8, 64)).astype(np.float32))
x"""
WITHOUT_EXAMPLES = "tripscope.explore(f, tp.InputInfo([8, 64], tp.float32))"


def test_one_button_converts_and_marks_the_kept_lines(lab, page, tmp_path):
    cells = [MODEL, WITHOUT_EXAMPLES, "x.converted and x.converted.save('converted.html')"]
    lab.run_notebook(page, notebook_of(tmp_path / "convert.ipynb", *cells))
    explorer, bare = page.locator(".tripscope").nth(0), page.locator(".tripscope").nth(1)
    expect(explorer.locator(".overview")).to_contain_text("trtexec --onnx=")  # as the summary ends
    explorer.get_by_role("button", name="Convert to float16").click()
    expect(explorer.locator(".conversion")).to_contain_text("Converted to float16")
    remark = source_line(explorer, "squares = a * a").locator("+ .remarks")
    expect(remark).to_contain_text("kept in float32")
    expect(remark).to_contain_text("reaches")
    expect(source_line(explorer, "scaled @ weight").locator("+ .remarks", has_text="kept")).to_have_count(0)
    explorer.locator(".kept").get_by_role("button", name="squares = a * a").click()
    expect(source_line(explorer, "squares = a * a")).to_have_attribute("aria-selected", "true")

    bare.get_by_role("button", name="Convert to float16").click()
    expect(bare.locator(".refusal")).to_contain_text("examples")

    page.locator(".jp-Cell .cm-content").last.click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".jp-InputPrompt").last).to_contain_text("4")
    page.goto((lab.folder / "converted.html").as_uri())
    expect(source_line(page, "squares = a * a").locator("+ .remarks")).to_contain_text("kept in float32")
    error = page.locator(".overview .tiles button", has_text="error in float16").locator("b").text_content()
    open_tab(page, "convert")
    expect(page.locator(".conversion .tiles b").first).to_have_text(error)
    expect(page.locator(".conversion")).to_contain_text("of 1% allowed")
    expect(page.get_by_role("button", name="Convert to")).to_have_count(0)
    page.locator(".kept").get_by_role("button", name="squares = a * a").click()
    expect(page.locator("[data-line][aria-selected=true]")).to_contain_text(["squares = a * a"])
    expect(page.locator("[data-line][aria-selected=true]")).to_have_count(1)
