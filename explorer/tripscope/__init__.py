"""See what TensorRT does to a model, from a line of Python to the fused layers of the engine."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "Capture", "Comparison", "Exploration", "Node", "Stage", "capture", "compare", "explore", "missing_for_gpu", "open",
    "tp", "trace",
]  # fmt: skip

if TYPE_CHECKING:
    import tripscope_core as tp
    from tripscope.api import explore, trace
    from tripscope.capturing import Capture, capture
    from tripscope.comparing import Comparison, compare
    from tripscope.exploration import Exploration
    from tripscope.opening import open
    from tripscope.stages import Node, Stage
    from tripscope_core.engine.gpu import missing as missing_for_gpu
else:
    _HOMES = {
        "Capture": "tripscope.capturing:Capture",
        "Comparison": "tripscope.comparing:Comparison",
        "Exploration": "tripscope.exploration:Exploration",
        "Node": "tripscope.stages:Node",
        "Stage": "tripscope.stages:Stage",
        "capture": "tripscope.capturing:capture",
        "compare": "tripscope.comparing:compare",
        "explore": "tripscope.api:explore",
        "missing_for_gpu": "tripscope_core.engine.gpu:missing",
        "open": "tripscope.opening:open",
        "tp": "tripscope_core:",
        "trace": "tripscope.api:trace",
    }

    def __getattr__(name: str) -> Any:
        """Each name is imported when it is first used, so that `tripscope --help` does not wait for NumPy."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name, obj=sys.modules[__name__])
        home, _, member = _HOMES[name].partition(":")
        module = importlib.import_module(home)
        return globals().setdefault(name, getattr(module, member) if member else module)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


def load_ipython_extension(shell: Any) -> None:
    """Adds `%%tripscope`. Importing tripscope in IPython does this too."""
    from tripscope.magic import register

    register(shell)


if _shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)():
    load_ipython_extension(_shell)
