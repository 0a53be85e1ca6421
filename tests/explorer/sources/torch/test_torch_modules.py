"""A PyTorch module's stages, their links to its source, and its inputs and outputs."""

import dataclasses
import json
import subprocess
import sys
from collections import namedtuple

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

import tripscope
from support import next_line
from torch_models import Classifier, alarms, eager_outputs, floats, largest_error, line_with, module_of, squash
from tripscope import tp

pytestmark = pytest.mark.usefixtures("no_trial")


@pytest.fixture(scope="module")
def classifier():
    torch.manual_seed(0)
    module, image = Classifier().eval(), torch.randn(2, 3, 8, 8)
    batch = tp.NamedDimension("batch", 1, 2, 8)
    return module, image, tripscope.explore(module, floats(batch, 3, 8, 8), examples=[image], target="L4")


def test_a_module_has_four_stages_that_give_its_result_at_any_size(classifier):
    module, _, x = classifier
    assert list(x.stages) == ["torch", "onnx", "network", "engine"] and not alarms(x)
    assert "L4" in x.summary() and "f32[batch, 200]" in x.stages["torch"].text
    image = torch.randn(5, 3, 8, 8)
    for stage in ("torch", "onnx", "network"):
        assert largest_error(x.run(image, stage=stage), eager_outputs(module, image)) < 1e-5
    assert x.divergence().compared[:4] == ["eager PyTorch", "torch", "onnx", "network"] and not x.divergence()


def test_an_op_belongs_to_the_innermost_line_outside_pytorch(classifier):
    nodes = {node.kind: node for node in classifier[2].stages["torch"].nodes}
    caller = line_with(Classifier.forward, "squash")
    assert nodes["aten.tanh"].lines == [line_with(squash, "tanh"), caller]
    assert (nodes["aten.linear"].lines, nodes["aten.linear"].module) == ([caller], "head.1")


def test_a_line_that_the_exporter_folds_away_keeps_its_layer(classifier):
    followed = classifier[2].follow(line_with(Classifier.forward, "self.norm"))
    assert "aten.batch_norm" in [node.kind for node in followed["torch"]]
    [conv] = [node for node in followed["onnx"] if node.kind == "Conv"]
    assert conv.module == "conv" and followed["engine"]


def test_values_of_the_torch_stage_are_the_modules_own(classifier):
    module, image, x = classifier
    with torch.no_grad():
        normalized = module.norm(module.conv(image)).numpy()
    np.testing.assert_allclose(x.value(line_with(Classifier.forward, "self.norm")), normalized, atol=1e-5)
    np.testing.assert_array_equal(x.value("head.1.weight"), module.head[1].weight.detach())
    # The exporter folds the normalization into these two.
    np.testing.assert_array_equal(x.value("conv.weight"), module.conv.weight.detach())
    np.testing.assert_allclose(x.value("conv2d"), module.conv(image).detach(), atol=1e-6)
    assert x.statistics("conv2d").max == pytest.approx(module.conv(image).max().item())


