"""A model of GPT-2 small's shape with random weights, written in `tp`, and again in NumPy and in PyTorch."""

import numpy as np
from scipy.special import erf

from tripscope import tp

WIDTH, HEADS, BLOCKS, VOCABULARY, POSITIONS = 768, 12, 12, 50257, 1024
HEAD_WIDTH = WIDTH // HEADS


class Block(tp.Module):
    def __init__(self, dtype):
        super().__init__()
        self.norm1, self.norm2 = tp.LayerNorm(WIDTH, dtype), tp.LayerNorm(WIDTH, dtype)
        self.qkv, self.out = tp.Linear(WIDTH, 3 * WIDTH, dtype=dtype), tp.Linear(WIDTH, WIDTH, dtype=dtype)
        self.up, self.down = tp.Linear(WIDTH, 4 * WIDTH, dtype=dtype), tp.Linear(4 * WIDTH, WIDTH, dtype=dtype)

    def forward(self, x):
        batch, length, _ = x.shape
        parts = tp.split(self.qkv(self.norm1(x)), 3, dim=2)
        q, k, v = (part.reshape((batch, length, HEADS, HEAD_WIDTH)).transpose(1, 2) for part in parts)
        future = tp.iota((length, length), 1) > tp.iota((length, length), 0)
        weights = tp.softmax(tp.masked_fill(q @ k.transpose(2, 3) * HEAD_WIDTH**-0.5, future, -1e4), dim=-1)
        x = x + self.out((weights @ v).transpose(1, 2).reshape((batch, length, WIDTH)))
        return x + self.down(tp.gelu(self.up(self.norm2(x))))


class GPT2(tp.Module):
    def __init__(self, dtype):
        super().__init__()
        self.words, self.positions = tp.Embedding(VOCABULARY, WIDTH, dtype), tp.Embedding(POSITIONS, WIDTH, dtype)
        self.blocks = [Block(dtype) for _ in range(BLOCKS)]
        self.norm = tp.LayerNorm(WIDTH, dtype)

    def forward(self, tokens):
        x = self.words(tokens) + self.positions(tp.arange(tokens.shape[1], dtype=tp.int32))
        for block in self.blocks:
            x = block(x)
        return self.norm(x) @ self.words.weight.transpose(0, 1)


def make(dtype):
    """The model, its weights as arrays, and 128 tokens."""
    model, rng, arrays = GPT2(dtype), np.random.default_rng(0), {}
    for name, parameter in model.state_dict().items():
        array = rng.standard_normal(parameter.shape, np.float32)
        array *= 0.02
        array += "norm" in name and name.endswith("weight")
        arrays[name] = array.astype(dtype.name, copy=False)
    model.load_state_dict({name: tp.Tensor(array) for name, array in arrays.items()})
    return model, arrays, rng.integers(0, VOCABULARY, (1, 128), np.int32)


def in_numpy(arrays, tokens):
    def linear(name, x):
        return x @ arrays[f"{name}.weight"].T + arrays[f"{name}.bias"]

    def norm(name, x):
        centered = x - x.mean(-1, keepdims=True)
        deviation = np.sqrt((centered * centered).mean(-1, keepdims=True) + 1e-5)
        return centered / deviation * arrays[f"{name}.weight"] + arrays[f"{name}.bias"]

    batch, length = tokens.shape
    future = np.triu(np.ones((length, length), bool), 1)
    x = arrays["words.weight"][tokens] + arrays["positions.weight"][:length]
    for block in (f"blocks.{index}" for index in range(BLOCKS)):
        parts = np.split(linear(f"{block}.qkv", norm(f"{block}.norm1", x)), 3, 2)
        q, k, v = (part.reshape(batch, length, HEADS, HEAD_WIDTH).swapaxes(1, 2) for part in parts)
        scores = np.where(future, np.float32(-1e4), q @ k.swapaxes(2, 3) * HEAD_WIDTH**-0.5)
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = powers / powers.sum(-1, keepdims=True) @ v
        x = x + linear(f"{block}.out", mixed.swapaxes(1, 2).reshape(batch, length, WIDTH))
        inner = linear(f"{block}.up", norm(f"{block}.norm2", x))
        x = x + linear(f"{block}.down", 0.5 * inner * (1 + erf(inner * 0.5**0.5)))
    return norm("norm", x) @ arrays["words.weight"].T


def in_torch(weights, tokens):
    from torch.nn import functional

    def linear(name, x):
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name, x):
        return functional.layer_norm(x, (WIDTH,), weights[f"{name}.weight"], weights[f"{name}.bias"])

    x = weights["words.weight"][tokens] + weights["positions.weight"][: tokens.shape[1]]
    for block in (f"blocks.{index}" for index in range(BLOCKS)):
        parts = linear(f"{block}.qkv", norm(f"{block}.norm1", x)).chunk(3, 2)
        q, k, v = (part.unflatten(2, (HEADS, HEAD_WIDTH)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + linear(f"{block}.out", mixed.transpose(1, 2).flatten(2))
        x = x + linear(f"{block}.down", functional.gelu(linear(f"{block}.up", norm(f"{block}.norm2", x))))
    return norm("norm", x) @ weights["words.weight"].T
