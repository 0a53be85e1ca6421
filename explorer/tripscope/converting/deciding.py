"""Decides which nodes stay in float32, and says why. Rules settle what they can, and a search settles the rest."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import onnx_ir as ir

from tripscope.converting.casts import cheaper_in_float32
from tripscope.converting.counting import counting_nodes
from tripscope.converting.followers import between_wide_nodes, is_follower
from tripscope.converting.formats import HEADROOM, Format, figure, percent
from tripscope.converting.graphs import (
    MOVING,
    PRODUCTS,
    QUANTIZING,
    finite_peak,
    floats_taken,
    stored_array,
)
from tripscope.converting.masks import Masks
from tripscope.converting.ports import Ports, computes_in_float32, ports_of
from tripscope.converting.searching import Judge, Part, Search, Suspects
from tripscope.converting.surveying import Observed, Reference
from tripscope.converting.ties import tied_groups

#: What all the nodes together cost in float32 beside their products, if the products together cost 1.
_COST_OF_ALL_NODES = 0.3
#: An attention has few FLOPs, but TensorRT fuses it only if it is narrow.
_COST_OF_ALL_ATTENTIONS = 1.0
_LARGEST_UNWATCHED = 1 << 16  # elements. A larger weight reaches the network as it is, and is seen there.


class Reason(NamedTuple):
    text: str  # reads on from the node's name
    private: dict[str, str] | None = None  # the parts that quote the user's numbers, each with what is saved for it


_BESIDE = Reason("is beside other nodes that stay in float32, and converting it would add casts")


def _quoting(verb: str, value: float, remark: str, is_private: bool) -> Reason:
    quote = f"{verb} {figure(value)},"
    return Reason(f"{quote} {remark}", {quote: f"{verb} a value that is not saved,"} if is_private else None)


def _is_attention(group: Sequence[ir.Node]) -> bool:
    kinds = {node.op_type for node in group}
    return "Attention" in kinds or ("Softmax" in kinds and not PRODUCTS.isdisjoint(kinds))


def _is_quantized(nodes: Iterable[ir.Node]) -> bool:
    return any(node.op_type in QUANTIZING for node in nodes)


class Decision:
    """Starts with every float32 node narrow, but for those that a rule keeps."""

    def __init__(
        self, model: ir.Model, reference: Reference, masks: Masks, to: Format, asked: Mapping[ir.Node, str]
    ) -> None:
        self._model, self._observed, self._masks, self._to = model, reference.observed, masks, to
        self._narrow_multiply_adds = reference.narrow_multiply_adds
        everything = list(model.graph.all_nodes())
        self._nodes = [node for node in everything if computes_in_float32(node)]
        opset = model.opset_imports[""]
        self._ports = {node: ports for node in self._nodes if (ports := ports_of(node, opset, to))}
        self._groups = tied_groups([node for node in self._nodes if node not in asked])
        self._groups += [[node] for node in self._nodes if node in asked]
        self._group_of = {node: group for group in self._groups for node in group}
        self._attentions = sum(map(_is_attention, self._groups))
        self._counting = counting_nodes(everything)
        reached = {node.graph for node in self._observed}
        self._unreached = {graph for graph in model.graph.subgraphs() if graph not in reached}
        #: Why each node that stays in float32 does.
        self.reasons: dict[ir.Node, Reason] = {}
        #: What the search has kept, the largest error first.
        self.searched: list[Suspects] = []
        self._has_rounding_kept_any = False
        self._keep({node: reason for node in self._nodes if (reason := self._by_rule(node))})
        self.reasons.update({node: Reason(text) for node, text in asked.items()})

    def _keep(self, reasons: Mapping[ir.Node, Reason]) -> None:
        self.reasons.update(reasons)
        for node, reason in reasons.items():
            for other in self._group_of[node]:
                self.reasons.setdefault(other, reason._replace(text=f"is fused with {node.name}, which {reason.text}"))

    def _stored_peak(self, node: ir.Node, seen: Observed) -> float:
        """The parser folds some constants, such as a batch norm's variance, so that the network never shows them."""
        arrays = [stored_array(value) for value in floats_taken(node)]
        small = [array for array in arrays if array is not None and array.size <= _LARGEST_UNWATCHED]
        return max([seen.stored_peak, *map(finite_peak, small)], key=abs)

    def _out_of_range(self, node: ir.Node) -> Reason | None:
        to, seen = self._to, self._observed.get(node, Observed())
        past = f"past {to.name}'s largest value, {to.largest:,.5g}"
        if abs(seen.peak) > to.largest:
            return _quoting("reaches", seen.peak, past, seen.is_private)
        if abs(seen.peak) * HEADROOM > to.largest:
            too_near = f"which leaves other inputs too little room below {to.largest:,.5g}"
            return _quoting("reaches", seen.peak, too_near, seen.is_private)
        if seen.exponential_peak**2 > to.largest:
            doubled = f"and would pass {to.largest:,.5g} if an exponent doubled"
            return _quoting("reaches", seen.exponential_peak, doubled, seen.is_private)
        if node not in self._masks.bounded and abs(stored := self._stored_peak(node, seen)) > to.largest:
            return _quoting("has a constant of", stored, past, is_private=True)
        return None

    def _by_rule(self, node: ir.Node) -> Reason | None:
        to = self._to
        if node not in self._ports:
            return Reason(f"has no {to.name} form that both ONNX and TensorRT accept")
        if node in self._counting:
            exact = f"{to.name} counts only up to {to.last_exact_integer:,}"
            return Reason(f"computes with positions or sizes, and {exact}")
        if node.graph in self._unreached:
            return Reason("is in a branch or a loop that no example runs")
        if node in self._masks.exposed:
            return _quoting("passes on", self._masks.exposed[node], "which is not used only as a mask", is_private=True)
        return None if node in self._masks.carriers else self._out_of_range(node)

    def _narrow_groups(self) -> list[list[ir.Node]]:
        groups = ([node for node in group if node not in self.reasons] for group in self._groups)
        return [group for group in groups if group]

    def _rounding_groups(self) -> list[list[ir.Node]]:
        return [group for group in self._narrow_groups() if not all(map(is_follower, group))]

    def rounding(self) -> set[ir.Node]:
        """The narrow nodes that decide the error."""
        return {node for group in self._rounding_groups() for node in group}

    def with_ports(self, nodes: set[ir.Node]) -> dict[ir.Node, Ports]:
        return {node: self._ports[node] for node in self._nodes if node in nodes}

    def narrow(self) -> set[ir.Node]:
        return {node for node in self._nodes if node not in self.reasons}

    def has_rounding_kept_all(self) -> bool:
        """Whether no narrow node does more than move elements, and plain rounding is among the reasons."""
        return self._has_rounding_kept_any and all(node.op_type in MOVING for node in self.rounding())

    def has_kept_any_quantized(self) -> bool:
        """For its error, that is."""
        return any(_is_quantized(each.nodes) and not each.fails for each in self.searched)

    def share_of_products(self) -> float | None:
        """That are in the new format, by their FLOPs. None if the model has no products of floats."""
        already = self._narrow_multiply_adds
        total = self._multiply_adds(self._observed) + already.total()
        return (self._multiply_adds(self.narrow()) + already[self._to.dtype]) / total if total else None

    def _faintest(self, node: ir.Node) -> float:
        return self._observed[node].faintest if node in self._observed else math.inf

    def _is_faint(self, nodes: Iterable[ir.Node]) -> bool:
        return min(map(self._faintest, nodes)) < HEADROOM * self._to.smallest_normal

    def _multiply_adds(self, nodes: Iterable[ir.Node]) -> int:
        return sum(self._observed[node].multiply_adds for node in nodes if node in self._observed)

    def _part(self, group: Sequence[ir.Node], all_multiply_adds: int) -> Part:
        cost = self._multiply_adds(group) / max(all_multiply_adds, 1) + _COST_OF_ALL_NODES * len(group) / len(
            self._nodes
        )
        if _is_attention(group):
            return Part(group, cost + _COST_OF_ALL_ATTENTIONS / self._attentions, (3, ""))
        if any(node.op_type in PRODUCTS for node in group):
            return Part(group, cost, (2, ""))
        return Part(group, cost, (0 if self._is_faint(group) else 1, group[0].op_type))

    def _why(self, found: Suspects, node: ir.Node, error: float, underflows: bool) -> Reason:
        to, others = self._to, len(found.nodes) - 1
        together = {0: "", 1: ", with 1 other node,"}.get(others, f", with {others} other nodes,")
        if underflows and self._is_faint([node]):
            loss = f"and {to.name} loses digits below {to.smallest_normal:.2g}"
            return _quoting("falls to", self._faintest(node), loss, self._observed[node].is_private)
        if found.fails:
            return Reason(f"cannot{together} be parsed or interpreted in {to.name}")
        about = "about " if found.measured is None else ""
        return Reason(f"gives{together} an error of {about}{percent(error)} in {to.name}")

    def search(self, judge: Judge, aim: float, runs: int, without_underflow: Callable[[set[ir.Node]], float]) -> None:
        """Keeps more nodes, until the judge finds the error within the aim."""
        total = self._multiply_adds(self._observed)
        found = Search([self._part(group, total) for group in self._rounding_groups()], judge, aim, runs).run()
        for each in found:
            error = min(each.error, 1.0)
            underflows = self._is_faint(each.nodes) and without_underflow(each.nodes) < error / 2
            self._has_rounding_kept_any |= not (underflows or each.fails)
            self.reasons.update({node: self._why(each, node, error, underflows) for node in each.nodes})
        self.searched = sorted([*self.searched, *found], key=lambda each: -each.error)
        rounding = self.rounding()
        followers = [node for node in self._nodes if node not in self.reasons and node not in rounding]
        self.reasons.update(dict.fromkeys(between_wide_nodes(followers, self.reasons), _BESIDE))

    def keep_unmeasurable(self, nodes: set[ir.Node]) -> None:
        """A cast before a batch norm costs less than its convolution in float32, but one beside Q/DQ loses int8."""
        reasons = dict.fromkeys(nodes, Reason(f"cannot be parsed or interpreted in {self._to.name}"))
        self.reasons.update(reasons)
        self._keep({node: reason for node, reason in reasons.items() if _is_quantized(self._group_of[node])})

    def save_casts(self, converts_ends: bool) -> None:
        kept = set(self.reasons)
        for node in cheaper_in_float32(self._model.graph, self._narrow_groups(), kept, self._ports, converts_ends):
            self.reasons[node] = _BESIDE

    def kept(self) -> list[tuple[ir.Node, Reason]]:
        """Each node with its reason, in the order in which they run."""
        return [(node, self.reasons[node]) for node in self._nodes if node in self.reasons]
