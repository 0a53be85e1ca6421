"""See what TensorRT does to a model, from a line of Python to the fused layers of the engine."""

import tripscope_core as tp
from tripscope.api import explore, trace
from tripscope.capturing import Capture, capture
from tripscope.exploration import Exploration
from tripscope.opening import open
from tripscope.stages import Node, Stage
from tripscope_core.engine.gpu import missing as missing_for_gpu

__all__ = ["Capture", "Exploration", "Node", "Stage", "capture", "explore", "missing_for_gpu", "open", "tp", "trace"]
