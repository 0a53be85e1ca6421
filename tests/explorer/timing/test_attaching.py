"""Attaching a build from elsewhere to its model."""

import itertools
import json
import math
import random
import re
import shutil

import onnx
import pytest

import tripscope
from exports import (
    LOGS,
    SAMPLES,
    block_lowering,
    explore_block,
    layer,
    line_of,
    needs_samples,
    profile_of,
    rows,
    runs,
    tensor,
    write,
)
from support import reopened
from tripscope import compare, tp
from tripscope.command.main import main
from tripscope_core.building.compilation import Compilation
from trtexec_models import Net, built_elsewhere, console_log, digits, encoder, layer_names, line_marked, resnet

RESNET = [SAMPLES / "trt8-resnet18-fp32" / f"{name}.json" for name in ("graph", "profile", "times")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def model(folder):
    return encoder(folder / "encoder.onnx")


@pytest.fixture(scope="module")
def listing(model):
    return built_elsewhere(model)


@pytest.fixture(scope="module")
def log(folder, listing):
    return console_log(folder / "trtexec.log", listing)


@pytest.fixture(scope="module")
def small(folder):
    return digits(folder / "digits.onnx")


@pytest.fixture(scope="module")
def resnet18(folder):
    return resnet(folder / "resnet18.onnx")


def layers(x):
    return x.stages["engine"].nodes


def ms_by_line(x):
    return {total.key: total.ms for total in x.timings.by_line()}


def products(x):
    """The module and the lines of each layer that multiplies matrices."""
    return [(node.module, node.lines[0]) for node in layers(x) if node.kind == "gemm"]


def test_another_build_becomes_the_engine_and_links_to_every_stage(model, log, listing):
    x = tripscope.open(model, profile=log)
    assert [node.name for node in layers(x)] == layer_names(listing)
    assert [node.time_ms for node in layers(x)] == pytest.approx([(i + 1) / 100 for i in range(len(layers(x)))])
    summary = x.stages["engine"].summary
    assert all(fact in summary for fact in ("TensorRT 10.16.1", "No GPU (8.9)", "trtexec.log", "% is linked"))
    assert x.timings.linked > 0.9 and math.fsum(ms_by_line(x).values()) == pytest.approx(x.timings.total_ms)
    followed = x.follow(line_marked("down"))
    assert all(followed[stage] for stage in ("onnx", "network", "engine"))
    assert {node.module for node in followed["engine"]} >= {"blocks.2"}
    assert reopened(x.report()).report() == x.report()


def test_flops_of_an_attached_build_are_those_of_the_model(model, log):
    x = tripscope.open(model, profile=log)
    assert sum(node.flops or 0 for node in layers(x)) == pytest.approx(sum(n.flops for n in layers(x.local)), rel=0.001)


def test_findings_work_on_an_attached_build(model, log):
    (finding,) = (each for each in tripscope.open(model, profile=log).findings if each.kind == "unfused-attention")
    assert line_marked("scores") in finding.lines and "float32" in finding.message


def test_attaching_needs_no_network_and_a_page_needs_no_build(model, log, tmp_path, monkeypatch):
    def forbidden(*_):
        raise AssertionError

    monkeypatch.setattr(Compilation, "start_build", forbidden)
    x = tripscope.open(model)
    with monkeypatch.context() as patched:
        patched.setattr(Compilation, "network", forbidden)
        assert x.attach(log).by_line()[0].key
    x.save(tmp_path / "page.html")
    assert ms_by_line(tripscope.open(tmp_path / "page.html")).values()


def test_the_build_made_here_stays_and_pairs_with_the_other_by_origin(model, log):
    x = tripscope.open(model)
    own = [node.name for node in layers(x)]
    assert x.local is x
    x.attach(log)
    assert [node.name for node in layers(x.local)] == own and x.local.timings is None
    for other in (x, tripscope.open(log)):
        c = compare(x.local, other)
        assert c.aligned_by == "origin" and all(group.a and group.b for group in c.groups if group.lines)


def test_a_saved_report_takes_a_build_as_the_model_does(model, log, tmp_path):
    tripscope.open(model).save(tmp_path / "report.json")
    saved, live = tripscope.open(tmp_path / "report.json", profile=log), tripscope.open(model, profile=log)
    assert [(key and key[1], ms) for key, ms in ms_by_line(saved).items()] == [
        (key and key[1], pytest.approx(ms)) for key, ms in ms_by_line(live).items()
    ]
    assert [node.name for node in layers(saved.local)] == [node.name for node in layers(live.local)]
    assert reopened(saved.report()).report() == saved.report()


@pytest.mark.parametrize("seed", range(6))
def test_renamed_products_are_inferred_onto_the_lines_that_their_names_gave(model, log, listing, tmp_path, seed):
    """A simplifier renames some of the products, or with seed 0 all of them."""
    rng, names = random.Random(seed), sorted(set(re.findall(r"node_matmul(?:_\d+)?(?=\])", listing)))
    new = {name: f"Gemm_{900 - index}" for index, name in enumerate(names) if not seed or rng.random() < 0.5}
    renamed = re.sub(r"node_matmul(?:_\d+)?", lambda found: new.get(found[0], found[0]), listing)
    named, x = (tripscope.open(model, profile=each) for each in (log, console_log(tmp_path / "a.log", renamed)))
    assert products(x) == products(named) and x.timings.inferred > named.timings.inferred
    assert all(node.inferred for node in layers(x) if node.name.startswith("Gemm_"))


def test_names_that_stand_for_other_nodes_give_way_to_the_shapes(tmp_path):
    """Once nodes are numbered anew, a name of the build is that of another node of the model."""
    path = encoder(tmp_path / "m.onnx", 2, "numbered")
    listing = built_elsewhere(path)
    numbers = sorted({int(each) for each in re.findall(r"MatMul_(\d+)\]", listing)})
    shifted = dict(zip(numbers, numbers[1:] + numbers[:1], strict=True))
    moved = re.sub(r"MatMul_(\d+)", lambda found: f"MatMul_{shifted.get(int(found[1]), 0)}", listing)
    right, x = (tripscope.open(path, console_log(tmp_path / "a.log", each)) for each in (listing, moved))
    assert products(x) == products(right) and all(node.inferred for node in layers(x) if node.lines)


def test_a_node_that_two_kernels_name_is_found_for_both_under_any_name(small, tmp_path):
    listing = built_elsewhere(small)
    assert listing.count("[ONNX Layer: node_softmax]") == 2
    log, numbered = console_log(tmp_path / "a.log", listing), digits(tmp_path / "m.onnx", style="numbered")
    named, renamed = (layers(tripscope.open(each, log))[-3:] for each in (small, numbered))
    assert [node.lines for node in renamed] == [node.lines for node in named]


def test_a_product_that_became_a_gemm_takes_its_bias_before_the_next_kernel_can(tmp_path):
    net = Net("dynamo")
    x = net.op("Relu", net.op("MatMul", net.op("Sigmoid", "x"), net.weight(8, 8)))
    x = net.op("Add", net.op("MatMul", x, net.weight(8, 8)), net.weight(8))
    x = net.op("Add", net.op("Mul", x, net.weight(8)), "x")
    model = net.save(tmp_path / "m.onnx", {"x": [2, 4, 8]}, {x: [2, 4, 8]})
    names = ["node_sigmoid", "node_matmul + node_relu", "Gemm_3_myl1_0", "__myl_MulAdd_myl1_1"]
    text = tripscope.open(model, console_log(tmp_path / "a.log", names=names)).stages["engine"].text
    assert re.findall("inferred from (.*)", text) == ["node_matmul_1, node_add", "node_mul, node_add_1"]


def test_nodes_with_no_names_link_by_their_results(tmp_path):
    path = encoder(tmp_path / "m.onnx", 1, "unnamed")
    x = tripscope.open(path, console_log(tmp_path / "a.log", built_elsewhere(path)))
    assert [line for _, line in products(x)][-1] == line_marked("down") and x.timings.inferred < 0.2


BARE = [
    "Reformatting CopyNode for Input Tensor 0 to node_conv2d + node_relu",
    "node_conv2d + node_relu",
    "node_max_pool2d",
    "Conv_7 + node_relu_1",
    "node_max_pool2d_1",
    "__mye9_0_myl1_0",
    "__myl_Resh_myl1_1",
    "node_linear_myl1_2",
    "__myl_MulSum_myl1_3",
    "__myl_AddMaxrSubExpSum_myl1_4",
    "__myl_DivMulTopk_myl1_5",
]


def test_bare_names_link_by_their_steps_and_their_order_and_get_the_models_edges(small, tmp_path):
    x = tripscope.open(small, write(tmp_path / "profile.json", rows(BARE, [1.0] * len(BARE))))
    marks = ["convolution 1"] * 2 + ["pool 1", "convolution 2", "pool 2", "flatten", "flatten", "linear 1"]
    marks += ["linear 2", "softmax", "softmax"]
    assert [node.lines[0] for node in layers(x)] == list(map(line_marked, marks))
    assert line_marked("argmax") in layers(x)[-1].lines and "writes ?" not in x.summary()
    assert [index for index, node in enumerate(layers(x)) if not node.inferred] == [1, 2, 4, 7]
    operands = [node["operands"] for node in x.report()["stages"][-1]["nodes"][1:]]
    assert operands == [[[index, 0]] for index in range(len(BARE))]


def test_a_region_holds_what_lies_between_its_ends_and_the_wait_for_the_dla_goes_to_it(small, tmp_path):
    names = ["x to nvm", "{ForeignNode[node_conv2d...node_max_pool2d_1]}", "max_pool2d_1 from nvm"]
    names += ["{ForeignNode[node_view...ONNXTRT_castHelper]}"]
    lines = ms_by_line(tripscope.open(small, write(tmp_path / "p.json", rows(names, [0.0, 0.0, 8.0, 1.0]))))
    first, second, linear = (lines[line_marked(each)] for each in ("convolution 1", "convolution 2", "linear 1"))
    assert first + second == pytest.approx(8, rel=0.02) and second == pytest.approx(16 * first)
    assert linear == pytest.approx(1, rel=0.02) and None not in lines


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: encoder(path, 4), "no layer runs 8 of the model's 32 products"),
        (lambda path: encoder(path, 2), "the model has no product that fits"),
        (lambda path: digits(path, weights=False), "nodes that it names are not in the model"),
    ],
)
def test_a_build_of_another_model_is_refused_and_nothing_changes(log, tmp_path, make, cause):
    x = tripscope.open(make(tmp_path / "other.onnx"))
    with pytest.raises(tp.TripyException, match=f"trtexec.log is of another engine, and of another model.*{cause}"):
        x.attach(log)
    assert x.timings is None and x.local is x


