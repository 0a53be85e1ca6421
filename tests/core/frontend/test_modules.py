"""Module, and the built-in layers against their definitions."""

import numpy as np
import pytest

import tripscope
from lower_layers import assert_builds, lowering_of
from support import assert_close, assert_stages_agree, random_array
from tripscope import tp


def normalized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def channel(array):
    return array[:, None, None]


def convolution(m, w, x):
    """By loops. A transposed convolution joins the same pairs of elements, the other way round."""
    transposed, kernel = isinstance(m, tp.ConvTranspose), w["weight"]
    reach = (np.array(kernel.shape[2:]) - 1) * m.dilation + 1
    before, padding, sizes = np.array(m.padding)[:, 0], np.sum(m.padding, 1), np.array(x.shape[2:])
    sizes = (sizes - 1) * m.stride + reach - padding if transposed else (sizes + padding - reach) // m.stride + 1
    y = np.zeros((len(x), len(w["bias"]), *sizes)) + w["bias"].reshape(-1, *[1] * len(sizes))
    coarse, fine = (x, y) if transposed else (y, x)
    for outer, inner, *tap in np.ndindex(kernel.shape):
        other = outer // (len(kernel) // m.groups) * kernel.shape[1] + inner
        for at in np.ndindex(coarse.shape[2:]):
            met = np.array(at) * m.stride + np.array(tap) * m.dilation - before
            if (met >= 0).all() and (met < fine.shape[2:]).all():
                ends = (slice(None), outer, *at), (slice(None), other, *met)
                y[ends[transposed]] += x[ends[not transposed]] * kernel[(outer, inner, *tap)]
    return y


IMAGE = (2, 4, 5, 3)
LAYERS = {
    "Linear": (lambda t: tp.Linear(3, 4, dtype=t), IMAGE, lambda m, w, x: x @ w["weight"].T + w["bias"]),
    "LayerNorm": (
        lambda t: tp.LayerNorm((5, 3), t),
        IMAGE,
        lambda m, w, x: normalized(x, (2, 3)) * w["weight"] + w["bias"],
    ),
    "InstanceNorm": (
        lambda t: tp.InstanceNorm(4, t),
        IMAGE,
        lambda m, w, x: normalized(x, (2, 3)) * channel(w["weight"]) + channel(w["bias"]),
    ),
    "GroupNorm": (
        lambda t: tp.GroupNorm(2, 4, t),
        IMAGE,
        lambda m, w, x: normalized(x.reshape(2, 2, -1), 2).reshape(x.shape) * channel(w["weight"]) + channel(w["bias"]),
    ),
    "BatchNorm": (
        lambda t: tp.BatchNorm(4, t),
        IMAGE,
        lambda m, w, x: (
            (x - channel(w["running_mean"])) * channel(w["weight"] / np.sqrt(w["running_var"] + 1e-5))
            + channel(w["bias"])
        ),
    ),
    "Conv1d": (lambda t: tp.Conv(4, 2, (3,), (2,), ((1, 0),), dtype=t), (2, 4, 7), convolution),
    "Conv2d": (lambda t: tp.Conv(4, 6, (2, 2), (2, 1), ((1, 2), (0, 1)), (1, 2), 2, dtype=t), IMAGE, convolution),
    "Conv3d": (lambda t: tp.Conv(2, 2, (2, 1, 2), dtype=t), (2, 2, 3, 2, 3), convolution),
    "ConvTranspose1d": (lambda t: tp.ConvTranspose(4, 2, (3,), dilation=(2,), dtype=t), (2, 4, 3), convolution),
    "ConvTranspose2d": (
        lambda t: tp.ConvTranspose(4, 6, (3, 2), (2, 1), ((1, 2), (0, 1)), groups=2, dtype=t),
        IMAGE,
        convolution,
    ),
}
TOLERANCES = {tp.float32: 2e-5, tp.float16: 1e-2, tp.bfloat16: 8e-2}
CASES = [(name, dtype) for name in LAYERS for dtype in TOLERANCES if "Transpose" not in name or dtype != tp.bfloat16]
both_machines = pytest.mark.parametrize("stages", [None, pytest.param(["engine"], marks=pytest.mark.gpu)], ids=str)


@both_machines
@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_layer_matches_its_definition(name, dtype, stages):
    (make, shape, definition), rng = LAYERS[name], np.random.default_rng(0)
    module, a = make(dtype), random_array(rng, shape, dtype)
    weights = {key: abs(random_array(rng, each.shape, dtype)) for key, each in module.state_dict().items()}
    module.load_state_dict({key: tp.Tensor(array) for key, array in weights.items()})
    program = (module, tp.InputInfo([(1, 2, 4), *shape[1:]], dtype))
    x = tripscope.explore(*program)
    expected = definition(module, {key: array.astype(float) for key, array in weights.items()}, a.astype(float))
    (result,) = assert_stages_agree(x, [a], stages, TOLERANCES[dtype])
    assert_close(result, expected.astype(dtype.numpy), TOLERANCES[dtype])
    assert_builds(lowering_of(*program))


