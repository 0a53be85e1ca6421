"""Small random programs, as source text, so that a failing one can be pasted anywhere."""

import random

import numpy as np

import tripscope
from support import random_array, run_code
from tripscope import tp
from tripscope_core.reference.interpreter import interpret

_DTYPES = [tp.float32] * 3 + [tp.int32] * 2 + [tp.float16, tp.bfloat16, tp.int64, tp.int8, tp.bool]
_LARGEST = 400  # elements

# {a} is any value; {b} has its dtype; {d} is one of its dims; {n} is a small int, and {p} a positive one.
_EXACT = [
    *(f"{{a}} {operator} {{b}}" for operator in ("+", "-", "*", "<", "<=", "==", "!=", ">")),
    *(f"{{a}} {operator} {{p}}" for operator in ("+", "*", "//", "%", ">=")),
    "{n} - {a}",
    "{a} * 1 + 0",
    "-(-{a})",
    "abs({a})",
    "~{a} | {b}",
    "tp.relu({a})",
    "tp.maximum({a}, {b})",
    "tp.minimum({n}, {a})",
    "tp.where({a} > {b}, {a}, {n})",
    "tp.masked_fill({a}, {b} < 0, {n})",
    "{a}.cast({dtype})",
    "{a}.cast({dtype}).cast({a}.dtype)",
    "tp.sum({a}, {d}, {flag})",
    "tp.max({a}, {d}, {flag})",
    "tp.any({a} > 0, {d})",
    "tp.argmin({a}, {d}, {flag})",
    "tp.topk({a}, 1, {d})[0]",
    "tp.cumsum({a}, {d})",
    "{a} @ {b}.transpose(-1, -2) if {a}.rank > 1 else {a} @ {a}",
    "{a}.reshape((-1,))",
    "{a}.reshape(({a}.shape[{d}], -1))",
    "{a}.reshape({a}.shape[::-1])",
    "{a}.flatten({d})",
    "{a}.unsqueeze({d})",
    "{a}.transpose({d}, -1)",
    "tp.flip({a}, {d})",
    "tp.expand({a}.unsqueeze(0), ({p}, *{a}.shape))",
    "tp.expand({a}, {b}.shape)",
    "tp.repeat({a}, {p}, {d})",
    "tp.concatenate([{a}, {b}], {d})",
    "tp.stack([{a}, {a}], {d})",
    "tp.split({a}, {p}, {d})[-1]",
    "tp.pad({a}, [(1, {p})] * {a}.rank, value={n})",
    "tp.triu({a}, {n})",
    "{a}[{n}]",
    "{a}[{n}:]",
    "{a}[:, :{n}]",
    "{a}[..., {n}::-{p}]",
    "{a}[None, ::{p}]",
    "{a}[: {b}.shape[0] - 1]",
    "{a}[{b}.shape[-1] // 2 :]",
    "tp.gather({a}, {d}, tp.Tensor([[0], [-1]]))",
    "tp.gather({a}, {d}, tp.argmax({a}, {d}) - {a}.shape[{d}])",
    "tp.gather_elements({a}, {d}, tp.argmax({a}, {d}, True))",
    "tp.gather_nd({a}, tp.Tensor([[-1], [0]]))",
    "tp.iota_like({a}, {d})",
    "tp.full_like({a}, {n})",
    "tp.arange({a}.shape[{d}] + 1, dtype={a}.dtype)",
    "tp.ones(({a}.shape[{d}] * 2 - 1,), {dtype})",
    "tp.cast({a}.shape[{d}] * {n} % {p} + {b}.shape[0] / {p}, {dtype})",
    "tp.where({a}.shape[0] > 2, {a}.shape[-1], {n})",
    "tp.Tensor([[{n}, {p}, 2]]).cast({dtype})",
    "tp.dequantize(tp.quantize({a}, 0.5, tp.int8), 0.5, tp.float32)",
    "tp.dequantize({a}, 0.5, tp.float32)",
    "{a}.cast(tp.float8).cast({dtype})",
]
_ROUNDING = [
    "{a} / {p}",
    "{a} ** 2",
    "tp.tanh({a})",
    "tp.gelu({a})",
    "tp.sigmoid({a})",
    "tp.sqrt(abs({a}))",
    "tp.softmax({a}, {d})",
    "tp.mean({a}, {d}, {flag})",
]


class Program:
    """With `exact`, every value is a small multiple of 1/2, so that no engine may round differently."""

    def __init__(self, seed, exact=False):
        self._random, self._rng, self._exact = random.Random(seed), np.random.default_rng(seed), exact
        self._bound = 10 if exact else 100
        pick = self._random.choice
        sizes = {"rows": pick([2, 3, 4]), "columns": pick([1, 3, 5])}
        dynamic = {name for name in sizes if pick([True, False])}
        dims = {name: tp.NamedDimension(name, 1, size, 6) if name in dynamic else size for name, size in sizes.items()}
        layouts = [["rows", "columns"], ["columns"], ["rows", 1], [2, "rows", "columns"], []]
        shapes, dtype = [pick(layouts) for _ in range(2)], pick(_DTYPES)
        self.infos = [tp.InputInfo([dims.get(each, each) for each in shape], dtype) for shape in shapes]
        others = {name: pick([1, 2, 6]) if name in dynamic else size for name, size in sizes.items()}
        #: At the `opt` shapes, and at others, which the program may not admit.
        self.inputs, self.other_inputs = (
            [self._array([chosen.get(each, each) for each in shape], dtype) for shape in shapes]
            for chosen in (sizes, others)
        )
        self.code = self._write()

    def _array(self, shape, dtype):
        return random_array(self._rng, shape, tp.int32 if self._exact else dtype).astype(dtype.numpy)

    def _expression(self, values):
        pick, names = self._random.choice, list(values)
        a = pick(names[-3:])
        rank = values[a].ndim
        return pick(_EXACT if self._exact else _EXACT + _ROUNDING).format(
            a=a,
            b=pick([name for name in names if values[name].dtype == values[a].dtype]),
            d=self._random.randrange(-rank, rank) if rank else 0,
            n=self._random.randint(-3, 3),
            p=self._random.randint(1, 3),
            flag=pick([True, False]),
            dtype=f"tp.{pick(_DTYPES)}",
        )

    def _source(self, lines, returned):
        return f"def f(x, y):\n{''.join(lines)}    return {returned}\n"

    def _function(self, code):
        return run_code(code, "<program>", {"tp": tp})["f"]

    def _write(self):
        """Keeps each statement whose trace runs, and gives a value of modest size."""
        values, lines = dict(zip("xy", self.inputs, strict=True)), []
        length = self._random.randint(3, 9)
        while len(lines) < length:
            name = f"v{len(lines)}"
            line = f"    {name} = {self._expression(values)}\n"
            try:
                trace = tripscope.trace(self._function(self._source([*lines, line], name)), *self.infos)
                (array,) = interpret(trace.graph, self.inputs)
            except (tp.TripyException, IndexError):  # IndexError is from `.shape[0]` of a scalar
                continue
            if array.ndim <= 5 and array.size <= _LARGEST and (abs(array.astype(float)) <= self._bound).all():
                lines.append(line)
                values[name] = array
        return self._source(lines, ", ".join(list(values)[-3:]))

    def function(self):
        return self._function(self.code)
