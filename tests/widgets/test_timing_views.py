"""The views of time and work, in Chromium."""

import csv
import re

import pytest

import tripscope
from exports import (
    SMALL_MS,
    block_lowering,
    explore_block,
    layer,
    milliseconds,
    needs_samples,
    open_sample,
    open_written,
    profile_of,
    small_graph,
    tensor,
    write,
)
from lower_layers import lowering_of
from support import ROOT
from tripscope import tp

pytest.importorskip("playwright")
from browser import expect, leave_overview, notebook_of, open_tab, selected_nodes, source_line

pytestmark = pytest.mark.browser


@pytest.fixture
def show(page, tmp_path):
    def saved_and_opened(x, tab=None):
        x.save(tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri())
        if tab:
            open_tab(page, tab)
        return leave_overview(page.locator(".tripscope"))

    return saved_and_opened


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    x = explore_block(tp.float16)
    profile = profile_of(x, block_lowering(tp.float16), [(4, 16, 64)], sweep=[1, 4, 32])
    profile["layers"].append({"name": "stray", "ms": 0.04})
    x.attach(write(tmp_path_factory.mktemp("timed") / "profile.json", profile))
    return x


def bars(explorer, title):
    return explorer.get_by_role("listbox", name=title).get_by_role("option")


def test_the_gutter_has_the_times_that_python_gives_and_marks_estimates(show, timed):
    explorer = show(timed)
    expect(explorer.locator(".legend")).to_contain_text(re.compile("medians from No GPU.*no known owner"))
    for total in timed.timings.by_line():
        if total.key:
            text = explorer.locator(f"[data-line='{total.key[1]}'] .heat").text_content()
            assert "Σ" in text or milliseconds(text) == pytest.approx(total.ms, rel=0.01), text
            assert "Σ" in text or ("~" in text) == total.estimated
    caller = source_line(explorer, "x + self.attention(x)").locator(".heat").text_content()
    inside = next(total.ms for total in timed.timings.by_module(1) if total.key == "attention")
    assert caller.startswith("Σ") and milliseconds(caller) == pytest.approx(inside, rel=0.01)
    source_line(explorer, "tp.relu(hidden)").click()
    inspector = explorer.get_by_role("region", name="Inspector")
    expect(inspector).to_contain_text("estimated share of 1 fused layer")
    expect(inspector.locator("dt:text('shared by') + dd .chip")).to_have_count(2)


def test_the_boxes_of_every_stage_add_up_to_the_layers(show, tmp_path):
    info = tp.InputInfo([64, 64], tp.float32)
    program = (lambda a, b: tp.softmax(tp.relu(a @ b + a), dim=1) @ b, info, info)
    x = tripscope.explore(*program)
    total = x.attach(write(tmp_path / "profile.json", profile_of(x, lowering_of(*program), [(64, 64)] * 2))).total_ms
    explorer = show(x)
    for stage in ("trace", "mlir:cse", "network", "engine"):
        open_tab(explorer, stage)
        expect(explorer.locator(".tag").first).to_be_attached()
        tags = explorer.locator(".tag").all_text_contents()
        assert sum(map(milliseconds, tags)) == pytest.approx(total, rel=0.005), stage
        assert any("~" in tag for tag in tags) == (stage != "engine")


def test_the_hottest_box_that_is_drawn_has_the_full_colour(show, tmp_path):
    explorer = show(open_written(tmp_path, small_graph(), SMALL_MS), "engine")
    expect(explorer.locator(".box[data-node='conv + relu']")).to_have_attribute("style", "--heat: 1.000")
    expect(explorer.locator(".box[style='--heat: 1.000']")).to_have_count(1)


def test_the_module_tree_has_the_times_that_python_gives(show, timed):
    explorer = show(timed)
    explorer.get_by_role("button", name="Modules").click()
    for total in timed.timings.by_module(1):
        if total.key:
            heat = explorer.locator(f".module[title={total.key}] .heat")
            assert milliseconds(heat.text_content()) == pytest.approx(total.ms, rel=0.01)