def chain(path, widths):
    net, x = Net("dynamo"), "x"
    for inputs, outputs in itertools.pairwise(widths):
        x = net.op("MatMul", x, net.weight(inputs, outputs))
    return net.save(path, {"x": [4, widths[0]]}, {x: [4, widths[-1]]}, weights=False)


def chain_built(path, widths):
    tensors = [[tensor(f"t{index}" if index else "x", [4, width])] for index, width in enumerate(widths)]
    names = ["node_matmul", *(f"node_matmul_{index}" for index in range(1, len(widths) - 1))]
    listed = [layer(name, "gemm", *tensors[index : index + 2], [name]) for index, name in enumerate(names)]
    return write(path, {"Layers": listed})


def test_a_deep_model_with_one_more_block_is_refused_and_one_odd_layer_is_told(tmp_path):
    widths = [64] * 101
    files = chain_built(tmp_path / "graph.json", widths)
    assert tripscope.open(chain(tmp_path / "same.onnx", widths), files).findings == []
    for other in ([64] * 104, [64] * 98):
        with pytest.raises(tp.TripyException, match=r"another model.* 3 of"):
            tripscope.open(chain(tmp_path / "other.onnx", other), files)
    widths[50] = 128
    (finding,) = tripscope.open(chain(tmp_path / "odd.onnx", widths), files).findings
    assert finding.kind == "partial-fit" and "fits 1 of its layers, such as 'node_matmul_49'" in finding.message


