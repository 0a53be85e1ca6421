"""What the builder's process is given of a module, and what it gives back."""

import pickle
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
