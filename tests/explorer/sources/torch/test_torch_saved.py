"""A saved program opens as data, and nothing in it is run."""

import collections
import dataclasses
import io
import json
import pickle
import zipfile

import onnx
import pytest
import torch

import tripscope
from torch_models import Classifier, eager_outputs, largest_error, line_with, module_of
from tripscope import tp

pytestmark = pytest.mark.usefixtures("no_trial")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module, image, path = Classifier().eval(), torch.randn(2, 3, 8, 8), tmp_path_factory.mktemp("saved") / "net.pt2"
    dims = ({0: torch.export.Dim("batch", max=16)},)
    torch.export.save(torch.export.export(module, (image,), dynamic_shapes=dims), path)
    return module, image, path


def rewritten(path, folder, change):
    """`change` edits the archive's files, which go by their paths under its root. Those in JSON are parsed."""
    with zipfile.ZipFile(path) as archive:
        files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    files = {name: json.loads(data) if name.endswith(".json") else data for name, data in files.items()}
    change(files)
    with zipfile.ZipFile(folder / "changed.pt2", "w") as archive:
        for name, data in files.items():
            archive.writestr(f"net/{name}", json.dumps(data) if name.endswith(".json") else data)
    return folder / "changed.pt2"


def test_a_saved_program_keeps_its_examples_bounds_modules_and_lines(saved):
    module, image, path = saved
    x, larger = tripscope.open(path), torch.randn(16, 3, 8, 8)
    assert largest_error(x.run(stage="network"), eager_outputs(module, image)) < 1e-5
    assert largest_error(x.run(larger, stage="network"), eager_outputs(module, larger)) < 1e-5
    [conv] = [node for node in x.stages["onnx"].nodes if node.kind == "Conv"]
    assert (conv.module, conv.lines[0]) == ("conv", line_with(Classifier.forward, "self.conv"))
    assert x.stages["engine"].nodes and not [each for each in x.findings if each.severity != "note"]


def test_a_program_with_sizes_branches_and_several_results_is_replayed():
    def forward(self, x, scale):
        with torch.no_grad():
            first, second = x.reshape(x.shape[0] * 2, -1).split(2, dim=1)
        top, _ = first.max(dim=1)
        return torch.cond(top.sum() > 0, torch.sin, torch.cos, (second * scale,)), top.clamp(max=float("inf"))

    module, dims = module_of(forward), ({0: torch.export.Dim.AUTO}, None)
    x = tripscope.explore(torch.export.export(module, (torch.ones(3, 8), 2.5), dynamic_shapes=dims))
    example = -torch.rand(5, 8)
    assert largest_error(x.run(example, stage="network"), eager_outputs(module, example, 2.5)) < 1e-6
    assert "from 2 to 12" in next(each.message for each in x.findings if each.kind == "default-shape")


def test_a_program_takes_its_inputs_by_name_in_any_order():
    program = torch.export.export(module_of(lambda self, a, b: a - b), (), {"a": torch.ones(1), "b": torch.ones(1)})
    x = tripscope.explore(program, kwargs={"b": torch.tensor([1.0]), "a": torch.tensor([5.0])})
    assert x.run(stage="network")[0].tolist() == [4]


class Touches:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_code_in_the_examples_sizes_guards_and_names_is_never_run(saved, tmp_path):
    marker = tmp_path / "ran"
    code = f"open({str(marker)!r}, 'w')"

    def plant(files):
        torch.save(Touches(marker), examples := io.BytesIO())
        files["data/sample_inputs/model.pt"] = examples.getvalue()
        program = files["models/model.json"]
        program["guards_code"] = [code]
        program["graph_module"]["graph"]["tensor_values"]["image"]["sizes"][0]["as_expr"]["expr_str"] = code
        files["models/model.json"] = json.loads(json.dumps(program).replace('"conv2d"', json.dumps(f"a = {code}; b")))

    x = tripscope.open(rewritten(saved[2], tmp_path, plant))
    assert x.examples == {"image": None} and x.run(saved[1], stage="torch")[0].shape == (2, 200)
    assert not marker.exists()


def test_a_pickled_weight_is_refused_unread(saved, tmp_path):
    def plant(files):
        entry = files["data/weights/model_weights_config.json"]["config"]["conv.weight"]
        entry["use_pickle"], files[f"data/weights/{entry['path_name']}"] = True, pickle.dumps(Touches(tmp_path / "ran"))

    with pytest.raises(tp.TripyException, match=r"'conv\.weight' is stored as a pickle"):
        tripscope.open(rewritten(saved[2], tmp_path, plant))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("target", ["torch.load", "torch.ops.aten.from_file.default", "torch.ops.aten.save.default"])