@pytest.mark.parametrize("padded", [258, 260, 264, 288])
def test_a_product_that_tensorrt_padded_fits(tmp_path, padded):
    widths = [64, 257, 64]
    x = tripscope.open(chain(tmp_path / "m.onnx", widths), chain_built(tmp_path / "graph.json", [64, padded, 64]))
    assert x.findings == [] and not any(node.inferred for node in layers(x))


def test_a_product_in_three_pieces_takes_no_other_product_of_its_input(tmp_path):
    net = Net("dynamo")
    wide, narrow = (net.op("MatMul", "x", net.weight(8, width)) for width in (24, 4))
    model = net.save(tmp_path / "m.onnx", {"x": [2, 8]}, {wide: [2, 24], narrow: [2, 4]})
    listed = [
        layer("__mye1+__mye2+__mye3_myl0_0", "gemm", [tensor("x", [2, 8])], [tensor(wide, [2, 24])], ["node_matmul"]),
        layer("Gemm_9_myl0_1", "gemm", [tensor("x", [2, 8])], [tensor(narrow, [2, 4])], ["Gemm_9"]),
    ]
    x = tripscope.open(model, write(tmp_path / "graph.json", {"Layers": listed}))
    assert [node.flops for node in layers(x)] == [2 * 2 * 8 * 24, 2 * 2 * 8 * 4]


