"""The debugger's views: on a saved page, and in JupyterLab for what needs a kernel."""

import random
import re

import numpy as np
import pytest

import tripscope
from exports import rows, write
from loop_models import TIMES, explore_loops, exported_loop, line_of
from onnx_models import model_of
from support import ROOT, run_code
from tripscope import tp
from trtexec_models import digits

pytest.importorskip("browser")
from browser import expect, leave_overview, notebook_of, open_tab, selected_nodes, source_line

pytestmark = pytest.mark.browser
CODE = """\
class Norm(tp.Module):
    def forward(self, x):
        centered = x - tp.mean(x, -1, keepdim=True)
        squares = centered * centered
        return centered / tp.sqrt(tp.mean(squares, -1, keepdim=True) + 1e-5)

class Block(tp.Module):
    def __init__(self):
        self.norm = Norm()

    def forward(self, x):
        y = self.norm(x)
        return x + tp.tanh(-y)

class Model(tp.Module):
    def __init__(self):
        self.blocks = [Block(), Block()]

    def forward(self, x):
        x = tp.sin(x) + x
        for block in self.blocks:
            x = block(x)
        return tp.cos(x)
"""
EXAMPLE = np.array([[-300, *np.linspace(-2, 3, 30), 300]], np.float16)


def opened(page, x, folder):
    x.save(folder / "page.html")
    page.goto((folder / "page.html").as_uri())
    expect(page.get_by_role("tab", name="findings")).to_be_visible()
    return leave_overview(page.locator(".tripscope"))


@pytest.fixture(scope="module")
def model():
    return tripscope.explore(run_code(CODE, "<cell>", {"tp": tp})["Model"](), EXAMPLE)


@pytest.fixture
def explorer(page, model, tmp_path):
    return opened(page, model, tmp_path)


def cursor(explorer):
    return explorer.locator(".inspector h2 code")


def test_a_page_steps_as_python_does(explorer, page, model):
    rng, stepper = random.Random(0), model.debug()
    explorer.get_by_role("button", name="Step forward").click()
    stepper.step()
    for _ in range(80):
        key, by = rng.choice("...,,iiodu"), rng.choice(["op", "line", "over"])
        explorer.get_by_label("Step by").select_option(by)
        page.keyboard.press(key)
        moves = {".": (stepper.step, by), ",": (stepper.back, by), "i": (stepper.step, "into")}
        moves |= {"o": (stepper.step, "out"), "d": (stepper.down,), "u": (stepper.up,)}
        move, *arguments = moves[key]
        move(*arguments)
        assert cursor(explorer).text_content() == stepper.node.name, (key, by, stepper)
        assert explorer.locator(".pipeline .active").get_attribute("data-stage") == stepper.stage


def test_breakpoints_stop_a_run_and_source_and_graph_follow(explorer, page, model):
    line = source_line(explorer, "tp.tanh(-y)")
    line.locator(".number").click()
    page.mouse.move(0, 0)
    expect(line.locator(".number")).to_have_css("background-image", re.compile("gradient"))
    expect(source_line(explorer, "tp.cos").locator(".number")).to_have_css("background-image", "none")
    stepper = model.debug()
    for text in ("squares =", "tp.tanh", "squares =", "tp.tanh"):
        page.keyboard.press("c")
        name = stepper.run_to("non-finite", 13).name
        expect(explorer.locator("[data-line][aria-selected=true]")).to_contain_text(text)
        expect(selected_nodes(explorer)).to_have_attribute("data-node", name)
    explorer.get_by_role("button", name="Breakpoints").press("Enter")
    explorer.get_by_label("Stop at inf or NaN").press("Space")
    explorer.get_by_role("button", name="Run back").press("Enter")
    expect(cursor(explorer)).to_have_text(stepper.run_to(13, back=True).name)
    explorer.get_by_role("button", name="Remove <cell>:13").press("Enter")
    page.keyboard.press("Escape")
    page.keyboard.press("b")  # on this node
    page.keyboard.press("c")
    expect(cursor(explorer)).to_have_text(model.stages["trace"].nodes[-1].name)
    page.keyboard.press("r")
    expect(cursor(explorer)).to_have_text(stepper.node.name)


