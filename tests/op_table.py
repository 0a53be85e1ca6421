"""Every op beside its meaning in NumPy, with the shapes to try it on."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tripscope import tp

FLOATS = [tp.float32, tp.float16, tp.bfloat16]
INDICES = [tp.int32, tp.int64]
WIDE = FLOATS + INDICES
NUMBERS = [*WIDE, tp.int8]
ORDINARY = [*NUMBERS, tp.bool]

ANY = [[()], [(5,)], [(2, 3, 4)], [(0, 3)]]
RANKED = [[(5,)], [(2, 3, 4)], [(3, 0)]]
CUBES = [[(2, 3, 4)], [(2, 0, 4)]]
PAIRS = [[(), ()], [(2, 3), (2, 3)], [(3,), (2, 1, 3)], [(2, 3), ()], [(2, 1), (1, 3)], [(0, 3), (3,)]]
IMAGES = [[(2, 2, 5, 6)]]


class Row(NamedTuple):
    op: Any
    expected: Any  # takes float64, int64 or bool arrays
    dtypes: list
    shapes: list  # each entry has one shape for each operand
    result: Any = None  # its dtype, if not the operands'


def is_float(array):
    return array.dtype.kind == "f"


def truncated_division(a, b):
    return a / b if is_float(a) else np.trunc(a / b)


def floor_division(a, b):
    return np.floor(a / b)


def as_numbers(function):
    return lambda *arrays: function(*(a.astype(int) if a.dtype == bool else a for a in arrays))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def mean(x, axis):
    return x.mean(axis) if is_float(x) else np.trunc(x.mean(axis))


def pooled(x, reduce, window, stride, padding, fill):
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *padding], constant_values=fill)
    windows = np.lib.stride_tricks.sliding_window_view(padded, window, (2, 3))
    return reduce(windows[:, :, :: stride[0], :: stride[1]], axis=(-1, -2))


def interpolated(x, size, aligned):
    old = x.shape[-1]
    at = np.linspace(0, old - 1, size) if aligned else (np.arange(size) + 0.5) * old / size - 0.5
    return np.apply_along_axis(lambda row: np.interp(at, np.arange(old), row), -1, x)


def doubled_by_cubic(x):
    """At a quarter of the way between two samples, the cubic kernel with a = -0.75 has these four weights."""
    weights = np.array([-27, 225, 67, -9]) / 256
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0)] * 3 + [(2, 2)], "edge"), 4, -1)
    pairs = np.stack([windows[..., :-1, :] @ weights[::-1], windows[..., 1:, :] @ weights], -1)
    return pairs.reshape(*x.shape[:-1], -1)


def through(narrow, op):
    """`op` on int4 or float8, which cannot be inputs. The small integers given to it are exact in both."""
    return lambda x: op(x.cast(narrow)).cast(x.dtype)


def index_row(index, shapes=([(4, 5, 6)], [(4, 1, 6)]), dtypes=(tp.float32,)):
    return Row(lambda x: x[index], lambda x: x[index], list(dtypes), list(shapes))


def comparison(compare):
    return Row(compare, compare, ORDINARY, PAIRS, tp.bool)


s = np.s_
PADDING = [(1, 0), (1, 1)]
TABLE = {
    "add": Row(operator.add, as_numbers(np.add), ORDINARY, PAIRS),
    "sub": Row(operator.sub, as_numbers(np.subtract), ORDINARY, PAIRS),
    "mul": Row(operator.mul, np.multiply, ORDINARY, PAIRS),
    "div": Row(operator.truediv, truncated_division, NUMBERS, PAIRS),
    "floor_div": Row(operator.floordiv, floor_division, NUMBERS, PAIRS),
    "mod": Row(operator.mod, np.mod, [tp.float32, tp.int8, *INDICES], PAIRS),
    "pow": Row(lambda a, b: abs(a) ** abs(b), lambda a, b: abs(a) ** abs(b), [*FLOATS, tp.int8, tp.int64], PAIRS),
    "maximum": Row(tp.maximum, np.maximum, ORDINARY, PAIRS),
    "minimum": Row(tp.minimum, np.minimum, ORDINARY, PAIRS),
    **{name: comparison(getattr(operator, name)) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    "or": Row(operator.or_, operator.or_, [tp.bool], PAIRS),
    "scalars": Row(lambda x: (7 - x) * 2 + 3 * (1 + x), lambda x: (7 - x) * 2 + 3 * (1 + x), NUMBERS, ANY),
    "reflected_div": Row(lambda x: 7 / x, lambda x: truncated_division(x * 0 + 7, x), NUMBERS, ANY),
    "reflected_floor_div": Row(lambda x: 7 // x, lambda x: 7 // x, [tp.float32, tp.int8, *INDICES], ANY),
    "reflected_mod": Row(lambda x: 7 % x + x % -2, lambda x: 7 % x + x % -2, [tp.float32, tp.int8, *INDICES], ANY),
    "reflected_pow": Row(lambda x: 2 ** abs(x), lambda x: 2 ** abs(x), [*FLOATS, tp.int8, tp.int64], ANY),
    "neg": Row(operator.neg, operator.neg, NUMBERS, ANY),
    "abs": Row(abs, abs, NUMBERS, ANY),
    "invert": Row(operator.invert, operator.invert, [tp.bool], ANY),
    "exp": Row(tp.exp, np.exp, FLOATS, ANY),
    "log": Row(lambda x: tp.log(abs(x)), lambda x: np.log(abs(x)), FLOATS, ANY),
    "sqrt": Row(lambda x: tp.sqrt(abs(x)), lambda x: np.sqrt(abs(x)), FLOATS, ANY),
    "rsqrt": Row(lambda x: tp.rsqrt(abs(x)), lambda x: abs(x) ** -0.5, FLOATS, ANY),
    "sin": Row(tp.sin, np.sin, FLOATS, ANY),
    "cos": Row(tp.cos, np.cos, FLOATS, ANY),
    "tanh": Row(tp.tanh, np.tanh, [*FLOATS, tp.int8], ANY),
    "sigmoid": Row(tp.sigmoid, special.expit, [*FLOATS, tp.int8], ANY),
    "silu": Row(tp.silu, lambda x: x * special.expit(x), FLOATS, ANY),
    "gelu": Row(tp.gelu, lambda x: x * special.ndtr(x), [*FLOATS, tp.int8], ANY),
    "relu": Row(tp.relu, lambda x: np.maximum(x, 0), NUMBERS, ANY),
    "softmax": Row(lambda x: tp.softmax(x, 0), lambda x: softmax(x, 0), FLOATS, RANKED),
    "softmax_all": Row(tp.softmax, lambda x: softmax(x, None), FLOATS, ANY[:3]),
    "where": Row(lambda a, b: tp.where(a > b, a, -b), lambda a, b: np.where(a > b, a, -b), NUMBERS, PAIRS),
    "masked_fill": Row(lambda x: tp.masked_fill(x, x < 0, 5), lambda x: np.where(x < 0, 5, x), NUMBERS, ANY),
    **{f"cast_to_{to}": Row(lambda x, to=to: x.cast(to), lambda x: x, ORDINARY, ANY, to) for to in ORDINARY},
    "sum": Row(lambda x: tp.sum(x, -1), lambda x: x.sum(-1), WIDE, RANKED),
    "sum_all": Row(lambda x: tp.sum(x, keepdim=True), lambda x: x.sum(keepdims=True), WIDE, ANY),
    "prod": Row(lambda x: tp.prod(x, -1), lambda x: x.prod(-1), WIDE, RANKED),
    "mean": Row(lambda x: tp.mean(x, (0, -1)), lambda x: mean(x, (0, -1)), WIDE, CUBES),
    "max": Row(lambda x: tp.max(x, -1, True), lambda x: x.max(-1, keepdims=True), WIDE, CUBES),
    "min": Row(tp.min, np.min, WIDE, ANY[:3]),
    "var": Row(lambda x: tp.var(x, -1), lambda x: x.var(-1, ddof=1), FLOATS, CUBES),
    "all": Row(lambda x: tp.all(x, -1), lambda x: x.all(-1), [tp.bool], RANKED),
    "any": Row(tp.any, np.any, [tp.bool], ANY),
    "argmax": Row(lambda x: tp.argmax(x, -1), lambda x: x.argmax(-1), WIDE, [[(5,)], *CUBES], tp.int32),
    "argmin": Row(tp.argmin, np.argmin, WIDE, ANY[:3], tp.int32),
    "topk": Row(lambda x: tp.topk(x, 2, -1)[0], lambda x: np.sort(x)[..., :-3:-1], WIDE, [[(5,)], *CUBES]),
    "cumsum": Row(lambda x: tp.cumsum(x, 0), lambda x: x.cumsum(0), [*FLOATS, tp.int32], RANKED),
    "cumsum_last": Row(lambda x: tp.cumsum(x, -1), lambda x: x.cumsum(-1), [*FLOATS, tp.int32], RANKED),
    "matmul": Row(
        operator.matmul,
        operator.matmul,
        FLOATS,
        [[(3,), (3,)], [(2, 3), (3,)], [(3,), (3, 2)], [(4, 2, 3), (3, 5)], [(3,), (4, 3, 2)], [(0, 3), (3, 2)]],
    ),
    "outer": Row(tp.outer, np.outer, FLOATS, [[(3,), (4,)], [(0,), (2,)]]),
    "reshape": Row(lambda x: x.reshape((2, -1)), lambda x: x.reshape((2, x.size // 2)), ORDINARY, CUBES),
    "flatten": Row(lambda x: x.flatten(1), lambda x: x.reshape(2, math.prod(x.shape[1:])), ORDINARY, CUBES),
    "unsqueeze": Row(lambda x: x.unsqueeze(-1), lambda x: x[..., None], ORDINARY, ANY),
    "squeeze": Row(lambda x: x.squeeze(-2), lambda x: x.squeeze(-2), ORDINARY, [[(1, 3)], [(0, 1, 2)]]),
    "permute": Row(lambda x: x.permute((2, 0, 1)), lambda x: x.transpose(2, 0, 1), ORDINARY, CUBES),
    "transpose": Row(lambda x: x.transpose(-1, 0), lambda x: x.swapaxes(-1, 0), ORDINARY, CUBES),
    "expand": Row(
        lambda x: tp.expand(x, (2, -1, 3)),
        lambda x: np.broadcast_to(x, (2, x.shape[0], 3)),
        [*WIDE, tp.bool],
        [[(4, 1)], [(4, 3)], [(0, 1)]],
    ),
    "repeat": Row(lambda x: tp.repeat(x, 3, -1), lambda x: x.repeat(3, -1), [*WIDE, tp.bool], RANKED),
    "flip": Row(tp.flip, np.flip, [*WIDE, tp.bool], ANY),
    "concatenate": Row(
        lambda a, b: tp.concatenate([a, b, a], -1),
        lambda a, b: np.concatenate([a, b, a], -1),
        ORDINARY,
        [[(2, 3), (2, 1)], [(0,), (2,)]],
    ),
    "stack": Row(lambda a, b: tp.stack([a, b], -1), lambda a, b: np.stack([a, b], -1), ORDINARY, PAIRS[:2]),
    "split": Row(lambda x: tp.split(x, 3, -1)[1], lambda x: x[..., 2:4], ORDINARY, [[(5,)], *CUBES]),
    "split_empty_piece": Row(lambda x: tp.split(x, 3, -1)[2], lambda x: x[..., 4:], [tp.float32], CUBES),
    "pad": Row(
        lambda x: tp.pad(x, [(1, 2), (0, 1)], value=1),
        lambda x: np.pad(x, [(1, 2), (0, 1)], constant_values=1),
        [tp.float32, tp.float16, *INDICES, tp.bool],
        [[(2, 3)], [(0, 3)]],
    ),
    "pad_reflect": Row(
        lambda x: tp.pad(x, [(1, 2), (3, 0)], "reflect"),
        lambda x: np.pad(x, [(1, 2), (3, 0)], "reflect"),
        [tp.float32, tp.float16, *INDICES, tp.bool],
        [[(3, 4)]],
    ),
    "tril": Row(lambda x: tp.tril(x, -1), lambda x: np.tril(x, -1), NUMBERS, CUBES),
    "triu": Row(lambda x: tp.triu(x, 1), lambda x: np.triu(x, 1), NUMBERS, CUBES),
    "ones_like": Row(tp.ones_like, np.ones_like, ORDINARY, ANY),
    "zeros_like": Row(tp.zeros_like, np.zeros_like, ORDINARY, ANY),
    "full_like": Row(lambda x: tp.full_like(x, 2.5), lambda x: np.full(x.shape, 2.5), ORDINARY, ANY),
    "iota_like": Row(lambda x: tp.iota_like(x, -1), lambda x: np.indices(x.shape)[-1], ORDINARY, RANKED),
    "arange": Row(
        lambda x: tp.arange(x.shape[0], -4, -2, x.dtype), lambda x: np.arange(len(x), -4, -2), NUMBERS, RANKED
    ),
    "gather": Row(
        lambda x: tp.gather(x, -1, tp.Tensor([[3, -1], [0, -4]])),
        lambda x: x.take([[3, -1], [0, -4]], -1),
        ORDINARY,
        [[(5,)], *CUBES],
    ),
    "gather_elements": Row(
        lambda x: tp.gather_elements(x, -1, tp.Tensor([[3, -1, 0], [-4, 1, 1]])),
        lambda x: np.take_along_axis(x[:2], np.array([[3, -1, 0], [-4, 1, 1]]), -1),
        ORDINARY,
        [[(2, 4)], [(3, 5)]],
    ),
    "gather_nd": Row(
        lambda x: tp.gather_nd(x, tp.Tensor([[1, -1], [-2, 0]])), lambda x: x[[1, -2], [-1, 0]], ORDINARY, CUBES[:1]
    ),
    "gather_nd_batched": Row(
        lambda x: tp.gather_nd(x, tp.Tensor([[[2], [-1]], [[0], [1]]]), 1),
        lambda x: np.stack([x[0, [2, -1]], x[1, [0, 1]]]),
        ORDINARY,
        CUBES[:1],
    ),
    "index_int": index_row(s[-1, 0], dtypes=ORDINARY),
    "index_steps": index_row(s[1::2, ::-1, 4:0:-3], dtypes=ORDINARY),
    "index_clamped": index_row(s[-9:9, 3:, :-2]),
    "index_empty": index_row(s[3:1]),
    "index_none": index_row(s[None, ..., None, 2]),
    "maxpool": Row(
        lambda x: tp.maxpool(x, (2, 3), (2, 1), PADDING),
        lambda x: pooled(x, np.max, (2, 3), (2, 1), PADDING, -np.inf),
        [*FLOATS, tp.int8],
        IMAGES,
    ),
    "avgpool": Row(
        lambda x: tp.avgpool(x, (2, 3), (2, 1), PADDING),
        lambda x: pooled(x, np.mean, (2, 3), (2, 1), PADDING, 0),
        [*FLOATS, tp.int8],
        IMAGES,
    ),
    "avgpool_inside": Row(
        lambda x: tp.avgpool(x, (2, 3), None, PADDING, False),
        lambda x: pooled(x, np.nanmean, (2, 3), (1, 1), PADDING, np.nan),
        FLOATS,
        IMAGES,
    ),
    "resize_nearest": Row(
        lambda x: tp.resize(x, scales=(1, 1, 2, 0.5), mode="nearest"),
        lambda x: x.repeat(2, 2)[..., ::2],
        [tp.float32, tp.float16, tp.int8],
        IMAGES,
    ),
    "resize_linear": Row(
        lambda x: tp.resize(x, scales=(1, 1, 1, 2)),
        lambda x: interpolated(x, 12, False),
        [tp.float32, tp.float16, tp.int8],
        IMAGES,
    ),
    "resize_cubic": Row(
        lambda x: tp.resize(x, scales=(1, 1, 1, 2), mode="cubic"), doubled_by_cubic, FLOATS[:2], IMAGES
    ),
    **{
        f"{narrow}_{name}": Row(through(narrow, op), expected, [tp.int32], CUBES[:1])
        for narrow in (tp.int4, tp.float8)
        for name, op, expected in [
            ("concatenate", lambda x: tp.concatenate([x, x], 1), lambda x: np.concatenate([x, x], 1)),
            ("iota_like", lambda x: tp.iota_like(x, -1), lambda x: np.indices(x.shape)[-1]),
        ]
    },
    **{
        f"int4_{name}": Row(through(tp.int4, op), expected, [tp.int32], CUBES[:1])
        for name, op, expected in [
            ("flatten", tp.flatten, np.ravel),
            ("permute", lambda x: x.permute((2, 1, 0)), np.transpose),
            ("gather", lambda x: x[tp.Tensor([-1, 0])], lambda x: x[[-1, 0]]),
        ]
    },
    "resize_aligned": Row(
        lambda x: tp.resize(x, output_shape=(*x.shape[:3], 9), align_corners=True),
        lambda x: interpolated(x, 9, True),
        FLOATS[:2],
        IMAGES,
    ),
}
