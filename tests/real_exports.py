"""Models from Hugging Face, exported by PyTorch, against onnxruntime.

It takes minutes and needs more packages, so it runs only when named:
`pip install torch transformers onnxscript && pytest -s tests/real_exports.py`.
"""

import numpy as np
import pytest
import torch
import transformers

from onnx_models import assert_agrees_with_onnxruntime

pytestmark = pytest.mark.download
rng = np.random.default_rng(0)


class Logits(torch.nn.Module):
    def __init__(self, model, **options):
        super().__init__()
        self.model, self.options = model, options

    def forward(self, x):
        return self.model(x, **self.options).logits


def resnet():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return Logits(model), rng.standard_normal((2, 3, 224, 224), np.float32), {0: "batch"}


def decoder():
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation="eager")
    return Logits(model, use_cache=False), rng.integers(0, 50257, (2, 12)), {0: "batch", 1: "length"}


# The older exporter cannot export this decoder.
@pytest.mark.parametrize(("make", "dynamo"), [(resnet, False), (resnet, True), (decoder, True)])
def test_an_export_agrees_with_onnxruntime(make, dynamo, tmp_path):
    model, example, dynamic = make()
    path = tmp_path / "model.onnx"
    options = {"dynamic_shapes": [dynamic]} if dynamo else {"dynamic_axes": {"x": dynamic}}
    torch.onnx.export(model.eval(), (torch.from_numpy(example),), path, input_names=["x"], dynamo=dynamo, **options)
    x = assert_agrees_with_onnxruntime(path, {"x": example})
    layers = x.stages["engine"].nodes
    assert sum(bool(layer.module) for layer in layers) >= 0.8 * len(layers)
    if dynamo:  # which records stack traces
        assert sum(bool(layer.lines) for layer in layers) >= 0.9 * len(layers)
