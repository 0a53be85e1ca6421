"""A GPU that was full may have room later. Stand-ins play the GPU here, so this shows only what tripscope keeps."""

from unittest import mock

import numpy as np
import pytest

from support import no_gpu
from tripscope import tp
from tripscope_core.building import builder, compilation
from tripscope_core.building.fallback import Route
from tripscope_core.cuda import gpu
from tripscope_core.cuda.targets import DEFAULT
from tripscope_core.runtime.loaded import EngineError


@no_gpu
@pytest.mark.parametrize("failing", ["LoadedEngine", "Runner"])
def test_an_engine_that_found_no_room_is_loaded_at_the_next_call(failing, monkeypatch):
    identity = tp.compile(lambda x: x, args=[tp.InputInfo([1], tp.float32)])
    monkeypatch.setattr("tripscope_core.building.build.route_to", lambda *given: Route((DEFAULT,), None))
    monkeypatch.setattr(builder.Builder, "load", lambda self, engine: engine)
    monkeypatch.setattr(gpu, "missing", lambda: None)
    monkeypatch.setattr(gpu, "cupy", mock.Mock())
    for name in ("LoadedEngine", "Runner"):
        failures = [EngineError("It failed.", ["Error Code 2: OutOfMemory"])] if name == failing else []
        monkeypatch.setattr(compilation, name, mock.Mock(side_effect=[*failures, lambda inputs, stream: inputs]))
    with pytest.raises(tp.TripyException, match="free what other models hold"):
        identity(np.float32([3]))
    assert identity(np.float32([3])).tolist() == [3]
