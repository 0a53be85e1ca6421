"""`tripscope doctor`, as far as it can go with no GPU."""

import os

import numpy as np
import pytest

import tripscope
from machines import machine
from support import no_gpu, typed_report
from tripscope import tp
from tripscope.command import doctor, trial_model
from tripscope.command.main import main
from tripscope.sources.trtexec.reading.records import Row

ON_GPU = ["Loading", "Running", "Values", "Timing", "Profiling", "Joining", "Tapping"]


@no_gpu
def test_with_no_gpu_it_lowers_and_builds_and_says_why_it_cannot_load(capsys):
    assert main(["doctor"]) == 0
    output = capsys.readouterr().out
    assert "ok     Lowering" in output and "ok     Building" in output and "for the default targets" in output
    assert f"no     Loading        {tripscope.missing_for_gpu()}" in output
    assert f"tripscope      {tripscope.__version__}" in output and "for CUDA 13" in output
    assert [line.split()[:2] for line in output.splitlines()[-len(ON_GPU) :]] == [["no", step] for step in ON_GPU]


@no_gpu
def test_a_gpu_that_cannot_build_fails_at_loading_with_the_cause_and_what_to_install(capsys):
    with machine("T4"):
        assert main(["doctor"]) == 1
    output = capsys.readouterr().out
    (failed,) = [line for line in output.splitlines() if line.startswith("FAILED")]
    assert "Loading" in failed and "this machine's T4 (7.5) failed" in failed and "`tensorrt` extra" in failed
    assert "T4, compute capability 7.5, 16.0 GiB" in output and "ok     Building" in output


def test_a_step_that_fails_stops_only_the_steps_that_need_it(monkeypatch):
    for step in ("interpret", "build", "load", "run", "time_runs", "tap"):
        monkeypatch.setattr(trial_model.TrialModel, step, lambda *arguments: "done")
    monkeypatch.setattr(trial_model.TrialModel, "time_layers", lambda self: 1 / 0)
    with machine("L4"):
        results = {result.what: result for result in doctor.examine()}
    assert [results[step].state for step in ON_GPU] == ["ok", "ok", "FAILED", "ok", "FAILED", "no", "ok"]
    assert results["Profiling"].detail.startswith("ZeroDivisionError('division by zero'), at test_doctor.py:")


def test_its_model_builds_for_a_t4_and_its_checks_notice_a_fault(monkeypatch):
    explorations = []

    def explore_for_a_t4(*args):
        explorations.append(tripscope.explore(*args, target="T4"))
        return explorations[-1]

    monkeypatch.setattr(trial_model, "explore", explore_for_a_t4)
    assert "for T4" in trial_model.TrialModel().build()
    (x,) = explorations
    nodes, (output,) = typed_report(x).stages[-1].nodes, x.run(stage="network")
    rows = [Row(node.name, 1.0) for node in x.stages["engine"].nodes]
    assert len(rows) > 1 and "has a time and a source line" in trial_model.joined(nodes, rows)
    with pytest.raises(tp.TripyException, match=rf"rows: \['{{ForeignNode}}'\]\nlayers: \['{rows[0].name}'"):
        trial_model.joined(nodes, [Row("{ForeignNode}", 1.0)])
    for wrong in (np.zeros_like(output), output * np.nan, output[::-1]):
        with pytest.raises(tp.TripyException, match="differs from NumPy's"):
            trial_model.compared(wrong)


def test_the_report_does_not_name_the_user(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    text = doctor.as_text(doctor.Result("FAILED", "Loading", f"{os.path.expanduser('~')}/lib/a.so\n\x1b[2J"))
    assert text == "FAILED Loading        ~/lib/a.so\n                      \\x1b[2J"