def test_a_model_with_the_same_names_and_other_widths_or_ops_is_refused(small, tmp_path):
    log = console_log(tmp_path / "a.log", built_elsewhere(small))
    assert tripscope.open(small, log).timings.linked > 0.9
    for options, cause in [({"channels": 48}, "no product that fits"), ({"activation": "Tanh"}, "has no Relu")]:
        with pytest.raises(tp.TripyException, match=cause):
            tripscope.open(digits(tmp_path / "other.onnx", weights=False, **options), log)


def test_a_build_with_an_activation_that_the_model_lacks_is_refused(small, tmp_path):
    for name in ("node_sigmoid", "node_gelu", "Tanh_7"):
        log = console_log(tmp_path / "a.log", names=[each.replace("node_relu_1", name) for each in BARE])
        with pytest.raises(tp.TripyException, match=f"it runs '{name}', and the model has no"):
            tripscope.open(small, log)


def test_a_tp_program_takes_the_build_of_the_onnx_file_that_it_was_saved_as(tmp_path):
    x = explore_block(tp.float16)
    x.save(tmp_path / "block.onnx")
    x.save(tmp_path / "block.json")
    log = console_log(tmp_path / "a.log", built_elsewhere(tmp_path / "block.onnx"))
    x.attach(log)
    (attention,) = (node for node in layers(x) if "mha" in node.name)
    assert line_of("tp.softmax") in attention.lines and not attention.inferred and x.timings.linked > 0.95
    assert all(x.follow(line_of("self.down(hidden)"))[stage] for stage in ("trace", "mlir", "network", "engine"))
    assert tripscope.open(tmp_path / "block.json", log).timings.linked == x.timings.linked
    c = compare(x.local, tripscope.open(tmp_path / "block.onnx", log))
    (group,) = (group for group in c.groups if any("mha" in each.name for each in group.a))
    assert c.aligned_by == "origin" and attention.name in [each.name for each in group.b]
    other = tripscope.explore(lambda a: tp.relu(a @ a.transpose(1, 2)), tp.InputInfo([4, 16, 64], tp.float16))
    with pytest.raises(tp.TripyException, match="another model"):
        other.attach(log)


def test_a_profile_of_our_own_engine_brings_that_engine_back(tmp_path):
    x = explore_block(tp.float16)
    own = write(tmp_path / "own.json", profile_of(x, block_lowering(tp.float16), [(4, 16, 64)]))
    x.save(tmp_path / "block.onnx")
    before = x.attach(own).total_ms
    x.attach(console_log(tmp_path / "a.log", built_elsewhere(tmp_path / "block.onnx")))
    assert x.local is not x and x.local.timings.total_ms == before
    assert x.attach(own).total_ms == before and x.local is x


def test_files_add_up_in_any_order_and_another_build_takes_their_place(model, listing, tmp_path):
    names = layer_names(listing)
    files = [console_log(tmp_path / "layers.log", listing, names=[])]
    files += [
        write(tmp_path / "p.json", rows(names, [0.5] * len(names))),
        write(tmp_path / "t.json", runs([len(names) / 2])),
    ]
    together = tripscope.open(model, files)
    for order in ([1, 0, 2], [0, 2, 1], [2, 1, 0]):
        x = tripscope.open(model)
        for index in order:
            x.attach(files[index])
        assert ms_by_line(x) == ms_by_line(together) and x.timings.latency == together.timings.latency
        assert [node.kind for node in layers(x)] == [node.kind for node in layers(together)]
    others = [name.replace("_myl0_", "_myl7_") for name in names]
    timings = together.attach(write(tmp_path / "other.json", rows(others, [0.25] * len(names))))
    assert [node.name for node in layers(together)] == others and timings.latency is None


