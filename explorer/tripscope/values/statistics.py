"""What is kept of a tensor once its values are gone."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import asdict

from tripscope.report.schema.values import HistogramRecord, SavedAs, TensorStatistics
from tripscope_core.base.dtypes import Array
from tripscope_core.reference.numerics import floats

#: So that each piece stays in the cache, and no tensor is ever copied whole.
_PIECE = 1 << 16
#: A histogram of more elements than this counts a sample of about this many.
MOST_COUNTED = 1 << 19
_BIAS, _EXPONENTS = 127, 256  # of float32


class Histogram(NamedTuple):
    """Bin `i` of each list counts the magnitudes from `2 ** (exponent + i)` to twice that."""

    exponent: int
    positive: tuple[int, ...]
    negative: tuple[int, ...]
    sampled: bool


class Statistics(NamedTuple):
    """`min`, `max` and `mean` are of the finite elements, and None if there are none.

    A saved report lacks the figures that would give the elements away, and they are then None too.
    """

    dtype: str
    shape: tuple[int, ...]
    min: float | None
    max: float | None
    mean: float | None
    nan: int
    positive_inf: int
    negative_inf: int
    zero: int | None
    histogram: Histogram

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def inf(self) -> int:
        return self.positive_inf + self.negative_inf

    @property
    def is_finite(self) -> bool:
        return not self.nan and not self.inf

    @property
    def magnitude(self) -> float:
        """The largest finite one."""
        return max(-(self.min or 0), self.max or 0)

    def __repr__(self) -> str:
        span = [] if self.min is None else [f"from {self.min:.6g} to {self.max:.6g}"]
        if self.min is None and self.size > self.nan + self.inf:
            span = ["range not saved"]
        counts = [f"{n} {name}" for n, name in ((self.nan, "NaN"), (self.inf, "inf"), (self.zero, "zero")) if n]
        return f"<{', '.join([f'{self.dtype}{list(self.shape)}', *span, *counts])}>"

    def to_record(self, saved_as: SavedAs) -> TensorStatistics:
        exponent, positive, negative, sampled = self.histogram
        histogram = HistogramRecord(exponent, list(positive), list(negative), sampled)
        fields: dict[str, Any] = self._asdict() | {"shape": list(self.shape), "histogram": histogram}
        return TensorStatistics(**fields, saved_as=saved_as)

    @classmethod
    def from_record(cls, record: TensorStatistics) -> "Statistics":
        bins = record.histogram
        histogram = Histogram(bins.exponent, tuple(bins.positive), tuple(bins.negative), bins.sampled)
        fields: dict[str, Any] = asdict(record) | {"shape": tuple(record.shape), "histogram": histogram}
        return cls(**{name: fields[name] for name in cls._fields})


def is_float(array: Array) -> bool:
    return "float" in array.dtype.name  # NumPy does not count those of ml_dtypes among its floats


def pieces(array: Array, order: Literal["K", "C"] = "K") -> Iterator[Array]:
    """Its elements as short vectors, by default in the order of memory. Each is valid until the next."""
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    walked: Any = np.nditer(array, flags, order=order, buffersize=_PIECE)
    yield from walked


def _histogram(counts: Array, sampled: bool) -> Histogram:
    by_sign = counts.reshape(2, _EXPONENTS)
    used = np.flatnonzero(by_sign.any(0)).tolist()
    if not used:
        return Histogram(0, (), (), sampled)
    positive, negative = (tuple(row) if any(row) else () for row in by_sign[:, used[0] : used[-1] + 1].tolist())
    return Histogram(used[0] - _BIAS, positive, negative, sampled)


def _bins_and_zeros(piece: Array) -> tuple[Array, int]:
    """Counts float32 elements by sign and exponent. The zeros are taken out of the bins of subnormal numbers."""
    bits, zeros = piece.view(np.uint32), 0
    bins = np.bincount(bits >> 23, minlength=2 * _EXPONENTS)
    for lowest in (0, _EXPONENTS):  # of each sign
        if bins[lowest]:
            count = int(np.count_nonzero(bits == lowest << 23))
            bins[lowest] -= count
            zeros += count
    return bins, zeros


@np.errstate(all="ignore")
def summarize(array: Array) -> Statistics:
    floating, thinning = is_float(array), -(-array.size // MOST_COUNTED)
    counts = np.zeros(2 * _EXPONENTS, np.int64)
    lows, highs, total = [], [], 0.0
    nan = above = below = zero = 0
    for piece in pieces(array):
        wide = floats(piece)
        exact = wide if floating else piece.astype(np.int64)
        low, high = exact.min().item(), exact.max().item()
        if not math.isfinite(high - low):
            nan += int(np.count_nonzero(np.isnan(wide)))
            above += int(np.count_nonzero(wide == np.inf))
            below += int(np.count_nonzero(wide == -np.inf))
            exact = wide = wide[np.isfinite(wide)]
            if not wide.size:
                continue
            low, high = wide.min().item(), wide.max().item()
        lows.append(low)
        highs.append(high)
        total += float(wide.sum() if floating and max(-low, high) < 1e30 else exact.sum(dtype=np.float64))
        counted = -(-wide.size // thinning)
        bins, zeros = _bins_and_zeros(wide[:counted])
        counts += bins
        zero += zeros
        if counted < wide.size and low <= 0 <= high:
            zero += int(np.count_nonzero(wide[counted:] == 0))
    finite = array.size - nan - above - below
    return Statistics(
        array.dtype.name,
        array.shape,
        min(lows, default=None),
        max(highs, default=None),
        total / finite if finite else None,
        nan,
        above,
        below,
        zero,
        _histogram(counts, thinning > 1),
    )
