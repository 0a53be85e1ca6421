"""The views, on a saved page."""

import numpy as np
import pytest

import tripscope
from support import run_code
from tripscope import tp

pytest.importorskip("playwright")
from browser import expect, open_tab, selected_nodes, source_line

pytestmark = pytest.mark.browser
VECTOR = tp.InputInfo([4], tp.float32)
CODE = """\
def shift(x):
    return "𝛼" and tp.exp(x) + 1

def f(x):
    y = shift(x)
    return tp.sin(y)
"""


@pytest.fixture
def show(page, tmp_path):
    def saved_and_opened(saveable):
        saveable.save(tmp_path / "page.html")
        page.context.set_offline(True)
        page.goto((tmp_path / "page.html").as_uri())
        return page.locator(".tripscope")

    return saved_and_opened


def explore(code, *args, **options):
    return tripscope.explore(run_code(code, "<cell>", {"tp": tp, "np": np})["f"], *args, **options)


def selected_lines(explorer):
    return explorer.locator("[data-line][aria-selected=true]")


def test_a_line_selects_its_nodes_in_every_stage_as_graph_and_as_text(show):
    x = explore(CODE, VECTOR)
    explorer = show(x)
    explorer.locator("[data-line='2']").click()
    for mode in ("Text", "Graph"):
        explorer.get_by_role("button", name=mode).click()
        for name, stage in x.stages.items():
            open_tab(explorer, name)
            expected = {node.name for node in stage.nodes if ("<cell>", 2) in node.lines}
            expect(selected_nodes(explorer)).to_have_count(len(expected))
            assert {node.get_attribute("data-node") for node in selected_nodes(explorer).all()} == expected != set()
    open_tab(explorer, "checks")
    expect(explorer.locator(".check[aria-selected=true]")).to_contain_text(["tp.exp", "a + b"])


def test_a_node_selects_its_expression_marks_its_callers_and_says_why_it_exists(show):
    explorer = show(explore(CODE, VECTOR))
    explorer.locator("[data-node='%t0']").click()
    expect(selected_lines(explorer)).to_have_attribute("data-line", "2")
    assert "".join(explorer.locator(".expression").all_text_contents()) == "tp.exp(x)"
    expect(explorer.locator(".caller")).to_have_attribute("data-line", "5")
    explorer.locator("[data-node]", has_text="reshape").click()
    expect(explorer.locator(".inspector")).to_contain_text("give the right operand of `+` the rank of the left")
    explorer.locator(".lineage .chip").last.click()
    expect(explorer.get_by_role("tab", name="network")).to_have_attribute("aria-selected", "true")


def test_the_keyboard_moves_the_selection_and_the_tabs(show, page):
    explorer = show(explore(CODE, VECTOR))
    explorer.get_by_role("listbox", name="Source").press("ArrowDown")
    page.keyboard.press("ArrowDown")
    expect(selected_lines(explorer)).to_contain_text("y = shift(x)")
    page.keyboard.press("Escape")
    expect(selected_lines(explorer)).to_have_count(0)
    explorer.get_by_role("tab", name="trace").press("ArrowRight")
    expect(explorer.get_by_role("tab", name="mlir", exact=True)).to_have_attribute("aria-selected", "true")


def test_users_text_stays_text(show, page):
    nasty = '</script><img src=x onerror="window.hacked=1">"\\\x01\u202e'
    code = f"def f(**inputs):\n    return -next(iter(inputs.values()))  # {nasty}\nf.__name__ = {nasty!r}\n"
    explorer = show(explore(code, kwargs={nasty: tp.InputInfo([tp.NamedDimension(nasty, 1, 2, 3)], tp.float32)}))
    source_line(explorer, "</script><img src=x").first.click()
    for mode in ("Text", "Graph"):
        explorer.get_by_role("button", name=mode).click()
        for name in ("trace", "mlir", "network", "engine"):
            open_tab(explorer, name)
            expect(selected_nodes(explorer).first).to_be_visible()
    assert page.locator("img").count() == 0 and page.evaluate("window.hacked") is None


def test_a_large_graph_opens_folded_and_unfolds_to_the_selection(show):
    code = "def f(x):\n    for _ in range(1000):\n        x = -x\n    return tp.exp(x)\n"
    explorer = show(explore(code, VECTOR))
    expect(explorer.locator("[data-group]").first).to_be_visible()
    assert explorer.locator("[data-node]").count() == 0
    source_line(explorer, "tp.exp").click()
    expect(selected_nodes(explorer)).to_contain_text("exp")
    expect(selected_nodes(explorer)).to_be_in_viewport()


def test_a_page_holds_every_compile(show):
    with tripscope.capture() as captured:
        tp.compile(tp.exp, args=[VECTOR])
        tp.compile(tp.sin, args=[VECTOR])
    explorer = show(captured)
    expect(explorer.locator("[data-node='%t0']")).to_contain_text("exp")
    explorer.get_by_role("combobox").select_option(index=1)
    expect(explorer.locator("[data-node='%t0']")).to_contain_text("sin")
