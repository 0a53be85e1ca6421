"""The overview, and finding one's way from it, on a saved page."""

import json
import re

import numpy as np
import pytest

import tripscope
from onnx_models import model_of
from support import run_code
from tripscope import tp

pytest.importorskip("playwright")
from browser import expect, open_tab, selected_nodes, source_line

pytestmark = pytest.mark.browser
CODE = """\
class Block(tp.Module):
    def __init__(self, seed):
        self.up, self.down = tp.Linear(32, 128, dtype=tp.float16), tp.Linear(128, 16, dtype=tp.float32)
        rng = np.random.default_rng(seed)
        weights = self.state_dict().items()
        self.load_state_dict({name: tp.Tensor(rng.random(w.shape).astype(w.dtype.name)) for name, w in weights})

    def forward(self, x):
        hidden = self.up(x.cast(tp.float16))
        weights = tp.softmax(hidden, 1)
        half = self.down(weights.cast(tp.float32))
        return tp.concatenate([half, -half], 1)

class Model(tp.Module):
    def __init__(self):
        self.blocks = [Block(seed) for seed in range(3)]

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x
"""
#: Every pair of these that overlaps, and each that reaches past the explorer's edge or is cut to nothing.
MISFITS = """(root) => {
  const all = [...root.querySelectorAll(".heading-row > *, .toolbar :is(.icon, select, input), .pipeline .tab")];
  const boxes = all.filter((each) => each.checkVisibility({ visibilityProperty: true }) && each.matches(":not(p)"))
    .map((each) => [each.ariaLabel ?? each.textContent, each.getBoundingClientRect()]);
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  return boxes.flatMap(([name, box], index) => [
    ...(box.right > innerWidth + 1 || box.width < 16 ? [name] : []),
    ...boxes.slice(index + 1).filter(([, other]) => meet(box, other)).map(([other]) => `${name} and ${other}`),
  ]);
}"""


@pytest.fixture(scope="module")
def model():
    return tripscope.explore(
        run_code(CODE, "<cell>", {"tp": tp, "np": np})["Model"](), tp.InputInfo([64, 32], tp.float32)
    )


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("first") / "page.html"
    model.save(path)
    model.save(path.with_suffix(".json"))
    return path


def opened_page(page, path, fragment=""):
    page.goto(path.as_uri() + fragment)
    expect(page.get_by_role("tab", name="findings")).to_be_visible()
    return page.locator(".tripscope")


@pytest.fixture
def explorer(page, saved):
    return opened_page(page, saved)


def selected_lines(explorer):
    return explorer.locator("[data-line][aria-selected=true]")


def test_the_overview_answers_and_its_rows_lead_into_the_graph_and_the_source(explorer, model, saved):
    overview, data = explorer.locator(".overview"), json.loads(saved.with_suffix(".json").read_text())["overview"]
    expect(overview).to_contain_text("✓ Built")
    expect(overview.locator(".tiles")).to_contain_text(f"{len(model.stages['engine'].nodes)}layers")
    lines = overview.locator("section", has_text="Lines with most FLOPs").locator(".cost")
    expect(lines.first).to_contain_text("hidden = self.up(")
    expect(lines.first).to_contain_text(f"{data['costs']['lines'][0]['value'] / data['costs']['total']:.1%}")
    expect(lines.first).to_be_in_viewport()
    lines.first.click()
    expect(selected_lines(explorer)).to_contain_text("hidden = self.up(")
    expect(explorer.get_by_role("tab", name="engine")).to_have_attribute("aria-selected", "true")
    expect(selected_nodes(explorer).first).to_be_in_viewport()

    open_tab(explorer, "overview")
    overview.locator(".cost", has_text="blocks.*.down").click()
    expect(selected_lines(explorer)).to_contain_text("half = self.down(")


def test_precision_colours_the_lines_and_totals_the_flops(explorer, model):
    flops = dict.fromkeys(["float16", "float32"], 0)
    for node in model.stages["engine"].nodes:
        flops[node.precision] += node.flops or 0
    share = f"{flops['float16'] / sum(flops.values()):.1%}"
    explorer.locator(".precisions").get_by_role("button", name=f"float16 {share}").click()
    expect(explorer.locator(".legend")).to_contain_text(f"float16 {share}")
    expect(source_line(explorer, "half = self.down").locator(".heat")).to_have_text(re.compile("^f32"))
    expect(source_line(explorer, "hidden = self.up").locator(".heat")).to_have_text(re.compile("^f16"))


def test_a_page_takes_keys_at_once_and_finds_a_layer_by_an_op_that_it_fused(explorer, page, model):
    page.keyboard.press("/")
    expect(explorer.get_by_role("searchbox")).to_be_focused()
    open_tab(explorer, "engine")
    page.keyboard.type("/softmax")
    page.keyboard.press("Enter")
    expect(selected_lines(explorer).filter(has_text="tp.softmax")).to_have_count(1)
    explorer.locator("footer").click()
    page.keyboard.press("Escape")
    expect(selected_lines(explorer)).to_have_count(0)


