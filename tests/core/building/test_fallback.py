"""Having a GPU is never worse than having none."""

import json

import numpy as np
import onnx.parser
import pytest

import tripscope
from front_end import shown
from machines import machine, standard_tensorrt
from support import next_line, no_gpu, wait_for
from tripscope import tp
from tripscope_core.building.builder import environment_for, warnings_of, with_inspected_layers
from tripscope_core.building.engine import Engine
from tripscope_core.building.errors import BuildError
from tripscope_core.building.fallback import best_engine, route_to
from tripscope_core.cuda.targets import DEFAULT, find_target
from tripscope_core.listing.layers import EngineLayer
from tripscope_core.network.renumbering import Renumbering

ROWS = np.ones((8, 8), np.float32)


def product(a):
    return tp.relu(a @ a)


@no_gpu
@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("T4", {}, ["the build for this machine's T4 (7.5) failed (cudaError ", "`tensorrt` extra"]),
        ("H100", {}, ["does not load on this GPU", "this machine's H100 (9.0) failed", "`tensorrt` extra"]),
        ("L4", {"cuda": (12, 2), "standard": "10.3.0"}, ["driver is too old", "`tensorrt-cu12` extra"]),
        ("L4", {"standard": "11.0.0"}, ["this machine's L4 (8.9) failed", "TRIPSCOPE_TENSORRT=rtx"]),
    ],
)
def test_a_gpu_that_fails_costs_only_the_run(name, options, words):
    options = options | {"standard": standard_tensorrt(options["standard"]) if "standard" in options else None}
    with machine(name, **options):
        x = tripscope.explore(product, ROWS)
        engine = x.stages["engine"]
        assert engine.target == "the default targets" and all(layer.lines for layer in engine.nodes)
        assert x.error is None and not x.divergence() and x.run(stage="network")[0].max() == 8
        for run in (x.run, x.profile):
            with pytest.raises(tp.TripyException) as raised:
                run()
            assert [each for each in words if each not in raised.value.message] == []
        assert ("10.3.0" in engine.summary) == ("cuda" in options)
        assert ("It was built for the default targets, because" in engine.summary) == ("cuda" not in options)


@no_gpu
def test_the_run_button_learns_from_the_build_that_it_cannot_run():
    with machine("L4"):
        x = tripscope.explore(product, tp.InputInfo([8, 8], tp.float32))
        assert shown(x.widget)["runnable"]["lack"] is None
        assert "this machine's L4 (8.9) failed" in wait_for(lambda: shown(x.widget)["runnable"]["lack"])
        x.close()


@no_gpu
def test_an_executable_whose_engine_cannot_run_is_interpreted():
    tp.default_stream()  # which is made once, and here needs no CuPy
    with machine("T4"):
        assert tp.compile(product, args=[tp.InputInfo([8, 8], tp.float32)])(ROWS).tolist() == (ROWS * 8).tolist()


