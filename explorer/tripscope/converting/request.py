"""What the user asked of a conversion."""

from numbers import Real
from typing import Any, NamedTuple

from tripscope.converting.example_sets import require_examples
from tripscope.converting.formats import Format, format_named
from tripscope.model.model import Model
from tripscope_core.base.errors import TripyException


class Request(NamedTuple):
    to: Format
    tolerance: float
    keep: object
    examples: object
    converts_ends: bool  # the model's own inputs and outputs

    @classmethod
    def checked(cls, model: Model, dtype: Any, tolerance: Any, keep: Any, examples: Any, convert_io: Any) -> "Request":
        to = format_named(dtype)
        if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
            raise TripyException(
                f"tolerance is a relative error above 0 and below 1, such as 1e-2 for 1%, and not {tolerance!r:.80}."
            )
        if isinstance(convert_io, str):  # "False" would convert them
            raise TripyException(f"convert_io must be True or False, and not {convert_io!r:.80}.")
        if examples is None:
            require_examples(model.examples)
        return cls(to, float(tolerance), keep, examples, bool(convert_io))
