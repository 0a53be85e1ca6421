"""An exploration and the user's own work with PyTorch leave each other alone."""

import collections
import threading

import numpy as np
import pytest
import torch
from torch import nn

import tripscope
from front_end import shown, tasks_shown
from support import run_code, wait_for
from torch_models import Classifier, eager_outputs, largest_error, module_of
from tripscope import tp

pytestmark = pytest.mark.usefixtures("no_trial")


def test_training_and_writing_to_the_example_change_nothing():
    module, image = Classifier().eval(), torch.randn(2, 3, 8, 8)
    module.register_forward_hook(lambda _, inputs, output: output + module.head[1].bias)
    want = eager_outputs(module, image)
    x = tripscope.explore(module, image)
    module.train()(image).sum().backward()
    torch.optim.SGD(module.parameters(), 1.0).step()
    module.conv.weight.data.zero_()
    module.head[0] = nn.ReLU()
    image.fill_(7)
    for stage in ("torch", "network"):
        assert largest_error(x.run(stage=stage), want) < 1e-5
    assert not x.divergence()


def test_the_module_is_left_as_it_was_whatever_its_forward_does():
    def forward(self, x):
        self.calls.append("called")
        self.count += 1
        self.last = x.mul_(2)
        if not torch.compiler.is_exporting():
            self.table.weight.data[0] = 0
        return self.table(x.long()) * self.count

    table, example = nn.Embedding(4, 3), torch.ones(2)
    module = module_of(forward, calls=[], count=nn.Buffer(torch.ones(())), table=table, lock=threading.Lock())
    before, state = table.weight.clone(), torch.get_rng_state()
    x = tripscope.explore(module, example)
    x.divergence()
    first, again = x.run(stage="torch"), x.run(stage="torch")
    np.testing.assert_array_equal(first, again)
    assert (module.calls, module.count.item(), example.tolist()) == ([], 1, [1, 1]) and not hasattr(module, "last")
    assert torch.equal(table.weight, before) and torch.equal(torch.get_rng_state(), state)


def test_a_change_outside_the_module_is_refused_by_name_unless_it_was_kept():
    offset, calls = torch.ones(2), []

    def forward(self, x):
        calls.append(1)
        return x + offset

    exported, waiting = (tripscope.explore(module_of(forward), torch.ones(2)) for _ in range(2))
    assert not exported.divergence()
    offset.numpy()[0] = 5
    assert exported.run(stage="torch")[0].tolist() == exported.run(stage="network")[0].tolist() == [2, 2]
    assert waiting.error.message.startswith("offset, which")
    with pytest.raises(tp.TripyException, match=r"offset, which .* has changed"):
        exported.divergence()


@pytest.fixture
def held():
    """An exploration that is shown, and whose export waits inside `forward` until it is released."""
    entered, released = threading.Event(), threading.Event()

    def forward(self, x):
        x = x + 1
        entered.set()
        assert released.wait(120)
        return x * 2

    x = tripscope.explore(module_of(forward), torch.ones(2))
    widget = x.widget
    assert entered.wait(120)
    yield x, widget, entered, released
    released.set()
    x.close()


def test_the_export_runs_in_the_background_and_disturbs_no_other_work(held):
    x, widget, _, released = held
    assert {stage["status"] for stage in shown(widget)["stages"]} == {"waiting"}
    assert [task["label"] for task in tasks_shown(widget)] == ["Exporting with torch.export"]
    torch.manual_seed(1)
    first = torch.rand(3)
    threading.Timer(0.2, released.set).start()
    assert module_of(lambda self: torch.compiler.is_exporting())() is False
    assert x.run(stage="network")[0].tolist() == [4, 4]
    second = torch.rand(3)
    torch.manual_seed(1)
    assert torch.equal(first, torch.rand(3)) and torch.equal(second, torch.rand(3))
    wait_for(lambda: shown(widget)["debugger"]["examined"] and not tasks_shown(widget))
    assert shown(widget)["stages"][-1]["status"] == "ready"


def test_a_cancelled_export_can_be_made_again(held):
    x, _, entered, released = held
    x.close()
    released.set()
    assert module_of(lambda self: torch.compiler.is_exporting())() is False
    entered.clear()
    assert x.run(stage="network")[0].tolist() == [4, 4]
    assert entered.is_set(), "the first export was not abandoned"


def test_a_deque_is_kept_as_it_was_and_left_alone():
    def forward(self, x):
        self.history.append(self.history[-1] + x)
        return self.history[-1] * 2

    first = torch.ones(2)
    module = module_of(forward, history=collections.deque([first], maxlen=1))
    x = tripscope.explore(module, torch.ones(2))
    first.add_(5)
    assert x.run(stage="network")[0].tolist() == [4, 4] and not x.divergence()
    assert [each is first for each in module.history] == [True]
    assert [each.kind for each in x.findings] == ["lost-state"]


@pytest.mark.parametrize(
    ("before", "after"),
    [("None", "3"), ("np.float32(1)", "np.float32(3)"), ("torch.float32", "torch.half"), ("lambda: 1", "lambda: 3")],
)
def test_a_changed_global_of_any_kind_is_named(before, after):
    code = f"setting = {before}\ndef forward(self, x): return x * len(str(setting))"
    scope = run_code(code, "<cell>", {"np": np, "torch": torch, "__name__": "__main__"})
    x = tripscope.explore(module_of(scope["forward"]), torch.ones(2))
    run_code(f"setting = {after}", "<next cell>", scope)
    assert x.error.message.startswith("setting, which forward reads")


def test_a_global_that_the_module_fills_in_or_that_is_defined_again_alike_is_no_change():
    code = """if True:
        scale = shift = None
        def hook(module, args):
            global shift
            shift = 1
        def prepare():
            global scale
            scale = 3
        def forward(self, x):
            prepare()
            return x * scale + shift
    """
    scope = run_code(code, "<cell>", {"__name__": "__main__"})
    module = module_of(scope["forward"])
    module.register_forward_pre_hook(scope["hook"])
    x = tripscope.explore(module, torch.ones(2))
    run_code(code, "<the same cell again>", scope)
    assert x.run(stage="network")[0].tolist() == [4, 4]
