"""Small ONNX models, written in ONNX's text syntax."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import tripscope

OPSETS = 'opset_import: ["": 21, "my": 1]'


def model_of(graph, *functions, **weights):
    text = "\n".join(
        [f"<ir_version: 10, {OPSETS}> g {graph}", *(f'<domain: "my", {OPSETS}> {each}' for each in functions)]
    )
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def randoms(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def two_layers():
    """Its nodes are named as PyTorch's older exporter names them."""
    graph = """(float[batch, 4] x) => (float[batch, 2] y) {
        ["/blocks.0/fc/MatMul"] a = MatMul(x, first)
        ["/blocks.0/Relu"] b = Relu(a)
        ["/blocks.1/fc/MatMul"] c = MatMul(b, second)
        ["/Exp"] y = Exp(c)
    }"""
    return model_of(graph, first=randoms(4, 300), second=randoms(300, 2, seed=1) / 30)


def assert_agrees_with_onnxruntime(path, examples):
    """Also that it builds, and raises no false alarm. Returns the exploration."""
    x = tripscope.open(path, examples=examples)
    assert x.error is None, x.error
    wanted = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, examples)
    for got, want in zip(x.run(stage="network"), wanted, strict=True):
        error = np.abs(got - want).max() / np.abs(want).max()
        print(f"{error:.1e} of the largest output;", {name: len(stage.nodes) for name, stage in x.stages.items()})
        assert got.shape == want.shape and error < 1e-4
    assert [each.message for each in x.findings if each.severity != "note"] == []
    return x
