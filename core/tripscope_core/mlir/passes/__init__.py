"""The pipeline. These passes are tripscope's own, not MLIR-TensorRT's."""

from collections.abc import Callable
from typing import NamedTuple

from tripscope_core.mlir.passes.cse import cse
from tripscope_core.mlir.passes.dce import dce
from tripscope_core.mlir.passes.fold import fold
from tripscope_core.mlir.passes.infer_shapes import infer_shapes
from tripscope_core.mlir.passes.legalize import legalize
from tripscope_core.mlir.passes.simplify import simplify
from tripscope_core.mlir.rewriter import Rewritten
from tripscope_core.trace.graph import Graph


class Pass(NamedTuple):
    name: str
    summary: str
    run: Callable[[Graph], Rewritten]


PIPELINE = [
    Pass("infer-shapes", "Writes every static size into the types, and refuses sizes that cannot fit.", infer_shapes),
    Pass("fold", "Computes small constants and shape arithmetic ahead of time.", fold),
    Pass("simplify", "Removes ops that change nothing, and joins ops that can be one.", simplify),
    Pass("dce", "Removes dead code: ops that no output needs any more.", dce),
    Pass("legalize", "Rewrites what TensorRT would refuse or leave undefined.", legalize),
    Pass("cse", "Merges common subexpressions.", cse),
]