@pytest.mark.parametrize("factor", [0.4, 2])
def test_the_times_of_another_build_are_refused(model, log, tmp_path, factor):
    x = tripscope.open(model, log)
    with pytest.raises(tp.TripyException, match=r"times\.json .* are of another engine"):
        x.attach(write(tmp_path / "times.json", runs([factor * x.timings.total_ms])))
    assert x.timings.latency is None
    assert x.attach(write(tmp_path / "times.json", runs([0.9 * x.timings.total_ms]))).latency


def test_times_with_nothing_to_check_them_against_say_so(model, listing, tmp_path):
    x = tripscope.open(model, [console_log(tmp_path / "a.log", listing, []), write(tmp_path / "t.json", runs([1.0]))])
    assert "unchecked-latency" in [finding.kind for finding in x.findings]


def test_the_command_takes_a_model_with_no_weights_and_its_log(tmp_path, capsys):
    model, log = digits(tmp_path / "m.onnx", weights=False), console_log(tmp_path / "a.log", names=BARE)
    assert main([str(model), "--profile", str(log), "-o", str(tmp_path / "page.html")]) == 0
    output = capsys.readouterr().out
    assert "100.0% is linked" in output and "trtexec_models.py:" in output
    x = tripscope.open(model, log)
    assert "weights are in" in x.local.error.message
    assert x.follow(line_marked("linear 1"))["network"] and x.report()["error"] is None


