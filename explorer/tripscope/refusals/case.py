"""The facts of one refusal, and the form of a lesson that explains refusals of its kind."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from tripscope.report.findings import Place
from tripscope.report.schema.tensors import TensorType
from tripscope_core.base.origins import NO_STACK, Stack
from tripscope_core.cuda.targets import DEFAULT, GpuTarget

#: Who refused: NVIDIA's ONNX parser, TensorRT's builder, or the lowering of a `tp` program on the builder's behalf.
Refuser = Literal["parser", "builder", "lowering"]
Whose = Literal["TensorRT", "RTX", "RTX, perhaps more", "target", "model", "unknown"]


@dataclass(frozen=True)
class Case:
    by: Refuser
    name: str = ""  # of the user's node or call, unless no one node is to blame
    op: str = ""  # its ONNX op, or "input" or "initializer". A `tp` call has none.
    domain: str = ""
    layer: str = ""  # the type of the network's layer, if the builder refused
    operands: Sequence[TensorType] = ()
    results: Sequence[TensorType] = ()
    users: frozenset[str] = frozenset()  # the ONNX ops that read its results
    inside: frozenset[str] = frozenset()  # the ONNX ops of its branches or its body
    stack: Stack = NO_STACK
    place: Place | None = None
    #: What tripscope itself has established, such as "missing op" or "crash", and that as a sentence.
    fault: str = ""
    detail: str = ""
    said: str = ""  # TensorRT's own text
    target: GpuTarget = DEFAULT
    is_rtx: bool = True

    def has(self, *dtypes: str) -> bool:
        return any(tensor.dtype in dtypes for tensor in (*self.operands, *self.results))


@dataclass(frozen=True)
class Lesson:
    """It applies to a case that meets each of `ops`, `layers`, `fault`, `says` and `when` that is given.

    `cause` and `mend` may use {op}, {operands}, {detail}, {said} and {target}.
    """

    name: str
    whose: Whose
    cause: str
    mend: str
    ops: str = ""  # a pattern for the whole of the op's name
    layers: str = ""  # likewise, for the layer's type
    fault: str = ""  # likewise
    says: str = ""  # a pattern for any part of TensorRT's text
    when: Callable[[Case], object] | None = None
    #: Whether one mend serves the whole model, so that one finding does too.
    is_global: bool = False
    #: The lesson of other nodes that the same expression makes. On one line, they join this lesson's finding.
    covers: str = ""

    @property
    def singles_out_layers(self) -> bool:
        """Whether it can tell the layers to blame from the rest, when TensorRT has named none."""
        return bool(self.ops or self.layers or (self.says and self.when))

    def fits_the_text(self, case: Case) -> bool:
        return bool(re.fullmatch(self.fault or ".*", case.fault) and re.search(self.says, case.said))

    def applies_to(self, case: Case) -> bool:
        if self.ops and not re.fullmatch(self.ops, case.op):
            return False
        if self.layers and not re.fullmatch(self.layers, case.layer):
            return False
        return self.fits_the_text(case) and (self.when is None or bool(self.when(case)))
