"""Long-lived kernels, and several at once. `benchmarks/everyday.py` measures memory."""

import gc
import os
import subprocess
import sys
import tempfile
import threading
import weakref

import numpy as np
import psutil

import tripscope
from front_end import shown
from small_files import write_onnx
from support import wait_for
from tripscope import tp
from tripscope.model.model import Model
from tripscope.report.live import LiveReport

KERNEL = """\
import hashlib, pathlib, sys, tripscope
from tripscope import tp
x = tripscope.explore(lambda a: tp.softmax(a @ a, 1), tp.InputInfo([8, 8], tp.float32))
engine, path = x.stages["engine"], pathlib.Path(sys.argv[1])
x.save(path)
print("read from the cache" in engine.summary, len(engine.nodes), hashlib.sha256(path.read_bytes()).hexdigest())
"""


def holdings():
    for thread in threading.enumerate():
        if thread.name.startswith("tripscope"):
            thread.join()
    gc.collect()
    process = psutil.Process()
    mapped = [each.path for each in process.memory_maps(grouped=False) if each.path.startswith(tempfile.gettempdir())]
    return process.num_fds(), process.children(), threading.active_count(), os.listdir(tempfile.gettempdir()), mapped


def models_and_reports():
    """All that are alive in this process, whoever holds them."""
    return {each for each in gc.get_objects() if issubclass(type(each), (Model, LiveReport))}


def test_explorations_leave_no_objects_processes_or_files(engine_cache, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    model, kept = write_onnx(tmp_path / "m.onnx"), []
    of_other_tests = weakref.WeakSet(models_and_reports())

    def use_each_kind():
        weight, rows = np.ones((64, 64), np.float32), np.ones((2, 64), np.float32)
        traced = tripscope.explore(lambda a: tp.relu(a @ tp.Tensor(weight)), rows)
        traced.save(tmp_path / "f.json")
        wrong = tripscope.explore(lambda a: a + 0.5, np.ones(2, np.int32))
        for x in (traced, wrong, tripscope.open(model), tripscope.open(tmp_path / "f.json")):
            kept.append(weakref.ref(x.widget))
            x.report()
            x.close()
        abandoned = tripscope.explore(lambda a: a * len(kept), rows)
        wait_for(lambda: shown(abandoned.widget)["stages"][-1]["status"] != "waiting")
        abandoned.close()
        kept.append(weakref.ref(weight))

    use_each_kind()
    before = holdings()
    for _ in range(3):
        use_each_kind()
    assert holdings() == before and before[-2:] == ([], [])
    assert [each() for each in kept if each() is not None] == []
    assert models_and_reports() <= set(of_other_tests)


def test_two_kernels_build_the_same_model_into_one_cache(engine_cache, tmp_path):
    def start(name):
        return subprocess.Popen(
            [sys.executable, "-c", KERNEL, tmp_path / f"{name}.engine"], stdout=subprocess.PIPE, text=True
        )

    first, second = (each.communicate()[0].split() for each in [start("first"), start("second")])
    cached, *later = start("later").communicate()[0].split()
    assert cached == "True" and later in (first[1:], second[1:]) and first[1] == second[1] != "0"
    assert [path.suffix for path in engine_cache.iterdir()] == [".zip"]
