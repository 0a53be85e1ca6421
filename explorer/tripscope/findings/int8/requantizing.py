"""Floats that an int8 model writes, or steps that it rounds, only to quantize them again."""

from collections.abc import Iterator

from tripscope.base.background import Progress
from tripscope.findings.built import Built
from tripscope.findings.int8 import pairs
from tripscope.findings.int8.advice import Advice, findings_from
from tripscope.findings.int8.products import is_quantized, precision_of
from tripscope.report.findings import Finding
from tripscope.report.schema.stages import StageNode
from tripscope.values.families import ELEMENTWISE, REARRANGING, SIZING
from tripscope.values.remarks import title
from tripscope.values.session import Session
from tripscope_core.base import dtypes
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op

_FLOATS = ("float32", "float16", "bfloat16")
#: TensorRT-RTX's matrix product writes int8 if only these lie between it and the next Q.
_FUSED_WITH_GEMM = REARRANGING | {p.RELU}
_TO_HALF = 'convert the model to float16, as `x.convert("float16")` does'
_HALF_COSTS = (
    " Converting moves some values to the next step, so give it the error of `x.precision()` as its tolerance."
)


def _named(op: Op) -> str:
    return title(op, starts_sentence=False)


def _written_float(layer: StageNode | None) -> str | None:
    return next((tensor.dtype for tensor in layer.tensors if tensor.dtype in _FLOATS), None) if layer else None


