"""The findings that only a module gets: training mode, and state that an engine cannot keep."""

import pytest
import torch
import torch.nn.utils.prune
from torch import nn

from torch_models import Classifier, line_with, module_of
from tripscope.sources.torch.entering import model_of

pytestmark = pytest.mark.usefixtures("no_trial")


def own_findings(module, *args):
    """Those of the export, which need no engine."""
    model = model_of(module, args, {}, level=3, target=None)
    model.require("onnx")
    return model.own_findings()


def test_training_mode_is_found_at_the_op_that_it_changes():
    module = Classifier().eval()
    module.head.train()
    [finding] = own_findings(module, torch.ones(1, 3, 8, 8))
    assert "'head'" in finding.message and finding.lines[0] == line_with(Classifier.forward, "self.head")
    assert module.head.training and not module.training


def test_a_dropout_that_ignores_the_modules_mode_is_found():
    def forward(self, x):
        x = nn.functional.dropout(x, training=self.training)
        return nn.functional.dropout(x)  # here

    [finding] = own_findings(module_of(forward), torch.ones(4))
    assert (finding.kind, finding.lines[0]) == ("training-mode", line_with(forward, "# here"))


def adds_in_place(self, x):
    self.state.add_(x)  # here
    return self.state * 2


def assigns(self, x):
    self.state = self.state + x  # here
    return self.state * 2


@pytest.mark.parametrize(
    ("forward", "hold"), [(adds_in_place, nn.Buffer), (assigns, nn.Buffer), (assigns, torch.clone)]
)
def test_state_is_found_at_the_line_that_changes_it(forward, hold):
    [finding] = own_findings(module_of(forward, state=hold(torch.ones(3))), torch.ones(3))
    assert (finding.kind, finding.lines[0]) == ("lost-state", line_with(forward, "# here"))
    assert "'state'" in finding.message


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.utils.prune.l1_unstructured(nn.Linear(3, 3), "weight", 0.5).eval(),
        lambda: nn.BatchNorm1d(3, track_running_stats=False).eval(),
        lambda: torch.export.export(nn.Linear(3, 3).eval(), (torch.ones(2, 3),)).module(),
    ],
)
def test_what_only_looks_like_training_or_state_is_not_reported(make):
    assert own_findings(make(), torch.ones(2, 3)) == []


def test_an_attention_that_drops_out_whatever_the_mode_is_found():
    def forward(self, q):
        q = nn.functional.scaled_dot_product_attention(q, q, q, dropout_p=0.1 if self.training else 0.0)
        return nn.functional.scaled_dot_product_attention(q, q, q, dropout_p=0.1)  # here

    [finding] = own_findings(module_of(forward), torch.ones(1, 2, 4, 8))
    assert (finding.kind, finding.lines[0]) == ("training-mode", line_with(forward, "# here"))
    assert "dropout_p=0.0" in finding.message