def test_the_table_sorts_filters_and_follows_the_keyboard(show, page, tmp_path):
    explorer = show(open_written(tmp_path, small_graph(), SMALL_MS), "layers")
    order = explorer.locator("[role=gridcell].order")
    expect(order).to_have_text(["2", "4", "1", "5", "3"])
    explorer.get_by_role("button", name="FLOPs").press("Enter")
    expect(order).to_have_text(["2", "4", "1", "3", "5"])  # the last has no count, which is not zero
    page.keyboard.press("Enter")
    expect(order).to_have_text(["1", "3", "4", "2", "5"])
    explorer.get_by_role("grid").press("End")
    page.keyboard.press("ArrowUp")
    expect(selected_nodes(explorer)).to_have_attribute("data-node", "conv + relu")
    expect(explorer.get_by_role("region", name="Inspector")).to_contain_text("1.00 ms 53.3%")
    explorer.get_by_label("Filter the layers").fill("HEAD")
    expect(order).to_have_text(["4", "5"])
    expect(explorer.locator(".bar-row")).to_contain_text("2 of 5 layers, 625 µs")


def test_the_filter_takes_a_slash_and_a_dtype_matches_no_other(show, page, tmp_path):
    half, brain = [tensor("half", [8], "Half")], [tensor("brain", [8], "BFloat16")]
    layers = [layer("/a/Abs", "Unary", half, [tensor("x", [8])]), layer("/b/Abs", "Unary", brain, brain)]
    explorer = show(open_written(tmp_path, {"Layers": layers}), "layers")
    order, field = explorer.locator("[role=gridcell].order"), explorer.get_by_label("Filter the layers")
    for words, expected in [("/b/", "2"), ("f16", "1"), ("bfloat16", "2")]:
        field.clear()
        page.keyboard.type(words)
        expect(field).to_have_value(words, timeout=5000)
        expect(order).to_have_text([expected], timeout=5000)


def test_names_keep_their_room_in_the_table_and_the_tree_of_a_narrow_window(show, page, tmp_path):
    explorer = show(open_written(tmp_path, small_graph(), SMALL_MS), "layers")
    explorer.get_by_role("tab", name="engine").click(modifiers=["Shift"])
    expect(explorer.locator(".layers .title code")).to_have_count(5)
    names = explorer.locator(".layers .title code, .modules code")
    for width in (600, 700, 1024):
        page.set_viewport_size({"width": width, "height": 720})
        assert not names.evaluate_all("all => all.some((each) => each.scrollWidth > each.clientWidth)"), width


def test_names_stay_text_in_the_page_and_in_csv(show, page, tmp_path):
    names = ['=HYPERLINK("x", "y")', "<img src=x>,\nb\x1fc", "{ForeignNode[a...b]}"]
    explorer = show(open_written(tmp_path, {"Layers": names}, [3.0, 0.0, 1.0]), "layers")
    expect(explorer.locator(".timing .remark")).to_contain_text("--profilingVerbosity=detailed")
    expect(explorer.get_by_role("row", name="ForeignNode")).to_contain_text("opaque")
    with page.expect_download() as download:
        explorer.get_by_role("button", name="CSV").click()
    with download.value.path().open(newline="", encoding="utf-8") as file:
        rows = [
            (row["name"], row["time_ms"], row["percent"], row["flops"], row["opaque"]) for row in csv.DictReader(file)
        ]
    assert rows == [
        ("'" + names[0], "3", "75", "", "false"),
        (names[2], "1", "25", "", "true"),
        ("<img src=x>,\nb␟c", "0", "0", "", "false"),
    ]
    open_tab(explorer, "flame")
    expect(explorer.locator(".flame .leaf")).to_have_count(2)
    expect(explorer.locator("img")).to_have_count(0)


def test_the_flame_graph_has_true_widths_and_zooms_from_the_keyboard(show, page, tmp_path):
    explorer = show(open_written(tmp_path, small_graph(), [0.25, 1.0, 0.125, 0.5, 0.125]), "flame")
    flame = explorer.get_by_role("tree", name="Flame graph")

    def widths():
        boxes = flame.locator("[aria-level='2']").all()
        return {box.locator("span").text_content(): box.evaluate("box => box.style.width") for box in boxes}

    expect(flame).to_be_visible()
    assert widths() == {"stem": "62.5%", "head": "31.25%", "no known owner": "6.25%"}
    flame.focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert widths() == {"head": "100%"}
    expect(bars(explorer, "In head")).to_contain_text(["head.fc", "Softmax"])
    expect(explorer.locator(".module[aria-selected=true]")).to_contain_text("head")
    page.keyboard.press("Backspace")
    assert len(widths()) == 3


