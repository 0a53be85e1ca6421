"""Building engines, which needs no GPU, and linking their layers to the source."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import tripscope
from support import ROOT, next_line, wait_for
from tripscope import tp
from tripscope_core.listing.log import parse_layers

LOGS = ROOT / "tests" / "fixtures" / "builder-logs"
VECTOR = tp.InputInfo([4], tp.int32)


def children(pid=None):
    return [int(each) for task in Path(f"/proc/{pid or 'self'}/task").iterdir() for each in _children_of(task)]


def _children_of(task):
    try:
        return (task / "children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):  # the thread has ended
        return []


def attention(q, k, v):
    scores = q @ k.transpose(-1, -2) * 0.125
    weights = tp.softmax(scores, dim=-1)
    return weights @ v


def test_fused_attention_leads_to_its_three_lines():
    threads = set(threading.enumerate())
    x = tripscope.explore(attention, *[tp.InputInfo([2, 4, 128, 64], tp.float16)] * 3)
    assert "engine" in x.stages and set(threading.enumerate()) <= threads, "asking has started the build"
    layers, first = x.stages["engine"].nodes, attention.__code__.co_firstlineno
    (fused,) = [layer for layer in layers if "mha" in layer.name]
    assert sorted(fused.lines) == [(__file__, first + offset) for offset in (1, 2, 3)]
    assert fused.inferred is None and fused.time_ms is None
    assert all(layer.lines for layer in layers)
    assert "TensorRT-RTX" in x.stages["engine"].summary


def test_a_layout_copy_is_linked_by_inference_and_says_so():
    conv = tp.Conv(16, 16, (3, 3), dtype=tp.float16)
    conv.load_state_dict({key: tp.Tensor(np.ones(p.shape, np.float16)) for key, p in conv.state_dict().items()})
    line = next_line()
    x = tripscope.explore(lambda a: conv(a), tp.InputInfo([1, 16, 14, 14], tp.float16))
    layers = x.stages["engine"].nodes
    assert {layer.inferred is None for layer in layers} == {True, False}
    assert all(layer.lines == [(__file__, line)] for layer in layers)
    assert "// inferred from" in x.stages["engine"].text


def test_names_that_look_like_the_log_or_like_tags_confuse_nothing():
    names = ['a, LayerType: x }]\n"', "[op99]", "op0_0", "output0", "é", "ü"]
    info = tp.InputInfo([tp.NamedDimension('n"\n}', 1, 2, 4)], tp.float32)
    x = tripscope.explore(lambda **inputs: tp.stack(list(inputs.values())) * 2, kwargs=dict.fromkeys(names, info))
    assert all(layer.lines for layer in x.stages["engine"].nodes)
    assert x.run(*np.eye(6, 2, dtype=np.float32), stage="network")[0].tolist() == (np.eye(6, 2) * 2).tolist()


@pytest.mark.parametrize(
    ("name", "count"), [("attention-f16-dynamic", 6), ("conv-f16", 11), ("data-dependent-slice", 9)]
)
def test_recorded_builder_logs_parse(name, count):
    text = (LOGS / f"{name}.txt").read_text()
    layers = parse_layers(text)
    assert len(layers) == count
    tensors = [tensor for layer in layers for tensor in layer.inputs + layer.constants + layer.outputs]
    assert len(tensors) == text.count("{ Name: ")


def test_a_layers_fields_are_read():
    layer = parse_layers((LOGS / "attention-f16-dynamic.txt").read_text())[4]
    assert (layer.name, layer.kind, len(layer.inputs)) == ("_gemm_mha_v2_myl0_4", "kgen", 3)
    assert layer.outputs[0][1:] == ((-1, 128, 64), "Half", "(Arbitrary) Format with stride order = [1,2,0]")


def test_a_builder_crash_leaves_the_earlier_stages_and_no_process():
    before, line = children(), next_line()
    x = tripscope.explore(lambda a: a + tp.Tensor([1]) // tp.Tensor([0]), VECTOR)
    with pytest.raises(tp.TripyException, match=r"crashed \(signal 8") as raised:
        x.stages["engine"]
    assert x.error is raised.value and x.error.lines == [(__file__, line)]
    assert x.stages["network"].nodes and x.report()["stages"][-1]["status"] == "failed"
    assert children() == before


def test_closing_leaves_a_failed_build_failed():
    x = tripscope.explore(lambda a: a + tp.Tensor([1]) // tp.Tensor([0]), VECTOR)
    with pytest.raises(tp.TripyException, match="crashed"):
        x.stages["engine"]
    error = x.error
    x.close()
    with pytest.raises(tp.TripyException) as raised:
        x.stages["engine"]
    assert raised.value is error and x.report()["stages"][-1]["status"] == "failed"


def test_dividing_a_size_by_zero_is_refused_at_its_line():
    line = next_line()
    x = tripscope.explore(lambda a: tp.ones((a.shape[0] // 0,)), VECTOR)
    assert "divide by zero" in x.error.message and x.error.lines == [(__file__, line)]


def test_an_interrupt_ends_the_child_and_the_build_can_start_again():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored
    x, before = tripscope.explore(lambda a: a * a, VECTOR), children()

    def interrupt():
        wait_for(lambda: children() != before)
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        x.stages["engine"]
    assert children() == before
    assert "interrupted" in x.error.message
    assert x.stages["engine"].nodes and x.error is None


def test_the_child_does_not_outlive_a_killed_parent():
    script = """
import tripscope
from tripscope import tp
def slow(x):
    for _ in range(3000):
        x = tp.softmax(x @ x, 1)
    return x
tripscope.explore(slow, tp.InputInfo([8, 8], tp.float32)).stages["engine"]
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": ":".join(sys.path)}
    ) as parent:
        (child,) = wait_for(lambda: children(parent.pid))
        time.sleep(2)
        parent.kill()
    status = Path(f"/proc/{child}/status")
    assert wait_for(lambda: not status.exists() or "zombie" in status.read_text())


@pytest.mark.parametrize("module", ["tensorrt_rtx", "jaxlib.mlir.ir"])
def test_an_interrupt_while_a_library_loads_is_an_interrupt_and_the_next_try_works(module):
    code = f"""
import signal, sys, tripscope
from tripscope import tp

class Interrupting:
    def find_spec(self, name, *rest):
        if name == {module!r} and sys._getframe(2).f_code.co_name != "find_spec":
            sys.meta_path.remove(self)
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as error:  # as an extension module does
                raise ImportError("initialization failed") from error

sys.meta_path.insert(0, Interrupting())
for _ in range(2):
    try:
        print(len(tripscope.explore(tp.exp, tp.InputInfo([2], tp.float32)).stages["network"].nodes))
    except KeyboardInterrupt:
        print("interrupted")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["interrupted", "1"]