def test_saved_onnx_is_valid_and_keeps_names_dims_and_lines(classifier, tmp_path):
    module, _, x = classifier
    x.save(path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert __file__.rpartition("/")[0].encode() not in path.read_bytes()
    session, image = onnxruntime.InferenceSession(path), torch.randn(3, 3, 8, 8)
    assert [(each.name, each.shape) for each in session.get_inputs()] == [("image", ["batch", 3, 8, 8])]
    assert largest_error(session.run(["output"], {"image": image.numpy()}), eager_outputs(module, image)) < 1e-5
    [tanh] = [node for node in tripscope.open(path).stages["onnx"].nodes if node.kind == "Tanh"]
    assert tanh.lines[0] == ("torch_models.py", line_with(squash, "tanh")[1])


def test_a_module_converts_with_its_lines(classifier):
    y = classifier[2].convert("float16")
    [tanh] = [node for node in y.stages["onnx"].nodes if node.kind == "Tanh"]
    assert tanh.lines[0] == line_with(squash, "tanh") and y.value(tanh).dtype == np.float16


def test_a_report_reopens_and_holds_only_the_code_that_ran(classifier, tmp_path):
    classifier[2].save(path := tmp_path / "report.json")
    assert tripscope.open(path).stages["torch"].text == classifier[2].stages["torch"].text
    assert "self.norm(features)" in path.read_text() and "def eager_outputs" not in path.read_text()


def test_a_module_with_no_code_of_the_users_belongs_to_the_line_that_explores_it():
    secret = "not for the page"
    line = next_line()
    x = tripscope.explore(nn.Linear(4, 4), torch.ones(1, 4))
    assert {node.lines[0][1] for node in x.stages["engine"].nodes} == {line}
    assert [(each.kind, each.severity) for each in x.findings] == [("training-mode", "warning")]
    assert secret not in json.dumps(x.report())


def test_the_debugger_passes_over_masks_that_are_made_from_sizes():
    def forward(self, x):
        positions = torch.arange(x.shape[0])
        return x * (positions[:, None] >= positions)

    x = tripscope.explore(module_of(forward), torch.ones(3, 3))
    assert x.debug().step().kind == "aten.mul" and x.value(line_with(forward, "arange")).tolist() == [0, 1, 2]


def test_a_module_whose_code_names_a_gpu_is_explored_on_the_cpu():
    def forward(self, x):
        return x.cuda() + self.offset.to(self.device) + torch.arange(2, device="cuda")

    x = tripscope.explore(module_of(forward, offset=torch.ones(2), device="cuda:0"), torch.ones(2))
    assert x.run(stage="network")[0].tolist() == [2, 3] and not x.divergence()


Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass(slots=True)
class Result:
    total: torch.Tensor
    parts: dict
    label: str = "no tensor"


def test_inputs_and_outputs_may_be_nested_repeated_or_of_other_libraries():
    def forward(self, pair, extra, *, scale):
        total = (pair.left - pair.right + extra["rows"][0]) * scale
        return Result(total, {"same": total, "given": pair.left, "bytes": extra["rows"][1].float()})

    shared, rows = torch.arange(3.0, requires_grad=True), [np.ones(3, np.float32), torch.ones(2, dtype=torch.uint8)]
    x = tripscope.explore(module_of(forward), Pair(shared, shared), {"rows": rows}, kwargs={"scale": 2})
    assert list(x.examples) == ["pair.left", "pair.right", "extra.rows.0", "extra.rows.1"]
    assert x.stages["onnx"].text.endswith("output total, parts.same, parts.given, parts.bytes")
    got = x.run(Pair(shared, torch.zeros(3)), {"rows": rows}, stage="network")
    assert [each.tolist() for each in got] == [[2, 4, 6], [2, 4, 6], [0, 1, 2], [1, 1]]


def test_another_method_can_be_explored_and_bfloat16_crosses_over():
    class Coder(nn.Linear):
        def encode(self, tokens):
            return self(tokens).relu()

    coder, tokens = Coder(64, 64).bfloat16().eval(), torch.randn(2, 3, 64).bfloat16()
    x = tripscope.explore(coder.encode, tokens)
    [got] = x.run(stage="network")
    assert (x.name, got.dtype.name) == ("Coder.encode", "bfloat16")
    assert largest_error([got.astype(np.float32)], [coder.encode(tokens).detach().float().numpy()]) < 2e-2


@pytest.mark.parametrize(
    ("module", "argument", "message"),
    [
        (lambda: nn.Linear(2, 2), torch.ones(2).double(), "'input' is float64.*Convert it to float32"),
        (lambda: nn.Linear(2, 2, device="meta"), torch.ones(2), "'weight' is on the meta device"),
        (lambda: nn.Sequential(nn.LazyLinear(2)), torch.ones(2), "'0.weight' has no shape yet"),
        (lambda: nn.Linear(2, 2), torch.eye(2).to_sparse(), "not a plain, dense tensor"),
        (lambda: nn.Bilinear(2, 2, 2), torch.ones(2), "do not fit Bilinear.forward: missing .* 'input2'"),
        (lambda: nn.Linear, torch.ones(2), "Linear is a class"),
        (lambda: lambda x: nn.Linear(2, 2)(x), torch.ones(2), "Make it the `forward` of a torch.nn.Module"),
        (lambda: lambda x: torch.relu(x), torch.ones(2), "Make it the `forward` of a torch.nn.Module"),
        (lambda: lambda x: x.relu(), torch.ones(2), "Make it the `forward` of a torch.nn.Module"),
        (lambda: torch.jit.script(nn.Linear(2, 2)), torch.ones(2), "is TorchScript"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_what_cannot_be_explored_is_refused_at_the_users_line(module, argument, message):
    with pytest.raises(tp.TripyException, match=message) as raised:
        tripscope.explore(module(), argument)
    assert raised.value.lines[0][0] == __file__


def test_pytorch_is_not_imported_until_it_is_needed():
    code = "import sys, numpy, tripscope; tripscope.explore(abs, numpy.ones(2, 'f')); print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_sizes_and_numbers_in_a_result_are_left_out():
    module = module_of(lambda self, x: (x * 2, x.shape[0], x.shape[0] > 2, x.sum().item()))
    x = tripscope.explore(module, tp.InputInfo([(1, 3, 8)], tp.float32), examples=[torch.ones(3)])
    assert [each.tolist() for each in x.run(stage="network")] == [[2, 2, 2]] and not x.divergence()
