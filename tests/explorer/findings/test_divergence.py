"""Finding the pass that is wrong, and the part of a network that does not build."""

import subprocess
import sys

import numpy as np
import pytest

import tripscope
from lower_layers import examiner_of, traced_model
from support import LOWERED, case_program, next_line, run_code
from tripscope import tp
from tripscope.findings.bisecting import Bisector
from tripscope.findings.divergence import Comparer, difference
from tripscope.report.live import LiveReport
from tripscope_core.compiling import lowering
from tripscope_core.cuda.bindings import logged_errors
from tripscope_core.mlir.passes import PIPELINE, Pass, refusals
from tripscope_core.mlir.rewriter import Rewriter, rule
from tripscope_core.network import layers
from tripscope_core.reference.interpreter import interpret
from tripscope_core.trace import prims as p

VALUES = np.random.default_rng(0).standard_normal((4, 4)).astype(np.float32)


def model(x):
    a = tp.tanh(x)[tp.Tensor([0, -1, 2, 1])]
    b = a * 3.0
    c = b - tp.sin(x)
    d = c.transpose(0, 1)
    return tp.cos(x), tp.softmax(d @ x, 1) + b


def line_of(name):
    return __file__, model.__code__.co_firstlineno + 1 + "abcd".index(name)


WRONG = {
    "swapped operands": (p.SUB, lambda op, r: r.emit(p.ADD, r.emit(p.NEG, op.operands[0]), op.operands[1]), "c"),
    "a dropped op": (p.MUL, lambda op, r: op.operands[0] if op.rank == 2 else None, "b"),
    "a dropped transpose": (p.PERMUTE, lambda op, r: op.operands[0], "d"),
    "another function": (p.TANH, lambda op, r: r.emit(p.SIGMOID, *op.operands), "a"),
}


@pytest.mark.parametrize("position", [1, 4, len(PIPELINE)])
@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_pass_is_named_with_its_op_and_line(monkeypatch, fault, position):
    prim, match, name = WRONG[fault]
    wrong = Pass("wrong", "", lambda graph: Rewriter([rule([prim])(match)]).run(graph))
    monkeypatch.setattr(lowering, "PIPELINE", [*PIPELINE[:position], wrong, *PIPELINE[position:]])
    x = tripscope.explore(model, VALUES)
    divergence = x.divergence()
    assert divergence and divergence.stage == "mlir:wrong" and divergence.lines[0] == line_of(name)
    assert divergence.node in x.stages["mlir:wrong"].nodes and "elements differ" in divergence.message
    assert [(each.kind, each.lines[0]) for each in x.findings] == [("divergence", line_of(name))]


def test_a_wrong_layer_is_named(monkeypatch):
    right = layers.LAYERS[p.SUB]
    monkeypatch.setitem(layers.LAYERS, p.SUB, lambda writer, op, a, b: right(writer, op, b, a))
    divergence = tripscope.explore(model, tp.InputInfo([4, 4], tp.float32)).divergence(VALUES)
    assert (divergence.stage, divergence.node.kind, divergence.lines[0]) == ("network", "ELEMENTWISE", line_of("c"))


def test_a_stage_that_cannot_run_is_named(monkeypatch):
    match = rule([p.SIN])(lambda op, r: r.reshape(op.operands[0], [2, 4]))
    wrong = Pass("wrong", "", lambda graph: Rewriter([match]).run(graph))
    monkeypatch.setattr(lowering, "PIPELINE", [*PIPELINE, wrong])
    x = tripscope.explore(lambda a: tp.sin(-a), tp.InputInfo([(1, 2, 4), 4], tp.float32))
    divergence = x.divergence(VALUES)
    assert divergence.stage == "mlir:wrong" and "sin" in divergence.message + x.stages[divergence.compared[-2]].text
    assert "cannot reshape" in divergence.message


def test_correct_lowerings_do_not_diverge():
    divergence = tripscope.explore(model, VALUES).divergence()
    assert not divergence and "network" in divergence.compared
    assert ("engine" in divergence.compared) == (tripscope.missing_for_gpu() is None)


def two_products(x, w):
    hidden = tp.tanh(x @ w)
    return tp.softmax(hidden @ w, 1)


def test_tapped_tensors_narrow_a_mismatch_to_the_first_wrong_layer():
    """The taps are the interpreter's own values, so this checks the search and nothing about a GPU."""
    values = np.random.default_rng(0).standard_normal((128, 128)).astype(np.float32) / 8
    traced = traced_model(two_products, values, values)
    examiner = examiner_of(LiveReport(traced))
    session, engine, tapped = examiner.session, examiner.stages["engine"].nodes, {}
    for number, (layer, node) in enumerate(
        zip(traced.compilation().engine().layers, traced.stage("engine").nodes[2:], strict=True)
    ):
        value = session.value("network", node.fused[-1], 0)
        tapped[layer.outputs[0].name] = value.T + (number >= 1)  # in another layout, and wrong from the second on
    comparer = Comparer(session, session.inputs(), session.values(), None, lambda done, label: None)
    (output,) = interpret(traced.graph("network"), [values, values])
    divergence = comparer.in_engine(["network", "engine"], 0, tapped, output + 1)
    assert len(engine) > 2 and divergence.node is engine[1]


