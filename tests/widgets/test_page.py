"""The views, on a saved page."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import tripscope
from support import run_code
from tripscope import tp
from tripscope_widgets.payload import BUNDLES

pytest.importorskip("playwright")
from browser import expect, leave_overview, open_tab, selected_nodes, source_line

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
    def saved_and_opened(saveable, **options):
        saveable.save(tmp_path / "page.html", **options)
        page.context.set_offline(True)
        page.goto((tmp_path / "page.html").as_uri())
        return leave_overview(page.locator(".tripscope"))

    return saved_and_opened


def explore(code, *args, **options):
    return tripscope.explore(run_code(code, "<cell>", {"tp": tp, "np": np})["f"], *args, **options)


def selected_lines(explorer):
    return explorer.locator("[data-line][aria-selected=true]")


def test_a_line_selects_its_nodes_in_every_stage_as_graph_and_as_text(show):
    x = explore(CODE, VECTOR)
    explorer = show(x)
    expect(explorer.locator(".tab.ready")).to_have_count(len(x.stages))
    explorer.locator("[data-line='2']").click()
    for mode in ("Text", "Graph"):
        explorer.get_by_role("button", name=mode).click()
        for name, stage in x.stages.items():
            open_tab(explorer, name)
            for unfold in explorer.get_by_role("checkbox", name="constants").all():
                unfold.check()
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
    explorer.locator(".operand").click()
    expect(explorer.locator(".inspector")).to_contain_text("give the right operand of `+` the rank of the left")
    explorer.locator(".lineage dt:text-is('network') + dd .chip").first.click()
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
    explorer.get_by_role("searchbox").fill("</script><img")
    expect(explorer.get_by_role("listbox", name="Matches")).to_contain_text("</script>")
    explorer.get_by_role("searchbox").press("Escape")
    with page.expect_download() as download:
        explorer.get_by_role("button", name="Save as SVG").click()
    drawing = ElementTree.parse(download.value.path()).getroot()
    assert "</script><img" in "".join(drawing.itertext())
    assert not [each for each in drawing.iter() if each.tag.endswith(("img", "script"))]
    assert page.locator("img").count() == 0 and page.evaluate("window.hacked") is None


def test_a_large_graph_opens_folded_and_unfolds_to_the_selection(show):
    steps = np.random.default_rng(0).choice(["-y", "tp.sin(y)", "y + x", "abs(y)"], 1000)
    code = "def f(x):\n    y = tp.exp(x)\n" + "".join(f"    y = {step}\n" for step in steps) + "    return y\n"
    explorer = show(explore(code, VECTOR), stage="trace")
    expect(explorer.locator("[data-group]").first).to_be_in_viewport()
    assert explorer.locator("[data-node]").count() < 30
    source_line(explorer, "tp.exp").click()
    expect(selected_nodes(explorer)).to_contain_text("exp")
    expect(selected_nodes(explorer)).to_be_in_viewport()


def test_a_page_holds_every_compile(show):
    with tripscope.capture() as captured:
        tp.compile(tp.exp, args=[VECTOR])
        tp.compile(tp.sin, args=[VECTOR])
    explorer = show(captured)
    expect(explorer.locator("[data-node='%t0']")).to_contain_text("exp")
    explorer.get_by_role("combobox", name="Compiled function").select_option(index=1)
    leave_overview(explorer)
    expect(explorer.locator("[data-node='%t0']")).to_contain_text("sin")


BLOCKS = """\
class Block(tp.Module):
    def __init__(self):
        super().__init__()
        self.linear = tp.Linear(4, 4)
        self.linear.weight, self.linear.bias = tp.Tensor(np.eye(4, dtype=np.float32)), tp.Tensor([1.0, 2, 3, 4])

    def forward(self, x):
        return tp.tanh(self.linear(x)).cast(tp.float16).cast(tp.float32)

class Model(tp.Module):
    def __init__(self):
        super().__init__()
        self.blocks = [Block() for _ in range(20)]

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x