def test_the_url_keeps_the_view_and_links_to_a_layer(explorer, page, saved, model):
    explorer.get_by_role("tab", name="network").click(modifiers=["Shift"])
    explorer.get_by_role("button", name="Text").click()
    source_line(explorer, "tp.softmax").click()
    page.wait_for_url(re.compile("line=10"))
    page.reload()
    expect(explorer.locator(".pane")).to_have_count(2)
    expect(explorer.locator(".text [aria-selected=true]").first).to_contain_text("SOFTMAX")

    layer = model.stages["engine"].nodes[-1].name
    page.goto(f"{saved.as_uri()}#tab=engine&stage=engine&node={layer}")
    expect(explorer.locator(".pane")).to_have_count(1)
    expect(selected_nodes(explorer)).to_have_attribute("data-node", layer)
    expect(selected_nodes(explorer)).to_be_in_viewport()


def test_a_link_is_followed_even_if_the_page_writes_its_url_just_then(explorer, page):
    page.evaluate("location.hash = '#tab=engine'; history.replaceState(null, '', '#tab=overview')")
    expect(explorer.get_by_role("tab", name="engine")).to_have_attribute("aria-selected", "true", timeout=10_000)
    page.wait_for_url(re.compile("tab=engine"))


def test_a_graph_keeps_its_place_when_one_leaves_its_tab(explorer, page):
    page.set_viewport_size({"width": 1000, "height": 500})
    open_tab(explorer, "network")
    explorer.locator(".box[data-node]").first.click()
    canvas = explorer.locator(".canvas")
    canvas.evaluate("element => element.scrollTop = 120")
    for tab in ("engine", "overview", "network"):
        open_tab(explorer, tab)
    assert canvas.evaluate("element => element.scrollTop") == 120


@pytest.mark.parametrize("width", [600, 1024])
def test_nothing_overlaps_in_a_narrow_window(explorer, page, width):
    page.set_viewport_size({"width": width, "height": 720})
    open_tab(explorer, "mlir:infer-shapes")
    explorer.get_by_role("tab", name="mlir:fold").click(modifiers=["Shift"])
    source_line(explorer, "tp.softmax").click()
    assert explorer.locator(".explorer").evaluate(MISFITS) == []
    explorer.get_by_role("button", name="Breakpoints").click()
    expect(explorer.get_by_label("Breakpoint list")).to_be_in_viewport(ratio=1)
    assert min(column.bounding_box()["width"] for column in explorer.locator(".inspector > div").all()) > 300


@pytest.mark.parametrize(("width", "modifiers"), [(1000, []), (600, ["Shift"])], ids=["alone", "beside"])
def test_a_text_diff_marks_what_changed_and_keeps_it_in_view(explorer, page, width, modifiers):
    page.set_viewport_size({"width": width, "height": 900})
    explorer.get_by_role("tab", name="mlir:infer-shapes").click(modifiers=modifiers)
    explorer.get_by_role("button", name="Diff").click()
    explorer.get_by_role("button", name="Text").click()
    old, new = (explorer.locator(f".line.{side} mark").first for side in ("removed", "added"))
    expect(old).to_have_text(re.compile(r"^tensor<.*\?.*>$"))
    expect(new).to_have_text(re.compile(r"^tensor<[^?]*>$"))
    for line in explorer.locator(".line.added").all()[:5]:
        expect(line.locator("mark").last).to_be_in_viewport(ratio=0.99)


def test_every_plus_opens(page, tmp_path):
    code = "def f(x):\n    return tp.concatenate([x, *(tp.Tensor([1.0 * n]) for n in range(19))], 0)\n"
    x = tripscope.explore(run_code(code, "<cell>", {"tp": tp})["f"], tp.InputInfo([4], tp.float32))
    x.save(tmp_path / "page.html", stage="trace")
    explorer = opened_page(page, tmp_path / "page.html", "#tab=trace")
    explorer.locator(".canvas").get_by_role("button", name="Show 17 more").click()
    expect(explorer.locator(".operand")).to_have_count(19)
    explorer.locator(".box", has_text="concatenate").click()
    explorer.locator(".inspector").get_by_role("button", name="Show 8 more").click()
    expect(explorer.locator("dt:text('operands') + dd .chip")).to_have_count(20)


def test_a_refused_model_opens_on_its_cause_and_unrecorded_lines_are_missing(opened, page, tmp_path):
    model = model_of('(float[4] x) => (float[4] y) { a = Exp(x) ["odd"] y = my.Unheard(a) }')
    for node, (line, text) in zip(model.graph.node, [(30, "a = x.exp()"), (42, "y = unheard(a)")], strict=True):
        trace = f'File "net.py", line {line}, in forward\n    {text}'
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    opened(model).save(tmp_path / "page.html")
    explorer = opened_page(page, tmp_path / "page.html")
    expect(explorer.locator(".verdict.failed")).to_contain_text("Unheard")
    expect(explorer.locator("[data-line]")).to_have_text(["30a = x.exp()", "42y = unheard(a)"])
    expect(explorer.locator(".missing")).to_have_text(["29 lines missing", "11 lines missing"])
    expect(explorer.locator(".faulty")).to_have_attribute("data-line", "42")
    explorer.locator(".verdict").get_by_role("button", name="Unheard", exact=True).click()
    expect(selected_nodes(explorer)).to_have_attribute("data-node", "odd")