@pytest.mark.gpu
def test_the_engine_agrees_and_a_changed_weight_is_narrowed_to_its_layer():
    rng = np.random.default_rng(0)
    first, second, values = (rng.standard_normal((64, 64)).astype(np.float32) / 8 for _ in range(3))

    def f(x):
        hidden = tp.softmax(x @ tp.Tensor(first), 1)
        return tp.softmax(hidden @ tp.Tensor(second) * 50.0, 1)

    divergence = tripscope.explore(f, values).divergence()
    assert not divergence and divergence.compared[-1] == "engine"
    traced = traced_model(f, values)
    traced.compilation().tap([values])  # which builds both engines
    (kept,) = (op.data.base for op in traced.graph("trace").ops if np.array_equal(op.data, second))
    kept.flags.writeable = True
    kept *= -1  # every interpreted stage shares this copy, and the engines were built from what it held
    divergence = examiner_of(LiveReport(traced)).divergence([values], None)
    assert divergence.stage == "engine" and divergence.lines[0] == (__file__, f.__code__.co_firstlineno + 2)


def assert_fails_alone(reproduction, tmp_path):
    reproduction.save(tmp_path / "bug.py")
    assert "tripscope" not in reproduction.script
    return subprocess.run([sys.executable, "-I", "bug.py"], cwd=tmp_path, capture_output=True, text=True)


def test_a_failure_that_names_no_layer_is_bisected_to_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(refusals, "_of_the_op", lambda op, rewriter: None)  # so that TensorRT gets to refuse it
    weight = tp.Tensor(np.full((8, 8), 0.1234567, np.float32))
    spread = tp.ConvTranspose(4, 4, (3, 3), stride=(2, 2), dilation=(2, 2), bias=False)
    spread.weight = tp.Tensor(np.full((4, 4, 3, 3), 0.1234567, np.float32))

    def f(x):
        for _ in range(3):
            x = tp.tanh(x @ weight)
        wide = spread(x)
        return tp.exp(wide) + 1.0, tp.sin(x)

    x = tripscope.explore(f, tp.InputInfo([(1, 2, 8), 4, 8, 8], tp.float32))
    monkeypatch.setattr("tripscope.findings.failures.suspects", lambda *_: [])  # or the table would find the layer
    with pytest.raises(tp.TripyException, match=r"fails in the same way.*\n  TensorRT: ") as raised:
        x.stages["engine"]
    reproduction = x.bisect()
    assert raised.value is x.error and x.error.lines[0] == (__file__, f.__code__.co_firstlineno + 3)
    assert [node.kind for node in reproduction.nodes] == ["CONSTANT", "DECONVOLUTION"]
    assert "The build failed" in assert_fails_alone(reproduction, tmp_path).stderr
    assert "0.1234" not in reproduction.script


def test_a_crash_is_bisected_and_the_findings_survive_it(tmp_path):
    line = next_line()
    x = tripscope.explore(lambda a: tp.log(-a) + (tp.Tensor([4]) // tp.Tensor([0])).cast(a.dtype), VALUES**2)
    assert [each.kind for each in x.findings] == ["build-failed", "non-finite", "division-by-zero"]
    assert x.report()["reproduction"]["script"] == x.bisect().script and x.error.lines == [(__file__, line)]
    assert [node.kind for node in x.bisect().nodes] == ["CONSTANT", "CONSTANT", "ELEMENTWISE"]
    assert assert_fails_alone(x.bisect(), tmp_path).returncode == -8


def layers_of(definition):
    each_layer = map(definition.get_layer, range(definition.num_layers))
    return [(each.num_inputs, each.get_output(0).dtype, tuple(each.get_output(0).shape)) for each in each_layer]


def test_the_script_makes_the_same_layers_for_every_reference_case():
    for name in LOWERED[::3]:
        traced = traced_model(*case_program(name))
        network = traced.compilation().network()
        script = Bisector(traced, None).script(range(len(network.sources)))
        script = script.replace("trt.Logger(trt.Logger.WARNING)", "logger()").partition("config =")[0]
        with logged_errors() as errors:
            made = run_code(f"from tripscope_core.cuda.bindings import logger\n{script}", "<script>", {})["network"]
            assert layers_of(made) == layers_of(network.definition) and not errors, (name, errors)


def test_large_integers_that_differ_are_quoted_in_full():
    got, want = np.array([2**40 + 1]), np.array([2**40])
    assert difference(got, want, {}, None).endswith("as by 1099511627777 in place of 1099511627776.")
