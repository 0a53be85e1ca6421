"""Layers that TensorRT prints on one line."""

import pytest

from tripscope_core.listing.kernel_names import merged_products
from tripscope_core.listing.layers import EngineTensor
from tripscope_core.listing.lines import read_layer_line, read_short_layer_line

REGION = "{ForeignNode[a, b...c]}"


def test_the_inspectors_line_gives_tensors_settings_and_metadata():
    layer = read_layer_line(
        f"Name: PWN(a, b), LayerType: CaskConvolution, Inputs: [ {{ Name: to {REGION}, Location: Device, "
        "Dimensions: [-1,3], Format/Datatype: Row major linear FP16 format }, { Name: 12, Dimensions: [], "
        "Strides: [], Datatype: Int8, Format: (Arbitrary) Format with stride order = [1,0] }], Constants: [], "
        'Outputs: [], Kernel: [3,3], Weights: {"Type": "Half", "Count": 8}, TacticName: , StreamId: 0, '
        "JumpTarget: 7, Metadata: [ONNX Layer: a, Name: b]\x1f[ONNX Layer: b]"
    )
    assert (layer.name, layer.kind, layer.tactic, layer.outputs) == ("PWN(a, b)", "CaskConvolution", "", [])
    assert [each[:3] for each in layer.inputs] == [(f"to {REGION}", (-1, 3), "FP16"), ("12", (), "Int8")]
    assert layer.metadata == "[ONNX Layer: a, Name: b]\x1f[ONNX Layer: b]"
    weights = {"Type": "Half", "Count": 8}
    assert layer.parameters == {"Kernel": [3, 3], "Weights": weights, "StreamId": 0, "JumpTarget": 7}


@pytest.mark.parametrize("line", ["", "Bindings:", "Name: a", "Name: a, LayerType: kgen, Inputs: [ { Name: x, Dim"])
def test_any_other_line_is_no_layer(line):
    assert read_layer_line(line) is None and read_short_layer_line(line) is None


@pytest.mark.parametrize(
    "tensors",
    [
        f"x (Float[-1,3]), to {REGION} (Half[2,32:8]) -> (Unnamed Layer* 1) [Shuffle]_output (Int64[])",
        f"x[Float(-1,3)], to {REGION}[Half(2,32:8)] -> (Unnamed Layer* 1) [Shuffle]_output[Int64()]",
    ],
)
def test_the_builders_short_line_is_read_in_both_its_spellings(tensors):
    layer = read_short_layer_line(f"Layer(Myelin): {REGION}, Tactic: 0x00, {tensors}")
    assert (layer.name, layer.kind) == (REGION, "Myelin")
    assert layer.inputs == [EngineTensor("x", (-1, 3), "Float", ""), EngineTensor(f"to {REGION}", (2, 32), "Half", "")]
    assert layer.outputs == [EngineTensor("(Unnamed Layer* 1) [Shuffle]_output", (), "Int64", "")]


@pytest.mark.parametrize(("name", "count"), [("/q/MatMul+/k/MatMul", 2), ("q+k+v", 3), ("conv + relu", 1)])
def test_merged_products_are_counted_however_short_their_names(name, count):
    assert merged_products(f"{name}_myl0_1") == count
