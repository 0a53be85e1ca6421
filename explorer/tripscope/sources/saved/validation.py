"""Checks that the parts of a report from a file fit together, so that nothing after this needs to.

Its structs have checked the type of each field. Every function here raises ValueError.
"""

import math
from collections.abc import Iterable

from tripscope.report.schema.report import Report
from tripscope.report.schema.stages import Port, StageNode, StageRecord
from tripscope.report.schema.timing import Work

#: In all stages together. A trace of 50,000 ops makes about 500,000.
MAX_NODES = 5_000_000
#: In one verdict's tree. Clauses are shared, so a few bytes could otherwise stand for a tree too large to draw.
MAX_CLAUSES = 200
_LARGEST_AMOUNT = 1e30


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _check_index(index: int, count: int, what: str) -> None:
    if index >= count:
        raise ValueError(f"it refers to {what} {index}, of which there are {count}")


def _within(indices: Iterable[int], count: int, what: str) -> None:
    _check_index(max(indices, default=-1), count, what)


def _size(report: Report, stage_name: str | None) -> int:
    stage = report.ready_stage(stage_name or "")
    return len(stage.nodes) if stage else 0


def _check_tables(report: Report) -> None:
    _within((frame.source for frame in report.frames), len(report.sources), "source")
    stacks = [each.stack for each in report.calls] + [each.stack for each in report.findings]
    stacks.append(report.error.stack if report.error else [])
    _within((frame for stack in stacks for frame in stack), len(report.frames), "frame")
    fit = all(not each.visits or len(each.visits) == len(each.stack) for each in report.calls)
    _require(fit, "a call must have one of its `visits` for each frame")
    _within([*report.origins, *(check.call for check in report.checks)], len(report.calls), "call")
    verdicts = [each for check in report.checks for each in (check.requirements, check.guarantees) if each is not None]
    _within(verdicts, len(report.verdicts), "verdict")
    tables = report.dtype_tables
    _within((check.table for check in report.checks if check.table is not None), len(tables), "dtype table")
    is_full = all(len(table.cells) == math.prod(map(len, table.axes.values())) for table in tables)
    _require(is_full, "a dtype table does not have a cell for each combination")
    sizes: list[int] = []
    for verdict in report.verdicts:
        _within(verdict.clauses, len(sizes), "earlier verdict")
        sizes.append(1 + sum(sizes[clause] for clause in verdict.clauses))
        _require(sizes[-1] <= MAX_CLAUSES, f"a verdict has more than {MAX_CLAUSES} clauses")


def _check_ports(ports: Iterable[Port], results: list[int]) -> None:
    for port in ports:
        if port.node >= len(results) or port.result >= results[port.node]:
            raise ValueError(f"it uses result {port.result} of node {port.node}, and none such comes before it")


def _check_work(work: StageNode | Work) -> None:
    _require(max(work.flops or 0, work.bytes or 0) <= _LARGEST_AMOUNT, "its FLOPs or bytes are absurdly large")


def _check_stage(stage: StageRecord, origins: int, fusable: int) -> None:
    _require(stage.is_ready or not stage.nodes, f"the stage {stage.name!r} is {stage.status}, yet has nodes")
    lines, results = stage.text.count("\n") + 1, list[int]()
    try:
        for node in stage.nodes:
            _check_ports(node.operands, results)
            for origin in node.origins:
                _check_index(origin, origins, "origin")
            _check_index(node.text_line, lines, "line")
            if node.fused:
                _within(node.fused, fusable, "fused node")
            if node.flops or node.bytes:
                _check_work(node)
            for shares in (node.shares, node.byte_shares):
                if shares is not None:
                    _require(len(shares) == len(node.origins), "it does not have one share for each of its origins")
                    _require(not shares or math.isclose(sum(shares), 1, abs_tol=1e-6), "its shares do not add up to 1")
            results.append(len(node.tensors))
        _check_ports(stage.outputs, results)
    except ValueError as error:
        where = f"node {len(results)}" if len(results) < len(stage.nodes) else "an output"
        raise ValueError(f"in {where} of the stage {stage.name!r}: {error}") from None


def _check_stages(report: Report) -> None:
    stages = report.stages
    _require(len({stage.name for stage in stages}) == len(stages), "two stages have the same name")
    _require(stages[0].is_ready or stages[0].status == "failed", "its first stage was not made")
    total = sum(len(stage.nodes) for stage in stages)
    _require(total <= MAX_NODES, f"it has {total:,} nodes, and the limit is {MAX_NODES:,}")
    for before, stage in zip([None, *stages], stages, strict=False):
        _check_stage(stage, len(report.origins), _size(report, "network"))
        if before and stage.name == "network":  # a build from elsewhere is held against these inputs
            _require(all(node.tensors for node in before.nodes if node.role == "input"), "an input has no tensor")
        if changes := stage.changes:
            _within((each.node for each in changes.removed), len(before.nodes) if before else 0, "removed node")
            _within((each.node for each in changes.added + changes.retyped), len(stage.nodes), "changed node")


def _check_findings(report: Report) -> None:
    for finding in report.findings:
        if finding.stage is not None or finding.node is not None:
            is_there = finding.node is not None and finding.node < _size(report, finding.stage)
            _require(is_there, "a finding refers to a node that is not there")
    if report.reproduction:
        _within(report.reproduction.nodes, _size(report, "network"), "the `reproduction`'s node")


def _check_values(report: Report) -> None:
    if statistics := report.statistics:
        is_whole = all((each.min is None) == (each.max is None) for each in statistics.tensors)
        _require(is_whole, "`statistics` has a range with only one end")
        _require(statistics.stages.keys() == statistics.faults.keys(), "`statistics` lacks a stage's faults")
        for stage, nodes in statistics.stages.items():
            fits = report.ready_stage(stage) and len(nodes) == _size(report, stage)
            _require(fits, f"`statistics` must have an entry for each node of {stage!r}")
            _within((each for node in nodes for each in node), len(statistics.tensors), "the `statistics` of tensor")
            _within(statistics.faults[stage], len(nodes), "the `statistics` of faulty node")
    if precision := report.precision:
        size = _size(report, precision.stage)
        fits = report.ready_stage(precision.stage) and len(precision.errors) == len(precision.added) == size
        _require(fits, "`precision` must have an entry for each node of its stage")


def _check_timing(report: Report) -> None:
    if not report.timing:
        return
    _require(report.ready_stage("engine"), "it has `timing` but no engine")
    if layers := report.timing.layers:
        lengths = {len(each) for each in (layers.ms, layers.medians, layers.work) if each is not None}
        _require(lengths == {_size(report, "engine")}, "`timing` does not have one entry for each node of the engine")
        for work in layers.work or []:
            _check_work(work)


def _check_conversion(report: Report) -> None:
    for kept in report.conversion.kept if report.conversion else []:
        _within(kept.stack, len(report.frames), "frame")
        _within(kept.origins, len(report.origins), "origin")


_CHECKS = (_check_tables, _check_stages, _check_findings, _check_values, _check_timing, _check_conversion)


def validate(report: Report) -> None:
    for check in _CHECKS:
        check(report)