def names_at_stops(explorer, page, count):
    names = []
    for _ in range(count):
        page.keyboard.press("c")
        names.append(cursor(explorer).text_content())
    return names


def assert_stops_as_python_does(explorer, page, x, line):
    stepper, number = x.debug(), explorer.locator(f"[data-line='{line}'] .number")
    wanted = [node.name for node in iter(lambda: stepper.run_to(line), None)]
    explorer.locator(f"[data-line='{line}']").click()  # a run from a line starts at the start
    number.click()
    assert names_at_stops(explorer, page, len(wanted)) == wanted, line
    number.click()


def test_a_breakpoint_stops_at_each_pass_as_in_python(page, tmp_path):
    x = explore_loops()
    explorer = opened(page, x, tmp_path)
    for comment in TIMES:
        assert_stops_as_python_does(explorer, page, x, line_of(comment))


def test_so_does_one_in_an_exported_loop(page, tmp_path, no_trial):
    (tmp_path / "loop.onnx").write_bytes(exported_loop().SerializeToString())
    x = tripscope.open(tmp_path / "loop.onnx")
    explorer = opened(page, x, tmp_path)
    for line in (1, 2, 5, 8):
        assert_stops_as_python_does(explorer, page, x, line)


def test_a_run_in_the_engine_stops_at_the_layer_that_makes_inf(page, tmp_path):
    weights = tp.Tensor(np.eye(16, dtype=np.float16))
    x = tripscope.explore(lambda a: tp.exp(a @ weights) @ weights @ weights, np.full((16, 16), 20, np.float16))
    explorer, layer = opened(page, x, tmp_path), x.debug("engine").run_to("non-finite")
    open_tab(explorer, "engine")
    page.keyboard.press("c")
    expect(selected_nodes(explorer)).to_have_attribute("data-node", layer.name)
    assert layer is not x.stages["engine"].nodes[-1]


def test_a_click_on_a_repeated_line_shows_what_python_gives(explorer, page, model):
    open_tab(explorer, "values")
    for text, line in [("tp.tanh(-y)", 13), ("x = block(x)", 22), ("squares =", 4)]:
        source_line(explorer, text).click()
        wanted = model.statistics(line)
        tiles = explorer.locator(".dbg-tiles dd")
        assert list(map(float, tiles.all_text_contents()[:2])) == pytest.approx([wanted.min, wanted.max], rel=1e-4)
    explorer.get_by_role("button", name="Op 1 of these makes inf or NaN").click()
    expect(explorer.locator(".dbg-pager")).to_contain_text("1 of 2")


def test_the_values_panel_says_why_it_has_none(page, tmp_path, no_trial):
    graph = """(float[4] x) => (float[1, 1] y) <int64 trips = {2}, bool go = {1}, int64[2] sizes = {1000000000, 4}> {
        ["loop"] l = Loop(trips, go, x) <body = each (int64 i, bool going, float[4] s) => (bool on, float[4] a) {
            on = Identity(going)   ["inner"] a = Sin(s)
        }>
        ["huge"] e = Expand(l, sizes)   p = Exp(e)   ["last"] y = ReduceSum(p)
    }"""
    (tmp_path / "loop.onnx").write_bytes(model_of(graph).SerializeToString())
    explorer = opened(page, tripscope.open(tmp_path / "loop.onnx", examples=[np.ones(4, np.float32)]), tmp_path)
    for name, words in [("inner", "inside a loop"), ("loop", "range was not saved"), ("last", "did not get this far")]:
        open_tab(explorer, "onnx")
        for _ in range(20):
            page.keyboard.press(".")
            if cursor(explorer).text_content() == name:
                break
        open_tab(explorer, "values")
        expect(explorer.locator(".dbg-values")).to_contain_text(words, timeout=5000)


