"""Ways into the layers below `Exploration`, for the tests of those layers."""

from tripscope.base.background import Tasks
from tripscope.findings.examiner import Examiner
from tripscope.report.live import LiveReport
from tripscope.sources.traced.function import TracedFunction
from tripscope_core.compiling.lowering import Lowering
from tripscope_core.cuda.bindings import logged_errors
from tripscope_core.frontend.tracing import trace_function


def lowering_of(f, *args, **options):
    return Lowering(trace_function(f, args, {}, examples=True), **options)


def traced_model(f, *args):
    return TracedFunction(lowering_of(f, *args))


def assert_builds(source):
    """Takes a lowering or a model. It builds in this process, which saves a second over the child that users get."""
    compilation = source.compilation()
    compilation.check_buildable()
    with logged_errors() as errors:
        plan = compilation.network().compile(compilation.options)
    assert plan is not None and not errors, errors


def examiner_of(report):
    return Examiner(report, report.maker, Tasks(report.changed))


def findings_without_engine(model):
    """Runs the analyses that need no engine, which saves its build."""
    report = LiveReport(model)
    examiner_of(report).examine_model()
    return report.findings_so_far()