def test_only_ops_on_tensors_are_taken_from_a_file(saved, tmp_path, target):
    def plant(files):
        files["models/model.json"]["graph_module"]["graph"]["nodes"][0]["target"] = target

    with pytest.raises(tp.TripyException, match="only PyTorch's own ops"):
        tripscope.open(rewritten(saved[2], tmp_path, plant))


def test_a_damaged_file_is_named(saved, tmp_path):
    (tmp_path / "cut.pt2").write_bytes(saved[2].read_bytes()[:2000])
    with pytest.raises(tp.TripyException, match="not a whole archive"):
        tripscope.open(tmp_path / "cut.pt2")
    with pytest.raises(tp.TripyException, match="is damaged"):
        tripscope.open(rewritten(saved[2], tmp_path, lambda files: files.update({"data/weights/weight_0": b"1234"})))


Pair = collections.namedtuple("Pair", ["low", "high"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_torch_saved.Pair")


@dataclasses.dataclass
class Scores:
    absent: torch.Tensor | None
    logits: torch.Tensor


torch.export.register_dataclass(Scores, serialized_type_name="test_torch_saved.Scores")


def names_in_onnx(x, path):
    x.save(path)
    graph = onnx.load(path).graph
    return [each.name for each in graph.input], [each.name for each in graph.output]


@pytest.mark.parametrize(
    ("result", "outputs"),
    [
        (lambda y: {"logits": y, "aux": [None, y + 1, 3], "": -y}, ["logits", "aux.1", "_"]),
        (lambda y: Pair(y, {"a b": y + 1}), ["output.low", "output.high.a_b"]),
        (lambda y: Scores(None, y), ["logits"]),
        (lambda y: (y,), ["output.0"]),
    ],
)
def test_a_program_names_its_inputs_and_outputs_as_its_module_does(result, outputs, tmp_path):
    module = module_of(lambda self, batch, scale, Mask: result(batch["image"] * scale - Mask))
    args, kwargs = ({"image": torch.ones(2)}, 2), {"Mask": torch.zeros(2)}
    torch.export.save(torch.export.export(module, args, kwargs), tmp_path / "net.pt2")
    x = tripscope.open(tmp_path / "net.pt2", examples={"batch": {"image": torch.full([2], 3.0)}})
    for each in (x, tripscope.explore(module, *args, kwargs=kwargs)):
        assert names_in_onnx(each, tmp_path / "net.onnx") == (["batch.image", "Mask"], outputs)
    assert x.run(stage="network")[0].tolist() == [6, 6]


def test_weights_whose_names_differ_only_in_punctuation_stay_apart():
    layers = torch.nn.ModuleDict({name: torch.nn.Linear(2, 2) for name in ("a-b", "a_b")})
    module = module_of(lambda self, x: self.layers["a-b"](x) - self.layers["a_b"](x), layers=layers)
    x = tripscope.explore(torch.export.export(module, (torch.ones(2),)))
    assert largest_error(x.run(stage="network"), eager_outputs(module, torch.ones(2))) < 1e-5


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_decomposed_program_still_shows_its_state():
    def forward(self, x):
        self.count.add_(1)  # here
        return x * self.count

    module = module_of(forward, count=torch.nn.Buffer(torch.ones(2)))
    x = tripscope.explore(torch.export.export(module, (torch.ones(2),)).run_decompositions())
    assert [(each.kind, each.lines[0]) for each in x.findings] == [("lost-state", line_with(forward, "# here"))]
    assert x.run(stage="network")[0].tolist() == [2, 2]


def test_a_derived_dim_has_the_bounds_that_follow_from_its_root():
    module, n = module_of(lambda self, a, b: a[1::2] + b), torch.export.Dim("n", min=2, max=40)
    dims = ({0: 2 * n + 1}, {0: n})
    x = tripscope.explore(torch.export.export(module, (torch.ones(7), torch.ones(3)), dynamic_shapes=dims))
    assert x.run(torch.ones(81), torch.ones(40), stage="network")[0].tolist() == [2] * 40
    assert "default-shape" not in [each.kind for each in x.findings]
