"""What TensorRT refuses of a module is told by the line that asks for it."""

import torch

import tripscope
from torch_models import line_with, module_of


def test_assigning_through_a_mask_is_one_finding_and_selecting_is_another():
    def forward(self, x, y):
        x = x.clone()
        x[x > 0] = 1.5  # assigns
        return x, y[y > 0]  # selects

    findings = tripscope.explore(module_of(forward), torch.ones(3, 4), torch.ones(3)).findings
    assert [each.lines[0] for each in findings] == [line_with(forward, "# assigns"), line_with(forward, "# selects")]
    assert all(text in findings[0].message for text in ("(NonZero)", "(Expand)", "on every GPU", "where(mask, value"))
    assert "TensorRT-RTX alone" in findings[1].message
