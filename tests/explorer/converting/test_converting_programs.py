"""Converting `tp` programs and PyTorch modules, what `keep=` takes, and the command."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import tripscope
from onnx_models import randoms, two_layers
from support import next_line
from tripscope import tp
from tripscope.command.main import main

SQUARE = next_line(5)


class Norm(tp.Module):
    def forward(self, x):
        variance = tp.mean(x * x, -1, keepdim=True)
        return x * tp.rsqrt(variance + 1e-6)


class Net(tp.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.head = Norm(), tp.Linear(64, 64, bias=False)
        self.head.weight = tp.Tensor(randoms(64, 64) / 8)

    def forward(self, x):
        return tp.softmax(self.head(self.norm(x)), dim=-1)


def explored(scale=1):
    return tripscope.explore(Net(), tp.InputInfo([(1, 32, 64), 64], tp.float32), examples=[scale * randoms(32, 64)])


@pytest.fixture(scope="module")
def large():
    x = explored(300)
    return x, x.convert("float16")


def test_a_program_keeps_its_lines(large):
    x, y = large
    assert y.kept[0].lines[0] == (__file__, SQUARE) and y.kept[0].node.module == "norm"
    assert f"test_converting_programs.py:{SQUARE}  variance = tp.mean(x * x" in repr(y.kept)
    peak = round(float(np.square(x.examples["x"]).max()), -3)
    assert f"Mul in norm: reaches {peak:,.0f}," in repr(y.kept) and "Errors are the interpreter's" in y.summary()
    assert y.follow(SQUARE)["engine"] and x.kept is None
    unseen = 500 * randoms(5, 64, seed=3)
    np.testing.assert_allclose(y.run(unseen, stage="network")[0], x.run(unseen, stage="network")[0], rtol=2e-2)
    assert tripscope.compare(x, y).changed_precision


def test_a_saved_report_has_what_was_kept(large, tmp_path):
    large[1].save(tmp_path / "half.json")
    again = tripscope.open(tmp_path / "half.json")
    assert [each.node.name for each in again.kept] == [each.node.name for each in large[1].kept]
    assert again.kept[0].reason == large[1].kept[0].reason
    with pytest.raises(tp.TripyException, match="needs the model itself"):
        again.convert()


def test_a_saved_reason_gives_no_small_input_away(tmp_path):
    y = tripscope.explore(lambda x: tp.tanh(x / 1000.0), np.float32([123_400, 2])).convert()
    y.save(tmp_path / "half.json")
    assert "123,400" in y.kept[0].reason and "123,400" not in (tmp_path / "half.json").read_text()


def test_keep_takes_lines_modules_op_types_and_nodes():
    x = explored()
    product = next(node for node in x.stages["trace"].nodes if node.kind == "matrix_multiply")
    for keep, wanted in [
        ([SQUARE, "softmax"], {"Mul", "ReduceMean", "Softmax"}),
        (((__file__, SQUARE), product), {"Mul", "ReduceMean", "MatMul"}),
        ("head", {"MatMul"}),
    ]:
        asked = {each.node.kind for each in x.convert(keep=keep).kept if each.reason.startswith("was asked for")}
        assert asked - {"Transpose", "Reshape"} == wanted


def modules_asked_for(y):
    return {each.node.module for each in y.kept if each.reason.startswith("was asked for")}


def test_keep_takes_module_objects_their_classes_and_what_was_kept_before(large):
    net = Net()
    x = tripscope.explore(net, randoms(32, 64))
    for keep, wanted in [(net.head, {"head"}), ([Norm], {"norm"}), ("Linear", {"head"}), (large[1].kept, {"norm"})]:
        assert modules_asked_for(x.convert(keep=keep)) == wanted
    with pytest.raises(tp.TripyException, match="modules of this model"):
        x.convert(keep=[Norm()])


def test_a_pytorch_module_in_bfloat16_converts_and_keeps_its_submodules():
    torch = pytest.importorskip("torch")
    nn = torch.nn
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.Sequential(nn.Tanh(), nn.Linear(8, 8))).eval().bfloat16()
    example = torch.randn(4, 8).bfloat16()
    y = tripscope.explore(net, example).convert("float16", keep=[net[2], nn.LayerNorm])
    assert modules_asked_for(y) == {"1", "2.0", "2.1"} and y.report()["conversion"]["share"] == 0.5
    want = net.float()(example.float()).detach().numpy()
    np.testing.assert_allclose(y.run(stage="network")[0].astype(np.float32), want, atol=1e-2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dtype": "int8"}, "'float16' or 'bfloat16', and not to 'int8'"),
        ({"tolerance": 0}, "above 0 and below 1"),
        ({"tolerance": "1%"}, "above 0 and below 1"),
        ({"keep": ["heed"]}, "Did you mean 'head'"),
        ({"keep": 1}, "line 1, which makes no node"),
        ({"keep": [1.5]}, "keep= takes lines"),
        ({"examples": []}, "is empty"),
        ({"examples": [randoms(65, 64)]}, "from 1 to 64"),
        ({"examples": [{"z": randoms(4, 64)}]}, "no input 'z'"),
    ],
)
def test_wrong_arguments_are_named(large, arguments, message):
    with pytest.raises(tp.TripyException, match=message) as caught:
        large[0].convert(**arguments)
    assert caught.value.lines[0][0] == __file__


def test_the_command_converts_and_saves(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    onnx.save(two_layers(), "model.onnx")
    np.savez("small.npz", x=randoms(2, 4))
    np.savez("large.npz", x=20 * randoms(9, 4))
    command = "model.onnx --convert float16 -o half.onnx"
    assert main(command.split()) == 1 and "--examples FILE.npz" in capfd.readouterr().err
    assert not (tmp_path / "half.onnx").exists()
    assert main(f"{command} --examples small.npz --examples large.npz --tolerance 0.05 --json".split()) == 0
    conversion = json.loads(capfd.readouterr().out)["models"][0]["conversion"]
    assert conversion["errors"]["y"] < 0.05 and "/Exp" in [each["node"] for each in conversion["kept"]]
    onnx.checker.check_model("half.onnx", full_check=True)
    assert onnx.TensorProto.FLOAT16 in [each.data_type for each in onnx.load("half.onnx").graph.initializer]


@pytest.mark.gpu
def test_with_a_gpu_the_engine_is_checked_too(large):
    assert large[1].report()["conversion"]["engine_error"] < 1e-2


def test_a_line_is_kept_by_any_form_of_its_path_and_no_folder_is_saved():
    def f(a):
        return tp.exp(a)

    x, path, line = tripscope.explore(f, np.ones(4, np.float32)), Path(__file__), f.__code__.co_firstlineno + 1
    for keep in [(path, line), (f"{path.parent.name}/{path.name}", line), f"{path}:{line}"]:
        y = x.convert(keep=keep)
        assert [each.lines[0] for each in y.kept] == [(__file__, line)]
        assert path.name in y.kept[0].reason and str(path.parent) not in str(y.report())