def flame_figures(explorer):
    """What each box says, by the path of its module or the name of its layer."""
    open_tab(explorer, "flame")
    expect(explorer.locator(".flame")).to_be_visible()
    titles = explorer.locator(".flame [role=treeitem]").evaluate_all("boxes => boxes.map(box => box.title)")
    return {name: figure.split(",")[0] for name, figure in (title.rsplit("\n", 1) for title in titles)}


def nested_graph():
    """Layers that span modules, as an opaque region and a fused residual do, and one that only its name places."""
    t = [[tensor(f"t{index}", [8, 8])] for index in range(6)]
    blocks = ["/blocks.0/attn/q/MatMul", "/blocks.0/attn/k/MatMul", "/blocks.1/mlp/fc/MatMul"]
    region = "{ForeignNode[blocks.1.mlp.fc.weight.../blocks.1/norm/Add]}"
    layers = [
        layer("alone", "gemm", t[0], t[1], blocks[:1]),
        layer("within", "gemm", t[1], t[2], blocks[:2]),
        layer("across", "gemm", t[2], t[3], [*blocks[1:], "/blocks.1/Add"]),
        layer(region, "Myelin", t[3], t[4]),
        layer("/head/Relu", "Activation", t[4], t[5]),
    ]
    return {"Layers": layers}, [1.0, 2.0, 4.0, 8.0, 16.0]


@pytest.mark.parametrize("sample", [None, pytest.param("trt8-controlnet-fp16", marks=needs_samples)])
def test_python_the_tree_the_flame_graph_and_the_totals_agree_on_every_module(show, tmp_path, sample):
    x = open_sample(sample) if sample else open_written(tmp_path, *nested_graph())
    expected = {}
    for depth in (3, 2, 1):  # at a greater depth, a module's total leaves out the modules within it
        expected |= {total.key: total for total in x.timings.by_module(depth) if total.key and total.ms}
    explorer = show(x)
    flame = flame_figures(explorer)
    for path, total in expected.items():
        if total.ms > x.timings.total_ms / 800:  # narrower boxes are not drawn
            assert milliseconds(flame[path]) == pytest.approx(total.ms, rel=0.01), path
            assert ("~" in flame[path]) == total.estimated, path
    tree = explorer.locator(".module").evaluate_all(
        "rows => rows.map(row => [row.title, row.querySelector('.heat')?.textContent])"
    )
    shared = {path: figure for path, figure in tree if path in flame and path in expected}
    assert len(shared) >= 3 and shared == {path: flame[path] for path in shared}
    open_tab(explorer, "profile")
    largest = next(total.key for total in x.timings.by_module(1) if total.key)
    expect(bars(explorer, "By module").first).to_contain_text(largest + flame[largest])


def test_the_flame_graph_marks_only_estimates_and_a_double_click_zooms(show, tmp_path):
    explorer = show(open_written(tmp_path, *nested_graph()))
    figures = flame_figures(explorer)
    assert [figures[name] for name in (tmp_path.name, "alone", "/head/Relu")] == ["31.0 ms", "1.00 ms", "16.0 ms"]
    assert [figures[name] for name in ("across", "blocks.0")] == ["~2.00 ms", "~5.00 ms"]
    for path in ("blocks.0", "blocks.0.attn.q", "blocks.0.attn", tmp_path.name, "blocks.1", "blocks.1.mlp"):
        box = explorer.locator(f".flame [title^='{path}\\a ']")
        box.dblclick()
        expect(explorer.locator(".breakdown h3")).to_have_text(f"In {path}")
        assert box.evaluate("box => box.style.width") == "100%"


def test_totals_add_up_and_the_plots_select_layers(show, page, timed):
    explorer = show(timed, "profile")
    expect(explorer.locator(".figures")).to_contain_text("1.50 msmedian latency")
    for title in ("By line", "By module", "By layer type", "By precision"):
        figures = bars(explorer, title).locator(".numeric:not(.hint)").all_text_contents()
        assert sum(map(milliseconds, figures)) == pytest.approx(timed.timings.total_ms, rel=0.005), title
    expect(bars(explorer, "By line").last).to_contain_text("no known owner40.0 µs")
    bars(explorer, "By line").first.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(bars(explorer, "By line").nth(1)).to_have_attribute("aria-selected", "true")
    expect(explorer.locator("[data-line][aria-selected=true]")).to_have_count(1)
    counts = [int(title.split()[0]) for title in explorer.locator(".bin title").all_text_contents()]
    assert sum(counts) + timed.report()["timing"]["latency"]["histogram"]["above"] == 101
    expect(explorer.locator(".knot")).to_contain_text(["= 1: 250 µs", "= 4: 1.00 ms", "= 32: 8.00 ms"])
    page.keyboard.press("Escape")
    roofline = explorer.get_by_role("listbox", name="Roofline")
    expect(roofline.locator(".dot")).to_have_count(sum(node.flops > 0 for node in timed.stages["engine"].nodes))
    expect(roofline).to_contain_text("the GPU's memory, 1.0 TB/s")
    roofline.press("ArrowRight")
    expect(roofline.locator("[aria-selected=true]")).to_have_count(1)