def test_a_network_that_needs_an_absent_tensors_values_is_skipped_and_not_failed(small, tmp_path):
    onnx.save(onnx.load(small), tmp_path / "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    (tmp_path / "data").unlink()
    x = tripscope.open(tmp_path / "m.onnx", console_log(tmp_path / "a.log", names=BARE))
    assert [stage["status"] for stage in x.report()["stages"]] == ["ready", "skipped", "ready"]
    assert x.timings.linked == pytest.approx(1)


def test_no_save_replaces_an_attached_file(model, listing, tmp_path):
    names = layer_names(listing)
    path = write(tmp_path / "profile.json", rows(names, [0.5] * len(names)))
    with pytest.raises(tp.TripyException, match="saving would replace it"):
        tripscope.open(model, path).save(path)


@needs_samples
def test_the_a100_times_of_resnet18_reach_its_lines(resnet18):
    x = tripscope.open(resnet18, RESNET)
    lines, total = ms_by_line(x), x.timings.total_ms
    assert x.timings.linked == pytest.approx(1) and x.timings.inferred < 0.03 and x.error is None
    stem = layers(x)[0]
    assert lines[line_marked("stem")] == pytest.approx(stem.time_ms, rel=0.01)
    assert lines[line_marked("first")] + lines[line_marked("second")] > total / 2
    assert 1 < sum(node.flops for node in layers(x)) / (2 * 32 * 1_814_073_344) < 1.005


@needs_samples
def test_resnet18_at_another_batch_links_and_other_resnets_are_refused(resnet18, tmp_path):
    one = tripscope.open(resnet(tmp_path / "one.onnx", batch=1), RESNET)
    assert [node.flops for node in layers(one)] == [node.flops for node in layers(tripscope.open(resnet18, RESNET))]
    assert "32 times the model's" in one.stages["engine"].summary
    for options in ({"depths": (2, 2, 2, 3)}, {"depths": (2, 2, 2, 1)}, {"classes": 10}, {"size": 256}):
        with pytest.raises(tp.TripyException, match="another model"):
            tripscope.open(resnet(tmp_path / "other.onnx", **options), RESNET)


@needs_samples
def test_resnet18_links_by_shapes_alone_when_every_node_is_renamed(resnet18, tmp_path):
    for path in RESNET[:2]:
        (tmp_path / path.name).write_text(re.sub(r"(Conv|Gemm|Relu|Add|Pool)_(\d+)", r"\1_7\2", path.read_text()))
    renamed, plain = tripscope.open(resnet18, list(tmp_path.glob("*.json"))), tripscope.open(resnet18, RESNET)
    assert [(n.module, n.lines[0]) for n in layers(renamed)] == [(n.module, n.lines[0]) for n in layers(plain)]
    assert renamed.timings.inferred == pytest.approx(1)


@needs_samples
def test_the_quantized_resnet18_is_another_model_and_refuses_the_plain_ones_times(resnet18):
    files = [SAMPLES / "trt8-resnet18-int8-qat" / f"{name}.json" for name in ("graph", "profile")]
    with pytest.raises(tp.TripyException, match="another model"):
        tripscope.open(resnet18, files)
    with pytest.raises(tp.TripyException, match="another engine"):
        tripscope.open(*files).attach(RESNET[2])


@needs_samples
@pytest.mark.parametrize("logs", [["profile"], ["verbose-build", "profile"], ["build-and-latency", "profile"]])
def test_the_h100_log_of_the_digits_model_reaches_its_lines(small, logs):
    x = tripscope.open(small, [LOGS / f"mnist-{name}.log" for name in logs])
    lines = ms_by_line(x)
    assert x.timings.linked == pytest.approx(1) and "H100" in x.timings.machine["gpu"]
    marks = [
        "convolution 1",
        "pool 1",
        "convolution 2",
        "pool 2",
        "flatten",
        "linear 1",
        "linear 2",
        "softmax",
        "argmax",
    ]
    assert set(map(line_marked, marks)) == {key for key, ms in lines.items() if ms}
    for mark, word in [("linear 2", "linear_1"), ("pool 2", "pool2d_1")]:
        assert [lines[line_marked(mark)]] == [node.time_ms for node in layers(x) if word in node.name]


@needs_samples
def test_every_other_file_of_the_digits_model_attaches_and_those_of_other_models_do_not(small, resnet18, tmp_path):
    exported = shutil.copy(SAMPLES / "trt10-mnist-graph-only" / "graph.json", tmp_path / "layers.log")
    for path in (exported, LOGS / "mnist-layer-info.log", LOGS / "mnist-verbose-build.log"):
        assert all(node.lines for node in layers(tripscope.open(small, path))), path
    whole = tripscope.open(small, LOGS / "mnist-build-and-latency.log")
    assert whole.timings.latency and not layers(whole) and reopened(whole.report()).report() == whole.report()
    others = [path for path in SAMPLES.glob("*/profile.json") if "resnet18" not in path.parent.name]
    for model, paths in [(small, [*others, *RESNET[:2]]), (resnet18, [*others, *LOGS.glob("*.log")])]:
        x = tripscope.open(model)
        for path in paths:
            for files in [path], [path.with_name("graph.json"), path] if path.suffix == ".json" else [path]:
                with pytest.raises(tp.TripyException, match="another model"):
                    x.attach(files)


@needs_samples
def test_a_slower_profile_with_a_row_missing_fails_its_baseline(tmp_path, capsys):
    tripscope.open(RESNET[0], RESNET[1]).save(tmp_path / "baseline.json")
    header, _, *others = json.loads(RESNET[1].read_text())
    slower = write(tmp_path / "p.json", [header, *(row | {"averageMs": 1.25 * row["averageMs"]} for row in others)])
    assert main([str(RESNET[0]), "--profile", str(slower), "--baseline", str(tmp_path / "baseline.json")]) == 3
    assert "25.0% slower" in capsys.readouterr().err


def test_an_example_for_the_input_that_lacks_one_reaches_the_local_build_too(tmp_path):
    net = Net("dynamo")
    net.op("Add", net.linear("a", 64, 64), "b", output="y")
    path = net.save(tmp_path / "sum.onnx", {"a": [16, 64], "b": [16, 64]}, {"y": [16, 64]})
    x = tripscope.open(path, profile=console_log(tmp_path / "trtexec.log", built_elsewhere(path)))
    assert x.local is not x
    x.examples = {"a": [[0.0] * 64] * 16}
    x.examples = [[[2.0] * 64] * 16]
    assert x.statistics("b").min == x.local.statistics("b").min == 2
