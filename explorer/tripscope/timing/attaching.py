"""Attaches files from another machine: times for an engine that the report has, or another build of its model."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tripscope.model.model import Model
from tripscope.report.findings import Finding
from tripscope.report.live import LiveReport
from tripscope.report.schema.report import FORMAT as REPORT_FORMAT
from tripscope.report.schema.stages import StageRecord
from tripscope.report.schema.timing import Timing, Work
from tripscope.report.totals import linked_share, time_costs
from tripscope.sources.trtexec.layer_names import names_within, tagged_names
from tripscope.sources.trtexec.reading.files import read_file
from tripscope.sources.trtexec.reading.merging import OtherBuild, check_same_layers, layers_that_ran, merged
from tripscope.sources.trtexec.reading.records import Export, file_names
from tripscope.sources.trtexec.stage import describe_build
from tripscope.timing import profile_file
from tripscope.timing.joining import layer_names
from tripscope.timing.profiles import read_profile, static_work
from tripscope.timing.trtexec_times import check_latency, timing_of
from tripscope_core.base.collector import no_full_collections
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath
from tripscope_core.listing.layers import EngineLayer
from tripscope_core.network.writer import NAME, TAG

Paths = StrPath | Sequence[StrPath]


def _listed(paths: Paths) -> list[StrPath]:
    listed: list[Any] = list(paths) if isinstance(paths, (list, tuple)) else [paths]
    if not listed or not all(isinstance(path, (str, os.PathLike)) for path in listed):
        raise TripyException(f"A profile is a path or a list of paths, not {repr(paths)[:100]}.")
    return listed


def _not_a_profile(path: StrPath, data: Any) -> TripyException:
    what = "is not a profile"
    if isinstance(data, dict) and data.get("format") == REPORT_FORMAT:
        what = "is a tripscope report, not a profile"
    elif data == []:
        what = "is an empty list"
    return TripyException(
        f"{path} {what}. Give what `tripscope profile` wrote, or trtexec's console log, or the files from its "
        "--exportLayerInfo, --exportProfile and --exportTimes."
    )


def _may_be_built_here(layers: Sequence[EngineLayer]) -> bool:
    """Our builds have our own names and tags, and none of ONNX's."""
    if any(tagged_names(layer) for layer in layers):
        return False
    names = [name for layer in layers for name in names_within(layer.name)]
    return not names or any(map(NAME.match, names)) or any(TAG.search(layer.metadata) for layer in layers)


class Attacher:
    """It keeps what trtexec's files have said so far, so that those of one build can be attached one at a time."""

    def __init__(self, report: LiveReport, model: Model | None) -> None:
        self._report, self._model = report, model
        self._so_far: Export | None = None
        self._timing: Timing | None = None  # that it gave. Times from anywhere else make it void.

    def attach(self, paths: Paths) -> None:
        """If any file is refused, the report stays as it was."""
        exports: list[Export] = []
        profiles = []
        for path in _listed(paths):
            found, data = read_file(path)
            if isinstance(data, dict) and data.get("format") == profile_file.FORMAT:
                profiles.append((path, data))
            elif not found:
                raise _not_a_profile(path, data)
            exports += found
        if profiles and exports:
            raise TripyException("Give either a file from `tripscope profile` or trtexec's files, and not both.")
        if exports:
            self.attach_exports(exports)
        else:
            self._attach_profiles(profiles)

    def attach_exports(self, exports: Sequence[Export]) -> None:
        ordered = sorted(exports, key=lambda each: not each.is_log)  # a log rounds its figures, so JSON overrides it
        with no_full_collections():
            self._add(functools.reduce(merged, ordered))
        self._report.read_from += [Path(path).absolute() for each in exports for path in each.paths]

    def _attach_profiles(self, profiles: Sequence[tuple[StrPath, Any]]) -> None:
        report = self._report
        engine = report.maker.stage("engine") if report.has_model else report.stage("engine")
        timings = [read_profile(path, data, engine, report.name, self._model) for path, data in profiles]
        if report.has_model:
            report.show_own_engine(timings[-1])
        else:
            report.update(timing=timings[-1])
        report.read_from += [Path(path).absolute() for path, _ in profiles]

    def _add(self, given: Export) -> None:
        """The files add to those before them if all are of one build. If not, they take their place."""
        earlier = self._so_far if self._report.sections.timing is self._timing else None
        candidates = [earlier] if earlier else []
        if earlier and (given.listing or given.rows):
            candidates.append(dataclasses.replace(earlier, run_times=None))  # which may be all that does not fit
        for each in candidates:
            try:
                return self._show(merged(each, given))
            except OtherBuild:
                if each is candidates[-1] and not (self._report.has_model and (given.listing or given.rows)):
                    raise
        return self._show(given)

    def _own_engine_for(self, export: Export) -> StageRecord | None:
        """The exploration's own engine, if that is what the files describe. Only then may this wait for a build."""
        maker, listing = self._report.maker, layers_that_ran(export)[0]
        own = maker.stages_so_far()[-1]
        if not listing:
            is_usable = not export.is_log and (self._model or own.is_ready)  # a log is of a build of trtexec's own
        elif own.is_ready and not own.plan_digest:  # a saved report of a build from elsewhere
            is_usable = not export.listing or not self._report.has_model
        else:
            is_usable = self._report.has_model and _may_be_built_here(listing.layers)
        if not is_usable:
            return None
        try:
            own = maker.stage("engine")
        except TripyException:
            return None
        if listing:
            try:
                names = [layer.name for layer in listing.layers]
                check_same_layers(layer_names(own), names, listing.path, self._report.name)
            except OtherBuild:
                if self._report.has_model:
                    return None
                raise
        return own

    def _show(self, export: Export) -> None:
        if own := self._own_engine_for(export):
            self._show_on_own_engine(export, own)
        else:
            self._show_as_other_build(export)
        self._so_far, self._timing = export, self._report.sections.timing

    def _show_on_own_engine(self, export: Export, engine: StageRecord) -> None:
        timing, before = timing_of(export, engine, static_work(engine)), self._report.own_timing
        if before and before.layers and before.layers.statistic == "mean" and not (timing and timing.layers):
            timing = replace(before, latency=timing.latency if timing else before.latency)  # trtexec's, from a report
        check_latency(timing, engine, export.setting)
        self._report.show_own_engine(timing or before, _unchecked(export, timing))

    def _show_as_other_build(self, export: Export) -> None:
        report = self._report
        stage, findings = describe_build(export, report.exported_stage(), report.tables, report.name)
        timing = timing_of(export, stage, [Work(node.flops, node.bytes) for node in stage.nodes])
        check_latency(timing, stage, export.setting)
        if timing and timing.layers and export.rows and self._report.has_model:
            share = linked_share(time_costs(stage.nodes, timing.layers))
            stage = replace(stage, summary=f"{stage.summary} Of the time in {file_names(export.rows.path)}, {share}.")
        report.attach_engine(stage, timing, findings + _unchecked(export, timing))


def _unchecked(export: Export, timing: Timing | None) -> list[Finding]:
    if (timing and timing.layers) or not export.run_times or (export.is_log and len(export.paths) == 1):
        return []
    message = (
        f"{file_names(export.run_times.path)} names no layer, so nothing shows that it is of this engine. "
        "Attach the file from --exportProfile too, and the two are checked against each other."
    )
    return [Finding.of_kind("unchecked-latency", message)]