def test_with_no_times_there_is_work_and_never_a_duration(show, tmp_path):
    explorer = show(open_written(tmp_path, small_graph()), "engine")
    expect(explorer.get_by_label("Overlay").locator("option")).to_have_text(
        ["No overlay", "FLOPs", "bytes", "precision"]
    )
    explorer.get_by_label("Overlay").select_option("FLOPs")
    expect(explorer.locator(".legend")).to_contain_text("FLOPs: counted from the shapes, not measured")
    expect(explorer.locator(".tag", has_text="14 kFLOP").first).to_be_visible()
    for tab in ("layers", "flame", "profile"):
        open_tab(explorer, tab)
        expect(explorer.locator(".timing")).to_contain_text("not measured")
        expect(explorer.locator("main")).not_to_contain_text(re.compile(r"\d (ms|µs)"))
    expect(explorer.locator(".advice")).to_contain_text("--exportProfile")
    expect(explorer.locator(".plot")).to_have_count(0)


def test_equal_runs_and_thousands_of_layers_are_drawn(show, page, tmp_path):
    t = [[tensor(f"t{index}", [8])] for index in range(3001)]
    layers = [
        layer(f"l{index}", "Unary", t[index], t[index + 1], [f"/b.{index // 30}/Abs{index}"]) for index in range(3000)
    ]
    explorer = show(open_written(tmp_path, {"Layers": layers}, [0.001] * 3000, [2.0, 2.0]), "profile")
    expect(explorer.locator(".bin")).to_have_count(1)
    assert "NaN" not in explorer.locator(".timing").inner_html()
    open_tab(explorer, "layers")
    explorer.get_by_role("grid").press("End")
    expect(selected_nodes(explorer)).to_have_attribute("data-node", "l2999")
    expect(selected_nodes(explorer)).to_be_in_viewport()
    assert explorer.get_by_role("row").count() < 1000


# It stands in for the measuring alone, so this tests the button and says nothing of a GPU.
PRETEND = """
import pathlib, time
import msgspec
from tripscope.model.model import Model
from tripscope.timing import profile_file, profiling
from tripscope_core.building.compilation import Compilation

def measure(engine, digest, inputs, made_up, runs, sweep, progress):
    while not pathlib.Path("go").exists():
        progress(0.5, "Timing whole runs")
        time.sleep(0.02)
    shapes = [array.shape for array in inputs.values()]
    profile = profile_of(y, block_lowering(tp.float16), shapes, sweep and sweep.sizes)
    return msgspec.convert(profile, profile_file.Profile)

profiling.measure = measure
Model.why_it_cannot_run = Compilation.loaded = lambda self, **options: None
y = explore_block(tp.float16)
y
"""


def test_the_run_button_shows_progress_can_be_cancelled_and_fills_the_views(lab, page, tmp_path):
    sources = [f"import sys\nsys.path.insert(0, {str(ROOT / 'tests')!r})\nfrom exports import *", PRETEND]
    lab.run_notebook(page, notebook_of(tmp_path / "run.ipynb", *sources))
    explorer = page.locator(".tripscope")
    button = explorer.locator(".run")
    explorer.get_by_label("Dim to sweep").select_option("batch")
    button.press("Enter")
    expect(explorer.get_by_role("progressbar", name="Timing whole runs")).to_have_attribute("value", "0.5")
    expect(button).to_have_text("Running")
    explorer.get_by_role("button", name="Cancel").click()
    expect(button).to_have_text("Run")
    expect(explorer.locator(".advice")).to_contain_text("Press Run")
    (lab.folder / "go").touch()
    button.click()
    expect(explorer.locator(".knot")).to_have_count(6)
    expect(source_line(explorer, "tp.relu(hidden)").locator(".heat")).to_contain_text("µs")
