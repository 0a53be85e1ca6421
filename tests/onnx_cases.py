"""Runs ONNX's own node cases through NVIDIA's parser and the network interpreter."""

import functools
import warnings

import numpy as np
import onnx

import tripscope
from tripscope import tp
from tripscope.sources.onnx.model import open_onnx
from tripscope_core.reference.interpreter import interpret

#: As published; with every input but the first stored in the file; and with every dim of its data dynamic.
FORMS = ("published", "stored", "dynamic")


@functools.cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return {case.name.removeprefix("test_"): case for case in collect_testcases(None)}


def _arrays(values):
    return [onnx.numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each for each in values]


def in_form(case, form):
    """The model, its inputs, its expected outputs, and the shapes to open it with."""
    model, shapes = onnx.ModelProto(), {}
    model.CopyFrom(case.model)
    graph, (inputs, outputs) = model.graph, map(_arrays, case.data_sets[0])
    if not all(isinstance(each, (np.ndarray, np.generic)) for each in inputs):
        return model, inputs, outputs, shapes
    if form == "stored":
        for declared, array in list(zip(graph.input, inputs, strict=True))[1:]:
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), declared.name))
        del graph.input[1:], inputs[1:]
    elif form == "dynamic":
        for declared, array in zip(graph.input, inputs, strict=True):
            if array.dtype.kind not in "iu" or array.ndim > 1:
                shapes[declared.name] = [(0, size, size + 3) for size in array.shape]
                for dim in declared.type.tensor_type.shape.dim:
                    dim.Clear()
    return model, inputs, outputs, shapes


def agree(got, want, rtol, atol):
    """By the case's own tolerances, which ONNX's runner widens to two units in the last place for bfloat16."""
    want = np.asarray(want, np.float32 if want.dtype == np.float64 else None)  # TensorRT has no float64
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return False
    if "int" in want.dtype.name:
        return np.array_equal(got, want)
    rtol = 2**-6 if want.dtype.name == "bfloat16" else rtol
    return np.allclose(got.astype(float), want.astype(float), rtol, atol, equal_nan=True)


def _assert_shapes_are_tensorrts(model):
    graph = model.graph("network")
    values = [value for op in graph.ops for value in op.results]
    for value, array in zip(values, interpret(graph._replace(outputs=values), model.examples.inputs()), strict=True):
        assert all(stated in (None, size) for stated, size in zip(value.dims, array.shape, strict=True))


def outcome(case, form, path):
    """One of "refused", "expected", "different" and "not run", and the exploration."""
    model, inputs, outputs, shapes = in_form(case, form)
    onnx.save(model, path)
    x = tripscope.open(path, shapes=shapes, examples=inputs)
    if x.error:
        return "refused", x
    assert x.stages["onnx"].nodes and x.stages["network"].nodes
    try:
        got = x.run(stage="network")
    except tp.TripyException:
        return "not run", x
    _assert_shapes_are_tensorrts(open_onnx(path, shapes=shapes, examples=inputs))
    is_expected = all(agree(*pair, case.rtol, case.atol) for pair in zip(got, outputs, strict=True))
    return "expected" if is_expected else "different", x