@no_gpu
def test_a_fault_of_the_model_is_reported_as_it_is_with_no_gpu():
    with machine("L4"):
        line = next_line()
        x = tripscope.explore(lambda a: a + tp.Tensor([1]) // tp.Tensor([0]), tp.InputInfo([4], tp.int32))
        with pytest.raises(tp.TripyException, match=r"crashed \(signal 8") as raised:
            x.stages["engine"]
        assert raised.value.lines == [(__file__, line)] and raised.value.target == DEFAULT
        with pytest.raises(tp.TripyException, match="cannot run here, because it could not be built"):
            x.run(np.ones(4, np.int32))


def follow(wanted=None, refused=(), unloadable=(), ending="refused"):
    """What is built and in which order, if the builds and loads for those targets fail."""
    built = []

    def word(target):
        return "local" if target.is_local else target.gpu or "default"

    def build(target):
        built.append(word(target))
        if word(target) in refused:
            raise BuildError("No.", ending=ending, target=target)
        return Engine(None, [], [], "", 0, target, None)

    def load(engine):
        return engine._replace(cannot_run="it does not load") if word(engine.target) in unloadable else engine

    engine = best_engine(route_to(wanted and find_target(wanted)), build, load)
    return built, word(engine.target), engine.cannot_run is None


@pytest.mark.parametrize(
    ("name", "standard", "given", "expected"),
    [
        ("L4", False, {}, (["local"], "local", True)),
        ("L4", False, {"unloadable": ["local"]}, (["local", "default"], "default", False)),
        ("L4", False, {"unloadable": ["local"], "refused": ["default"]}, (["local", "default"], "local", False)),
        ("L4", False, {"wanted": "RTX 4090"}, (["RTX 4090"], "RTX 4090", True)),
        ("L4", False, {"wanted": "default"}, (["default"], "default", True)),
        ("L4", False, {"wanted": "T4"}, (["T4"], "T4", False)),
        ("H100", False, {}, (["default"], "default", True)),
        ("H100", False, {"unloadable": ["default"]}, (["default", "local"], "local", True)),
        ("H100", False, {"unloadable": ["default"], "refused": ["local"]}, (["default", "local"], "default", False)),
        ("H100", True, {}, (["local"], "local", True)),
        ("H100", True, {"wanted": "H200"}, (["local"], "local", True)),
        ("H100", True, {"wanted": "default"}, (["default"], "default", False)),
        ("L4", True, {"wanted": "L4", "refused": ["local"]}, (["local", "L4"], "L4", False)),
    ],
)
def test_the_order_of_attempts(name, standard, given, expected):
    with machine(name, standard=standard_tensorrt("11.0.0") if standard else None):
        assert follow(**given) == expected


def test_neither_a_wanted_target_nor_a_cancelled_build_falls_back():
    with machine("L4"):
        for given in ({"wanted": "L4", "refused": ["L4"]}, {"refused": ["local"], "ending": "cancelled"}):
            with pytest.raises(BuildError):
                follow(**given)


def test_only_a_build_for_this_machine_sees_its_gpu():
    with machine("L4"):
        assert environment_for(DEFAULT)["CUDA_VISIBLE_DEVICES"] == "-1"
        assert environment_for(find_target("L4")._replace(is_local=True)) == {}


def test_errors_that_the_builder_got_past_are_warnings():
    skipped = [f"Error Code: 9: Skipping tactic {number} due to exception" for number in range(3)]
    assert warnings_of({"warning": ["Unused input"], "error": [*skipped, "OutOfMemory"]}) == [
        "Unused input",
        "OutOfMemory",
        f"TensorRT ruled out 3 tactic(s). The first: {skipped[0]}",
    ]


def test_a_warning_quotes_no_weights():
    said = {"warning": ["c-{0.25, 0.5, ...}_(f32[8]) is unused"], "error": ["Skipping tactic 0: w-{1.5}_(f32[1])"]}
    assert warnings_of(said) == [
        "c_(f32[8]) is unused",
        "TensorRT ruled out 1 tactic(s). The first: Skipping tactic 0: w_(f32[1])",
    ]


def test_the_inspectors_layers_win_unless_they_lead_nowhere():
    engine = Engine(None, [EngineLayer("logged", "kgen", [], [], [], "", "[op0]")], [], "", 0, DEFAULT, None)

    def names(inspection):
        return [layer.name for layer in with_inspected_layers(engine, inspection).layers]

    assert names(json.dumps({"Layers": [{"Name": "inspected", "Metadata": "[op0]"}]})) == ["inspected"]
    assert names(json.dumps({"Layers": ["bare"]})) == names("{ cut sho") == ["logged"]


def test_another_parsers_layers_are_renumbered_to_those_of_the_same_node(imported):
    def keys(first):
        text = f'<ir_version: 10, opset_import: ["" : 20]> g (float[4,4] x) => (float[4,4] y) {{ {first} y = Exp(a) }}'
        return imported(onnx.parser.parse_model(text)).compilation().network().layer_keys

    ours, theirs = keys("a = Relu(x)"), keys("a = Gemm(x, x, x)")  # as if a parser made more layers of the first node
    last = len(theirs) - 1
    assert len(ours) == 2 < len(theirs)
    assert Renumbering(theirs, ours).apply(f"op{last}_unary [op{last}] [op0] top{last}_") == (
        f"op1_unary [op1] [op0] top{last}_"
    )
    assert Renumbering([("CONSTANT", ""), *ours], ours).apply("[op0] [op1]") == "[op] [op0]"
