"""Every type of file that an exploration can be saved as. To add one, write its function and give it a row."""

import json
from collections.abc import Callable, Sequence
from mmap import mmap
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from tripscope.findings.examiner import Examiner
from tripscope.model.model import Model, require_model
from tripscope.report import parts
from tripscope.report.live import LiveReport, check_stage_name
from tripscope.report.schema.report import Report
from tripscope.report.schema.stages import StageRecord
from tripscope.report.sharing import for_sharing
from tripscope_core.base.arguments import describe
from tripscope_core.base.collector import no_full_collections
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath, as_path, is_one_of, replacing
from tripscope_core.mlir.locations import with_short_paths
from tripscope_widgets.page import render_page


class Contents(NamedTuple):
    """An exploration, and what the user chose to save of it."""

    report: LiveReport
    model: Model | None
    examiner: Examiner
    source: bool
    stage: str | None

    def saved_report(self) -> Report:
        return self.shared(self.examiner.complete() if self.stage is None else self._up_to(self.stage))

    def shared(self, report: Report) -> Report:
        return for_sharing(report, self.report.read_from, source=self.source, is_first_save=self.model is not None)

    def _up_to(self, last: str) -> Report:
        names = self.report.maker.stage_names
        for name in names[: names.index(last) + 1]:
            self.report.stage(name)
        return without_unmade_stages(self.report.snapshot())

    def check(self, path: Path) -> None:
        """Raises if a choice is wrong, or if writing the file would replace one that the exploration was read from."""
        report, source = self.report, self.source
        if self.stage is not None:
            check_stage_name(self.stage, report.maker.stage_names)
        if not isinstance(source, (int, np.bool_, NoneType)):  # the string "False" would save the source
            raise TripyException(f"`source` must be True or False, but it is {describe(source)}.")
        if is_one_of(path, report.read_from):
            raise TripyException(
                f"{report.name} was read from {path}, and saving would replace it. Choose another name."
            )


def without_unmade_stages(report: Report) -> Report:
    """A saved report will never get the stages that it is waiting for."""
    left_out = "This was saved before this stage was made."
    stages = [
        StageRecord.absent(each.name, "skipped", left_out) if each.status in ("waiting", "building") else each
        for each in report.stages
    ]
    return replace(report, stages=stages)


@no_full_collections()
def plain_data(report: Report) -> dict[str, Any]:
    return dict(msgspec.to_builtins(report))


def write_file(path: Path, content: str | mmap) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def _write_page(path: Path, *contents: Contents) -> None:
    reports = [each.saved_report() for each in contents]
    title = ", ".join(dict.fromkeys(report.name for report in reports))
    with no_full_collections():
        write_file(path, render_page(title, list(map(parts.split, reports))))


def _write_report(path: Path, contents: Contents) -> None:
    write_file(path, json.dumps(plain_data(contents.saved_report()), separators=(",", ":")))


def _write_mlir(path: Path, contents: Contents) -> None:
    report, stage = contents.report, contents.stage
    if "mlir" not in report.maker.stage_names or not (stage or "mlir").startswith("mlir"):
        raise TripyException(f"{stage or report.name} has no MLIR.")
    reached = [name for name in report.reached() if name.startswith("mlir")]
    write_file(path, with_short_paths(report.stage(stage or (reached[-1] if reached else "mlir")).text))


def _write_dot(path: Path, contents: Contents) -> None:
    from tripscope.report.dot import to_dot  # this loads graphviz

    report, stage = contents.report, contents.stage
    if stage is None:
        if contents.model:
            contents.model.finish(build=not report.has_attached_engine)
        ready = [each.name for each in report.snapshot().stages if each.is_ready]
        stage = ready[-1] if ready else report.maker.stage_names[0]  # which raises the error that stopped it
    write_file(path, to_dot(report.name, report.stage(stage)))


def _write_engine(path: Path, contents: Contents) -> None:
    if contents.stage not in (None, "engine"):
        raise TripyException(f"{path} would hold the engine, and not the stage {contents.stage!r}.")
    write_file(path, require_model(contents.model, contents.report.name).start_build().wait().plan)


def _write_onnx(path: Path, contents: Contents) -> None:
    if contents.stage not in (None, "onnx"):
        raise TripyException(f"{path} would hold the model, and not the stage {contents.stage!r}.")
    model = require_model(contents.model, contents.report.name)
    model.save_onnx(path, contents.source)
    model.onnx_file = path


#: By suffix. Each writes the whole file or nothing.
WRITERS: dict[str, Callable[[Path, Contents], None]] = {
    ".html": _write_page,
    ".json": _write_report,
    ".mlir": _write_mlir,
    ".dot": _write_dot,
    ".engine": _write_engine,
    ".onnx": _write_onnx,
}


def save(path: StrPath, contents: Contents) -> None:
    file = as_path(path)
    if (suffix := file.suffix.lower()) not in WRITERS:
        raise TripyException(f"Cannot save as {suffix or 'a file with no suffix'}: use {', '.join(WRITERS)}.")
    contents.check(file)
    WRITERS[suffix](file, contents)


def save_page(path: StrPath, contents: Sequence[Contents]) -> None:
    file = as_path(path)
    if file.suffix.lower() != ".html":
        raise TripyException(f"Only a page holds several explorations, so {path} must end in .html.")
    for each in contents:
        each.check(file)
    _write_page(file, *contents)