def test_a_line_steps_down_to_the_engine(explorer, page, model):
    source_line(explorer, "tp.cos").click()
    for stage, nodes in list(model.follow(23).items())[1:]:
        page.keyboard.press("d")
        expect(explorer.locator(".pipeline .active")).to_have_attribute("data-stage", stage)
        expect(selected_nodes(explorer)).to_have_attribute("data-node", nodes[-1].name)


def test_a_finding_leads_to_its_op_and_a_page_has_its_statistics(explorer, page, model):
    open_tab(explorer, "findings")
    explorer.get_by_role("listbox", name="Findings").press("ArrowDown")
    expect(explorer.locator(".dbg-findings [aria-selected=true]")).to_contain_text("errornon-finite")
    expect(explorer.locator("[data-line][aria-selected=true]")).to_contain_text("squares =")
    explorer.get_by_title("Show the values alongside").click()
    stepper = model.debug()
    stepper.run_to("non-finite")
    tiles = explorer.locator(".dbg-tiles dd").all_text_contents()
    assert list(map(float, tiles[:2])) == pytest.approx([stepper.statistics.min, stepper.statistics.max], rel=1e-3)
    assert tiles[3:] == ["0", "2", "0"]
    expect(explorer.get_by_role("img", name="limits of float16: max 65504")).to_be_visible()
    expect(explorer.locator(".dbg-values")).to_contain_text("The elements need the running model")


def test_the_precision_plot_and_overlay(explorer, page, model):
    open_tab(explorer, "precision")
    expect(explorer.locator(".dbg-caveat")).to_contain_text("higher precision")
    explorer.get_by_role("listbox", name="Ops that add most").press("ArrowDown")
    worst = model.precision().worst()[0].node
    expect(cursor(explorer)).to_have_text(worst.name)
    explorer.get_by_role("button", name="Colour the graph").click()
    expect(selected_nodes(explorer)).to_have_attribute("style", "--heat: 1.000")
    expect(source_line(explorer, "squares =").locator(".heat")).to_have_text("+100%")
    explorer.get_by_role("slider", name="Error along the model").press("End")
    expect(explorer.locator("[data-line][aria-selected=true]")).to_contain_text("tp.cos")