@both_machines
@pytest.mark.parametrize("dtype", [tp.float16, tp.int4, tp.int8, tp.int64, tp.bool], ids=str)
def test_embedding_of_any_dtype(dtype, stages):
    table, module = random_array(np.random.default_rng(0), (600, 4), dtype), tp.Embedding(600, 4, dtype)
    module.weight, tokens = tp.Tensor(table), np.int32([[599, 0], [-1, 7]])
    program = (module, tokens)
    x = tripscope.explore(*program)
    assert_close(assert_stages_agree(x, [tokens], stages)[0], table[tokens])
    assert_builds(lowering_of(*program))


@both_machines
@pytest.mark.parametrize(("dtype", "least", "most"), [(tp.int8, -128, 127), (tp.int4, -8, 7)], ids=str)
def test_quantizing_by_tensor_channel_and_block(dtype, least, most, stages):
    a = (np.arange(32, dtype=np.float32).reshape(8, 4) - 16) * 4.25
    scales = [(np.float32(0.5), None), (np.float32([0.5, 1, 2, 4]), -1)]
    scales += [(np.float32([[1, 2, 4, 8], [8, 4, 2, 1]]), None)] * (dtype is tp.int4)
    for scale, dim in scales:
        s, spread = tp.Tensor(np.array(scale)), scale.repeat(4, 0) if scale.ndim == 2 else scale
        program = (
            lambda a, s, dim: tp.dequantize(tp.quantize(a, s(), dtype, dim), s(), a.dtype, dim),
            a,
            lambda s=s: s,
            dim,
        )
        x = tripscope.explore(*program)
        assert_close(assert_stages_agree(x, [a], stages)[0], np.clip(np.rint(a / spread), least, most) * spread)
        assert_builds(lowering_of(*program))


class Net(tp.Module):
    def __init__(self):
        super().__init__()
        self.blocks = [tp.Sequential({"fc": tp.Linear(2, 2), "act": tp.relu}) for _ in range(2)]
        self.gain = tp.Tensor(2.0)

    def forward(self, x):
        return self.blocks[1](self.blocks[0](x)) * self.gain


def loaded_net():
    net = Net()
    net.load_state_dict({key: tp.Tensor(np.ones(each.shape, np.float32)) for key, each in net.state_dict().items()})
    return net


def test_ops_know_their_module_and_weights_their_names():
    x = tripscope.explore(loaded_net(), np.ones((1, 2), np.float32))
    nodes = x.stages["trace"].nodes
    assert [node.module for node in nodes if node.kind in ("matrix_multiply", "relu", "mul")] == [
        "blocks.0.fc",
        "blocks.0",
        "blocks.1.fc",
        "blocks.1",
        "",
    ]
    assert {"gain", "blocks.1.fc.bias"} <= {node.name for node in nodes}


def test_a_module_called_from_a_function_goes_by_its_class():
    first, second = loaded_net(), loaded_net()
    nodes = tripscope.explore(lambda x: second(first(x)), np.ones((1, 2), np.float32)).stages["trace"].nodes
    assert [node.module for node in nodes if node.kind == "mul"] == ["Net", "Net_2"]


def test_a_state_dict_that_does_not_fit_loads_nothing():
    net = Net()
    before = net.state_dict()
    with pytest.raises(tp.TripyException, match=r"'blocks\.1\.fc\.bias' has the shape \(2,\)"):
        net.load_state_dict({"gain": tp.Tensor(3.0), "blocks.1.fc.bias": tp.ones((3,))}, strict=False)
    assert all(net.state_dict()[key] is each for key, each in before.items())


def test_a_child_may_refer_to_its_parent():
    net = loaded_net()
    net.blocks[0].owner = net
    assert len(net.state_dict()) == 5
    assert tripscope.explore(net, np.ones((1, 2), np.float32)).run(stage="trace")[0].tolist() == [[7, 7]]
    assert "blocks.0: Sequential(" in repr(net)


def test_sequential_is_a_container():
    linear = tp.Linear(1, 1)
    modules = tp.Sequential(linear, tp.relu)
    assert (len(modules), list(modules), modules[-1], modules["0"]) == (2, [linear, tp.relu], tp.relu, linear)
    assert list(modules.named_children()) == [("0", linear)]
    setattr(modules, "0", tp.exp)
    assert modules(tp.Tensor([0.0])).tolist() == [1] and modules.state_dict() == {}


def test_dummy_parameters_leave_the_optional_input_scale_alone():
    linear = tp.Linear(2, 1, quant_dtype=tp.int8)
    linear.initialize_dummy_parameters()
    linear.weight_scale = tp.Tensor(0.5)
    assert linear(tp.Tensor([[1.25, 2.0]])).tolist() == [[4.25]]