class _Analysis:
    def __init__(self, built: Built) -> None:
        self._built, graph = built, built.graph
        outputs = {value.op for value in graph.outputs}
        self._users = {op: [each for each in users if each.prim not in SIZING] for op, users in built.users.items()}
        #: The ops all of whose uses lead to a Q, through nothing but light ops.
        self._only_quantized: set[Op] = set()
        #: Those of which some use does.
        self._quantized: set[Op] = set()
        for op in reversed(graph.ops):
            users = self._users[op]
            if users and op not in outputs and all(self._leads_to(self._only_quantized, each) for each in users):
                self._only_quantized.add(op)
            if any(self._leads_to(self._quantized, each) for each in users):
                self._quantized.add(op)

    @staticmethod
    def _leads_to(known: set[Op], user: Op) -> bool:
        return pairs.is_quantize(user) or (user.prim in pairs.LIGHT and user in known)

    def _quantizers(self, op: Op) -> list[Op]:
        return [user for user in self._users[op] if pairs.is_quantize(user)]

    def _chain(self, op: Op) -> list[Op]:
        """The light ops that follow one another after an op, for as long as each is the only user."""
        chain = [op]
        while len(users := self._users[chain[-1]]) == 1 and users[0].prim in pairs.LIGHT:
            chain.append(users[0])
        return chain[1:]

    def advice(self) -> Iterator[Advice]:
        for op in (*self._built.graph.inputs, *self._built.graph.ops):
            if not op.from_input:
                continue
            if pairs.is_product(op):
                yield from self._product(op)
            elif op.prim is p.ADD:
                yield from self._residual(op)
            elif op.prim in pairs.AVERAGE_POOLINGS:
                yield from self._pooling(op)
            elif pairs.is_dequantize(op):
                yield from self._early_pair(op)
            yield from self._two_scales(op)

    def _product(self, product: Op) -> Iterator[Advice]:
        written = _written_float(self._built.main_layer(product))
        if not written or product not in self._only_quantized or precision_of(self._built, product) != "int8":
            return
        cause = f"runs in int8, but writes {written}, which is only quantized again."
        yield Advice("note", product, cause, self._mend_on_rtx(product, written) if self._built.is_rtx else "")

    def _mend_on_rtx(self, product: Op, written: str) -> str:
        has_one_scale = all(
            pairs.has_one_scale(source) for source in map(pairs.source_of, product.operands[:2]) if source.operands[1:]
        )
        one_scale = "give its weight one scale in place of one for each channel"
        costs = " One scale is less accurate, so check `x.precision()`."
        if product.prim is p.MATRIX_MULTIPLY:
            chain = self._chain(product)
            is_direct = len(self._users[chain[-1] if chain else product]) == 1
            if is_direct and all(op.prim in _FUSED_WITH_GEMM for op in chain):
                return "" if has_one_scale else f"To have it write int8, {one_scale}.{costs}"
            limit = "TensorRT-RTX did not fuse it with the ops that lead to the next Q."
            return f"{limit} To halve what it writes, {_TO_HALF}.{_HALF_COSTS}" if written == "float32" else limit
        limit = "TensorRT-RTX writes no int8 from a convolution, wherever the pairs are."
        steps = {} if has_one_scale else {one_scale: costs}  # each with what it costs
        if product.dtype is dtypes.float32:
            steps[_TO_HALF] = _HALF_COSTS
        if written != "float32" or not steps:
            return limit
        return f"{limit} To halve what it writes, {' and '.join(steps)}.{''.join(steps.values())}"

    def _residual(self, add: Op) -> Iterator[Advice]:
        """A sum that reads a tensor in float, although that tensor is quantized for another op."""
        engine = self._built.engine
        if add not in self._quantized or not all(operand.from_input for operand in add.operands):
            return
        layers = [engine.nodes[index] for index in self._built.layers_of(add)]
        read = [engine.type_of(port) for layer in layers for port in layer.operands]
        floats = [each.dtype for each in read if each.dtype in _FLOATS]
        for operand in add.operands:
            if floats and self._quantizers(operand.op) and operand.op.prim is not p.INPUT:
                cause = (
                    f"reads the result of {_named(operand.op)} in {floats[0]}, although a Q/DQ pair quantizes that "
                    "for another op. So the engine writes it twice, in float and in int8."
                )
                mend = "Feed the sum from that pair's DQ, so that the skip connection is int8 too."
                yield Advice("warning", add, cause, mend, topic="residual")
                return

    def _pooling(self, pooling: Op) -> Iterator[Advice]:
        layer, source = self._built.main_layer(pooling), pooling.operands[0].op
        if not layer or layer.precision not in _FLOATS or not self._quantizers(pooling):
            return
        if pooling in self._only_quantized and not pairs.is_dequantize(source) and source.prim is not p.INPUT:
            cause = f"runs in {layer.precision}, so its input is written in float, and its result is then quantized."
            yield Advice("note", pooling, cause, "Add a Q/DQ pair right before it, and it runs in int8.")

    def _early_pair(self, dequantize: Op) -> Iterator[Advice]:
        """A pair on a result that an activation is applied to, before another pair."""
        quantize, chain = dequantize.operands[0].op, self._chain(dequantize)
        is_pointwise = all(
            op.prim in ELEMENTWISE and sum(operand.from_input for operand in op.operands) == 1 for op in chain
        )
        if not (chain and is_pointwise and pairs.is_quantize(quantize) and self._built.layers_of(quantize)):
            return
        is_quantized_again = all(map(pairs.is_quantize, self._users[chain[-1]])) and chain[-1] in self._only_quantized
        if is_quantized_again and len(self._users[quantize]) == 1 and quantize.operands[0].op.prim is not p.INPUT:
            has_other_scale = any(pairs.scales_differ(quantize, later) for later in self._users[chain[-1]])
            cost = "error and work" if has_other_scale else "work"
            cause = (
                f"rounds the result of {_named(quantize.operands[0].op)}, which is quantized again after "
                f"{_named(chain[-1])}. No product reads this pair, so it only adds {cost}."
            )
            yield Advice("note", quantize, cause, "Remove this pair, and keep the later one.", topic="early pair")

    def _two_scales(self, op: Op) -> Iterator[Advice]:
        quantizers = [each for each in self._quantizers(op) if each.operands[0] is op and self._built.layers_of(each)]
        if other := next((each for each in quantizers[1:] if pairs.scales_differ(quantizers[0], each)), None):
            cause = (
                f"quantizes a tensor that {_named(quantizers[0])} quantizes with another scale, so the engine "
                "writes it twice."
            )
            yield Advice("note", other, cause, "Let both users share one pair.", topic="two scales")


def find_requantizing(session: Session, progress: Progress) -> list[Finding]:
    return findings_from(session, "requantized", _Analysis(Built(session)).advice()) if is_quantized(session) else []
