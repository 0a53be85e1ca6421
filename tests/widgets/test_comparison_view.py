"""Two builds side by side, as a page and in JupyterLab. The times here are arbitrary."""

import numpy as np
import pytest
from playwright.sync_api import expect

import tripscope
from browser import notebook_of, selected_nodes
from exports import SMALL_MS, explore_block, layer, open_written, small_graph, tensor
from support import ROOT
from tripscope import tp

pytestmark = pytest.mark.browser


def show(page, comparison, folder):
    comparison.save(folder / "comparison.html")
    page.goto((folder / "comparison.html").as_uri())
    return page.get_by_role("region", name="Engine a"), page.get_by_role("region", name="Engine b")


def test_regressions_come_first_and_select_their_layers_in_both_engines(page, tmp_path):
    (tmp_path / "a").mkdir(), (tmp_path / "b").mkdir()
    before = open_written(tmp_path / "a", small_graph(), SMALL_MS)
    after = open_written(tmp_path / "b", small_graph(), [0.25, 0.25, 0.0, 0.625, 0.5])
    engines = show(page, tripscope.compare(before, after), tmp_path)
    expect(page.locator(".changes h3")).to_contain_text(["Regressions", "Improvements"])
    expect(page.locator(".change .head b")).to_have_text(["+375 µs", "+125 µs", "−750 µs"])
    page.locator(".change").first.click()
    for engine, time in zip(engines, ["125 µs", "500 µs"], strict=True):
        expect(selected_nodes(engine)).to_have_attribute("data-node", "__myl_MaxSubExpSumDiv_myl0_2")
        expect(engine.locator(".layers h3")).to_have_text(f"1 layer, {time}")
    engines[1].locator("[data-node='fc_myl0_1']").click()
    expect(engines[0].locator("[data-node='fc_myl0_1']")).to_have_attribute("aria-selected", "true")
    expect(page.locator(".change[aria-selected=true] b")).to_have_text("+125 µs")
    assert tripscope.open(tmp_path / "comparison.html", which=1).timings.total_ms == after.timings.total_ms


def test_a_line_selects_its_layers_in_both_precisions_and_the_error_is_shown(page, tmp_path):
    full, half = explore_block(tp.float32), explore_block(tp.float16)
    full.examples = [np.random.default_rng(0).standard_normal((4, 16, 64))]
    comparison = tripscope.compare(full, half)
    assert 1e-5 < comparison.error < 1e-2 and tripscope.compare(half, full).error is None
    engines = show(page, comparison, tmp_path)
    expect(page.locator(".figures thead th")).to_contain_text(["layers", "weights", "activations", "output error"])
    expect(page.locator(".figures .shares")).to_have_text(["float32 100%", "float16 100%"])
    page.get_by_role("button", name="Source").click()
    page.locator("[data-line]", has_text="hidden = self.up(x)").click(position={"x": 10, "y": 8})
    for engine, precision in zip(engines, ["float32", "float16"], strict=True):
        expect(engine.locator(".layers .chip").first).to_contain_text(precision)
    assert "def explore_block" not in str(tripscope.open(tmp_path / "comparison.html", which=0).report()["sources"])


def test_it_displays_in_a_notebook(lab, page, tmp_path):
    setup = f"import sys\nsys.path.insert(0, {str(ROOT / 'tests')!r})\nfrom exports import *"
    cell = "tripscope.compare(explore_block(tp.float32), explore_block(tp.float16))"
    lab.run_notebook(page, notebook_of(tmp_path / "compare.ipynb", setup, cell))
    page.locator(".change").first.click()
    expect(selected_nodes(page.get_by_role("region", name="Engine b")).first).to_be_visible()
    expect(page.locator(".tripscope-comparison")).to_be_hidden()


def test_a_layer_of_unknown_precision_counts_in_the_shares(page, tmp_path):
    moves = layer("copy", "Reformat", [tensor("x", [4])], [tensor("y", [4])])
    x = open_written(tmp_path, {"Layers": [moves, layer("wait", "wait", [], [])], "Bindings": ["x", "y"]}, [0.5, 0.25])
    show(page, tripscope.compare(x, x), tmp_path)
    expect(page.locator(".figures .shares")).to_have_text(["float16 50.0%"] * 2)