f = Model()
"""
ROWS = tp.InputInfo([tp.NamedDimension("rows", 1, 2, 8), 4], tp.float32)


def test_equal_blocks_are_drawn_once_with_their_constants_folded_and_real_shapes(show):
    explorer = show(explore(BLOCKS, ROWS), stage="trace")
    graph = explorer.locator(".graph")
    expect(graph).to_contain_text("blocks.0–19 ×20")
    expect(graph.locator(".box", has_text="tanh")).to_have_count(1)
    expect(graph.locator(".type", has_text="f16[rows, 4]")).to_have_count(1)
    expect(graph.locator(".operand", has_text="weight f32[4, 4]")).to_have_count(1)
    graph.get_by_role("button", name="The next one").click()
    expect(graph).to_contain_text("2 of 20")
    graph.locator(".box", has_text="tanh").click()
    expect(explorer.locator(".inspector")).to_contain_text("blocks.1")
    graph.get_by_role("button", name="Show all of them").click()
    expect(graph.locator(".box.group")).to_have_count(20)


@pytest.mark.parametrize(
    ("query", "found"),
    [("cast f16 blocks.7", 1), ("float16", 20), ("self.linear(x) matrix", 20), ("blocks.19.linear add", 1)],
)
def test_search_finds_by_op_module_dtype_and_source(show, page, query, found):
    explorer = show(explore(BLOCKS, ROWS), stage="trace")
    explorer.get_by_role("listbox", name="Source").press("/")
    page.keyboard.type(query)
    matches = explorer.get_by_role("listbox", name="Matches").get_by_role("option")
    expect(matches.locator("small")).to_have_count(found)
    matches.last.click()
    expect(selected_nodes(explorer)).to_be_in_viewport()


def test_two_stages_share_the_selection_and_an_expression_narrows_it(show):
    explorer = show(explore(CODE, VECTOR))
    explorer.get_by_role("tab", name="engine").click(modifiers=["Shift"])
    trace, engine = explorer.locator(".pane").all()
    source_line(explorer, "tp.exp").click()
    expect(selected_nodes(trace).filter(has_text="add")).to_be_visible()
    source_line(explorer, "tp.exp").get_by_text("exp").click()
    expect(selected_nodes(trace)).to_have_text([re.compile("exp")])
    expect(explorer.locator(".lineage")).to_contain_text("fused into")
    selected_nodes(engine).click()
    expect(selected_lines(explorer)).to_contain_text(["tp.exp", "tp.sin"])
    expect(explorer.locator(".inspector")).to_contain_text("Reported by TensorRT")


def test_a_pass_shows_its_changes_with_their_rules(show):
    explorer = show(explore("def f(x):\n    return tp.sin(x) * tp.sin(x)\n", VECTOR))
    expect(explorer.get_by_role("tab", name="mlir:simplify")).to_have_class(re.compile("idle"))
    open_tab(explorer, "mlir:cse")
    explorer.get_by_role("button", name="Diff").click()
    expect(explorer.locator(".box.removed")).to_contain_text(["− sin"])
    explorer.locator(".box.removed").click()
    expect(explorer.locator(".lineage")).to_contain_text("removed 1 op by same-op")
    explorer.get_by_role("button", name="Text").click()
    expect(explorer.locator(".line.removed[aria-selected=true]")).to_contain_text("− same-op")


def test_a_failed_check_marks_its_cell_and_names_the_cast(show):
    explorer = show(explore("def f(a, b):\n    return a @ b\n", np.ones(2, np.float16), np.ones(2, np.float32)))
    expect(explorer.locator(".mend")).to_contain_text("cast b to tp.float16")
    expect(explorer.locator(".dtypes [aria-current]")).to_have_attribute(
        "title", re.compile("float16 and float32: ref")
    )
    expect(explorer.locator(".faulty")).to_have_attribute("data-line", "2")


def test_a_page_without_source_still_links_lines(show):
    explorer = show(explore(CODE, VECTOR), source=False)
    expect(explorer.locator("footer")).to_contain_text("no source text")
    explorer.locator("[data-line='6']").click()
    expect(selected_nodes(explorer)).to_contain_text(["sin"])
    expect(explorer.locator(".source")).not_to_contain_text("tp.")


SPOIL_THE_FIRST_LAYOUT = """
const post = Worker.prototype.postMessage;
Worker.prototype.postMessage = function (message) {
  post.call(this, message.id ? message : { ...message, dot: "{" });
};"""


def test_a_layout_that_failed_does_not_stop_the_next(show, page):
    page.add_init_script(SPOIL_THE_FIRST_LAYOUT)
    explorer = show(explore(CODE, VECTOR), stage="trace")
    expect(explorer.locator(".graph")).to_contain_text("could not be laid out")
    explorer.get_by_role("checkbox", name="constants").check()
    expect(explorer.locator(".box", has_text="sin")).to_be_visible(timeout=10_000)
    expect(explorer.locator(".graph")).not_to_contain_text("could not be laid out")


def test_nothing_in_the_viewers_code_can_end_its_element():
    assert not re.search("</script|<!--", (BUNDLES / "page.js").read_text("utf-8"), re.IGNORECASE)


def test_a_damaged_page_says_so(page, tmp_path):
    explore(CODE, VECTOR).save(path := tmp_path / "page.html", stage="trace")
    path.write_text(re.sub(r'(data-part="stage-0">.{40})[^<]*', r"\1", path.read_text()))
    page.goto(path.as_uri())
    expect(page.locator("body")).to_contain_text("This page is damaged")
