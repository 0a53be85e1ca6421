"""What the builder's process is given of a module, and what it gives back."""

import pickle
import subprocess
import sys
import zlib

import numpy as np
import pytest

from tripscope import tp
from tripscope_core.compiling.lowering import Lowering
from tripscope_core.frontend.tracing import trace_function


@pytest.fixture(scope="module")
def large():
    weight = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    traced = trace_function(
        lambda x: x * tp.Tensor(weight), [tp.InputInfo([2048, 2048], tp.float32)], {}, examples=False
    )
    return weight, Lowering(traced).compilation()


@pytest.mark.skipif(sys.platform != "linux", reason="only there can another process map the weights")
def test_large_weights_are_mapped_and_not_sent(large):
    weight, compilation = large
    sent = pickle.dumps(compilation.blueprint, protocol=5)
    assert len(sent) < 10_000
    assert weight.tobytes() in map(bytes, pickle.loads(sent).contents())


def test_the_engine_holds_the_weights_and_has_its_plans_digest(large):
    weight, compilation = large
    engine = compilation.engine()
    assert engine.plan.find(weight[-1].tobytes()) >= 0
    assert engine.digest == f"{len(engine.plan)}-{zlib.crc32(engine.plan):08x}"


FORKED = """
import gc, os, pickle, numpy as np
from tripscope_core.building.shared import SharedArrays, shared_copies

ones = shared_copies([np.full(100, 1, np.uint8)])
read, write = os.pipe()
if not os.fork():
    os.read(read, 1)
    print(pickle.loads(pickle.dumps(SharedArrays(w=ones[0])))["w"][0], flush=True)
    os._exit(0)
del ones
gc.collect()
twos = shared_copies([np.full(100, 2, np.uint8)])  # whose file takes the number that was freed
os.write(write, b".")
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there can another process map the weights")
def test_a_forked_process_hands_on_its_own_weights_whatever_its_parent_does_next():
    assert subprocess.run([sys.executable, "-c", FORKED], capture_output=True, text=True, check=True).stdout == "1\n"
