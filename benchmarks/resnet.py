"""A model of ResNet-50's shape with random weights, written in `tp` and again in PyTorch."""

import math

import numpy as np

from tripscope import tp

#: The width and the number of blocks of each group.
GROUPS = [(64, 3), (128, 4), (256, 6), (512, 3)]


def normed_conv(channels_in, channels_out, size, stride, dtype):
    padding = [(size // 2, size // 2)] * 2
    conv = tp.Conv(channels_in, channels_out, (size, size), (stride, stride), padding, bias=False, dtype=dtype)
    return tp.Sequential({"conv": conv, "norm": tp.BatchNorm(channels_out, dtype)})


def block_sizes():
    channels = 64
    for group, (width, count) in enumerate(GROUPS):
        for index in range(count):
            yield channels, width, 2 if group and not index else 1
            channels = 4 * width


class Bottleneck(tp.Module):
    def __init__(self, channels, width, stride, dtype):
        super().__init__()
        self.narrow = normed_conv(channels, width, 1, 1, dtype)
        self.mix = normed_conv(width, width, 3, stride, dtype)
        self.widen = normed_conv(width, 4 * width, 1, 1, dtype)
        self.shortcut = normed_conv(channels, 4 * width, 1, stride, dtype) if channels != 4 * width else None

    def forward(self, x):
        y = self.widen(tp.relu(self.mix(tp.relu(self.narrow(x)))))
        return tp.relu(y + (self.shortcut(x) if self.shortcut else x))


class ResNet(tp.Module):
    def __init__(self, dtype):
        super().__init__()
        self.stem = normed_conv(3, 64, 7, 2, dtype)
        self.blocks = [Bottleneck(*sizes, dtype) for sizes in block_sizes()]
        self.head = tp.Linear(2048, 1000, dtype=dtype)

    def forward(self, images):
        x = tp.maxpool(tp.relu(self.stem(images)), (3, 3), (2, 2), [(1, 1), (1, 1)])
        for block in self.blocks:
            x = block(x)
        return self.head(tp.mean(x, (2, 3)))


def make(dtype):
    """The model, its weights as arrays, and one image."""
    model, rng, arrays = ResNet(dtype), np.random.default_rng(0), {}
    for name, parameter in model.state_dict().items():
        shape = tuple(parameter.shape)
        array = rng.standard_normal(shape, np.float32) * (math.prod(shape[1:]) ** -0.5 if shape[1:] else 0.02)
        arrays[name] = (array + name.endswith(("norm.weight", "running_var"))).astype(dtype.name)
    model.load_state_dict({name: tp.Tensor(array) for name, array in arrays.items()})
    return model, arrays, rng.standard_normal((1, 3, 224, 224)).astype(dtype.name)


def in_torch(weights, images):
    from torch.nn import functional

    def layer(name, x, stride=1):
        kernel = weights[f"{name}.conv.weight"]
        statistics = (weights[f"{name}.norm.{each}"] for each in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2), *statistics)

    x = functional.max_pool2d(layer("stem", images, 2).relu(), 3, 2, 1)
    for index, (channels, width, stride) in enumerate(block_sizes()):
        block = f"blocks.{index}"
        y = layer(f"{block}.widen", layer(f"{block}.mix", layer(f"{block}.narrow", x).relu(), stride).relu())
        x = (y + (layer(f"{block}.shortcut", x, stride) if channels != 4 * width else x)).relu()
    return functional.linear(x.mean((2, 3)), weights["head.weight"], weights["head.bias"])
