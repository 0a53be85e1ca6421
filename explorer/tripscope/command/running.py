"""The command's steps: open, lower, time, write, check."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, runtime_checkable

from tripscope.api.capturing import Capture
from tripscope.api.comparing import compare
from tripscope.api.exploration import Exploration, convert, model_behind, report_behind, save_page
from tripscope.api.exploring import module_observers
from tripscope.api.opening import open_all
from tripscope.base.background import Progress
from tripscope.base.status_line import StatusLine
from tripscope.command import checks
from tripscope.command.arguments import ALL_TARGETS, DEFAULT_SLOWDOWN, is_model, is_script
from tripscope.command.examples import read_examples
from tripscope.command.outcome import FAILED, Failure, Outcome
from tripscope.command.script import run_script
from tripscope.converting import DEFAULT_TOLERANCE
from tripscope.model.model import Model
from tripscope.model.verdicts import judge
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import check_readable


@runtime_checkable
class _FromScript(Protocol):
    def for_target(self, target: str) -> Model: ...


class Run:
    """Once a model is open, a step that fails is noted and the others go on, so that a long build is not lost."""

    def __init__(self, options: argparse.Namespace, status: StatusLine) -> None:
        self._options, self._status = options, status
        self.outcome = Outcome()

    @contextmanager
    def _step(self, label: str) -> Iterator[None]:
        try:
            with self._status.showing(label):
                yield
        except TripyException as error:
            self.outcome.failures.append(Failure(FAILED, error.message))

    def _progress_of(self, x: Exploration) -> Progress:
        def progress(done: float | None, label: str) -> None:
            self._status.label = f"{x.name}: {label[:1].lower()}{label[1:]}"

        return progress

    def _from_script(self) -> list[Exploration]:
        options = self._options
        check_readable(options.file)
        with Capture(display=False) as captured:
            module_observers.append(captured.explorations.append)
            try:
                if not run_script(options.file, options.script_arguments, options.json):
                    self.outcome.failures.append(Failure(FAILED, f"{options.file} failed."))
            finally:
                module_observers.pop()
        if not captured.explorations:
            raise TripyException(
                f"There is nothing to report, because {options.file} called no tp.compile, and gave no PyTorch module "
                "to tripscope.explore."
            )
        return captured.explorations

    def _open(self) -> list[Exploration]:
        options = self._options
        examples = read_examples(options.examples[0]) if options.examples else None
        target = None if options.target == ALL_TARGETS else options.target
        if not is_script(options.file):
            given = {
                "shapes": dict(options.shape) or None,
                "optimization_level": options.optimization_level,
                "target": target,
            }
            with self._status.showing(f"Reading {options.file}"):
                return open_all(options.file, given | {"examples": examples, "relations": options.relation or None})
        explorations = self._from_script()
        if target:
            explorations = [_for_target(x, target) for x in explorations]
        if examples:
            with self._step("Checking the examples"):
                _share_examples(examples, explorations)
        return explorations

    def _convert(self, x: Exploration) -> Exploration:
        options = self._options
        several = list(map(read_examples, options.examples)) if len(options.examples) > 1 else None
        tolerance = DEFAULT_TOLERANCE if options.tolerance is None else options.tolerance
        with self._status.showing(f"{x.name}: converting"):
            y = convert(x, self._progress_of(x), options.convert, tolerance, options.keep, several, options.convert_io)
        x.close()
        return y

    def _lower(self, x: Exploration) -> None:
        report = report_behind(x)

        def follow() -> None:
            left = [stage.name for stage in report.maker.stages_so_far() if stage.status in ("waiting", "building")]
            if left == ["engine"]:
                self._status.label = f"{x.name}: building the engine"
            else:
                self._status.label = f"{x.name}: making {left[0]}" if left else f"{x.name}: examining it"

        with self._step(f"{x.name}: lowering"):
            if self._status.is_shown:
                report.listeners.append(follow)
            x.summary()  # which makes all that the report holds
            report.listeners.clear()
            self.outcome.explorations.append(x)
            if x.error:
                message = x.error.message  # a summary has all its lines
                raise TripyException(f"{x.name}: " + (message if self._options.quiet else message.partition("\n")[0]))

    def _judge_targets(self, x: Exploration) -> None:
        if "network" in x.stages or not x.error:  # or its error has been reported, and holds for every target
            with self._step(f"{x.name}: building for every target"):
                self.outcome.verdicts[x] = judge(model_behind(x), None, self._progress_of(x))

    def _compare_stages(self, x: Exploration) -> None:
        """With no examples, `check_findings` fails. A saved report may have the finding already."""
        has_examples = report_behind(x).sections.statistics is not None
        if has_examples and not any(each.kind == "divergence" for each in x.findings):
            with self._step(f"{x.name}: comparing the stages"):
                x.divergence()

    def _write(self, explorations: list[Exploration], path: Path) -> None:
        with self._step(f"Writing {path}"):
            if len(explorations) > 1 and path.suffix.lower() == ".html":
                save_page(explorations, path, not self._options.no_source)
            else:
                _only(explorations, f"A {path.suffix} file").save(path, source=not self._options.no_source)
            self.outcome.written.append(str(path))

    def _compare(self, explorations: list[Exploration], baselines: list[Exploration]) -> None:
        percent = DEFAULT_SLOWDOWN if self._options.max_slowdown is None else self._options.max_slowdown
        with self._step("Comparing with the baseline"):
            for x, baseline in zip(explorations, checks.counterparts(explorations, baselines), strict=True):
                if not x.error:
                    self.outcome.comparisons[x] = compare(baseline, x)
                    self.outcome.failures += checks.check_speed(self.outcome.comparisons[x], percent)

    def run(self) -> None:
        options = self._options
        try:
            baselines = _read_baselines(options.baseline) if options.baseline else []
            opened = self._open()
            if options.convert:
                opened = list(map(self._convert, opened))
        except TripyException as error:
            self.outcome.failures.append(Failure(FAILED, error.message))
            return
        if options.profile:  # before the lowering, which builds no engine if the files have brought one
            with self._step("Reading the profile"):
                _only(opened, "--profile").attach(options.profile)
        for x in opened:
            self._lower(x)
        if not (explorations := self.outcome.explorations):
            return
        for x in explorations:
            if options.target == ALL_TARGETS:
                self._judge_targets(x)
            if "divergence" in options.fail_on:
                self._compare_stages(x)
            if options.measure and not x.error:
                with self._step(f"{x.name}: timing the engine"):
                    x.profile()
        for path in options.output:
            self._write(explorations, path)
        for x in explorations:
            if options.fail_on:
                self.outcome.failures += checks.check_findings(x, options.fail_on)
            if options.max_memory is not None:
                self.outcome.failures += checks.check_memory(x, options.max_memory)
        if baselines:
            self._compare(explorations, baselines)


def _for_target(x: Exploration, target: str) -> Exploration:
    """The script's own executables stay as they are, so that it can run them."""
    model = model_behind(x)
    assert isinstance(model, _FromScript)
    return Exploration(model.for_target(target))


def _only(explorations: list[Exploration], what: str) -> Exploration:
    if len(explorations) > 1:
        raise TripyException(f"{what} is for one model, and there are {len(explorations)}.")
    return explorations[0]


def _read_baselines(path: Path) -> list[Exploration]:
    baselines = [] if is_model(path) else open_all(path, {})
    if not any(x.timings for x in baselines):
        raise TripyException(f"The baseline {path} has no times. Save a report with --profile or --measure, and -o.")
    return baselines


def _share_examples(examples: dict[str, object], explorations: list[Exploration]) -> None:
    """Each function takes those that are named as its inputs are. One that failed may own any of the others."""
    working = [x for x in explorations if not x.error]
    inputs = dict.fromkeys(name for x in working for name in x.examples)
    strangers = [name for name in examples if name not in inputs]
    if strangers and len(working) == len(explorations):
        raise TripyException(f"There is no input {strangers[0]!r} for its example. The inputs are {', '.join(inputs)}.")
    for x in working:
        x.examples = {name: examples[name] for name in x.examples if name in examples}