def test_a_failed_build_offers_its_script(page, tmp_path):
    x = tripscope.explore(lambda a: a + tp.Tensor([4]) // tp.Tensor([0]), tp.InputInfo([4], tp.int32))
    explorer = opened(page, x, tmp_path)
    open_tab(explorer, "findings")
    expect(explorer.get_by_role("listbox", name="Findings")).to_contain_text("tp.Tensor([4]) // tp.Tensor([0])")
    expect(explorer.locator(".dbg-findings .dbg-severity.error")).to_have_count(1)
    expect(explorer.locator(".dbg-findings")).to_contain_text("saved without example values")
    with page.expect_download() as download:
        explorer.get_by_role("button", name="Save script").click()
    assert download.value.path().read_text() == x.bisect().script


def test_a_failed_build_of_version_1_is_among_the_findings(page, tmp_path):
    explorer = opened(page, tripscope.open(ROOT / "tests/fixtures/reports/v1-crashed.json"), tmp_path)
    expect(explorer.get_by_role("tab", name="findings")).to_contain_text("✗ 1")
    open_tab(explorer, "findings")
    finding = explorer.get_by_role("listbox", name="Findings").get_by_role("option")
    expect(finding).to_contain_text("crashed")
    finding.click()
    expect(explorer.locator("[data-line][aria-selected=true]")).to_have_class(re.compile("faulty"))


def execute(page, code):
    kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
    assert page.evaluate(f"async code => (await {kernel}.requestExecute({{code}}).done).content.status", code) == "ok"


def test_a_layers_breakpoint_goes_when_another_build_is_attached(lab, page, tmp_path):
    model = digits(tmp_path / "digits.onnx")
    regions = ["{ForeignNode[node_conv2d...node_max_pool2d_1]}", "{ForeignNode[node_view...ONNXTRT_castHelper]}"]
    profile = write(tmp_path / "profile.json", rows(regions, [8.0, 1.0]))
    cell = f"import tripscope\nx = tripscope.open({str(model)!r})\nx"
    lab.run_notebook(page, notebook_of(tmp_path / "attach.ipynb", cell))
    explorer = page.locator(".tripscope")
    expect(explorer.get_by_role("tab", name="layers")).to_be_visible()
    open_tab(explorer, "engine")
    explorer.locator(".box[data-node]").last.click()
    page.keyboard.press("b")
    breakpoints = explorer.get_by_role("button", name="Breakpoints")
    expect(breakpoints).to_have_text("1")
    execute(page, f"x.attach({str(profile)!r})")
    expect(explorer.get_by_label("Overlay")).to_have_value("time", timeout=20_000)
    expect(breakpoints).to_have_text("")


def test_with_a_kernel_examples_come_and_go_and_elements_are_fetched(lab, page, tmp_path):
    cells = [
        f"import numpy as np, tripscope\nfrom tripscope import tp\n{CODE}",
        "x = tripscope.explore(Model(), tp.InputInfo([3, 20, 30], tp.float16))\nx",
    ]
    lab.run_notebook(page, notebook_of(tmp_path / "live.ipynb", *cells))
    explorer = page.locator(".tripscope")
    open_tab(explorer, "values")
    expect(explorer.locator(".dbg-values")).to_contain_text("x.examples = [x]")
    execute(page, "a = np.zeros((3, 20, 30), np.float16); a[2, 15, 21] = 600; x.examples = [a]")
    expect(explorer.locator(".dbg-values")).to_contain_text("Select a line")
    page.keyboard.press("c")
    table = explorer.get_by_role("table", name="Elements")
    expect(table.locator("tr", has_text="inf").locator("th")).to_have_text("15")
    expect(explorer.get_by_label("Index in dim 0")).to_have_value("2")
    explorer.get_by_label("Index in dim 0").fill("99")
    expect(explorer.get_by_label("Index in dim 0")).to_have_value("2")
    explorer.get_by_role("application").press("Home")
    expect(table.locator("td").nth(1)).to_have_text("0")
    expect(table).not_to_contain_text("inf")
    explorer.get_by_label("Rows").select_option(index=0)
    expect(table.locator("tr")).to_have_count(4)

    execute(page, "x.debug('network').step()")
    expect(explorer.locator(".pipeline .active")).to_have_attribute("data-stage", "network")
    open_tab(explorer, "values")
    expect(explorer.locator(".dbg-values")).to_contain_text(re.compile(r"network.*zero1,799"))
    open_tab(explorer, "findings")
    explorer.get_by_role("button", name="Compare the stages").click()
    expect(explorer.locator(".dbg-findings")).to_contain_text("These stages agree")
    execute(page, "x.examples = {'x': None}")
    expect(explorer.get_by_role("tab", name="precision")).to_have_count(0)
    expect(explorer.locator(".dbg-findings")).to_contain_text("There are no example values")


def test_a_weights_range_agrees_with_its_table_and_keys_outlive_each_step(lab, page, tmp_path):
    cells = [
        "import numpy as np, tripscope\nfrom tripscope import tp\nW = np.float32([[1.03125, 12345.678]] * 2)",
        "x = tripscope.explore(lambda a: tp.cos(tp.sin(a @ tp.Tensor(W))), np.ones((2, 2), np.float32))\nx",
    ]
    lab.run_notebook(page, notebook_of(tmp_path / "weights.ipynb", *cells))
    explorer = leave_overview(page.locator(".tripscope"))
    open_tab(explorer, "values")
    execute(page, "x.debug(everything=True).step()")
    open_tab(explorer, "values")
    cells = explorer.get_by_role("table", name="Elements").locator("tr").last.locator("td")
    expect(cells).to_have_text(["1.0313", "12346"])
    assert explorer.locator(".dbg-tiles dd").all_text_contents()[:2] == ["1.0313", "12346"]
    explorer.get_by_role("application").click()
    for label in ("matrix_multiply", "sin", "cos"):
        page.keyboard.press(".")
        expect(explorer.locator(".dbg-title code").first).to_have_text(label, timeout=5000)
