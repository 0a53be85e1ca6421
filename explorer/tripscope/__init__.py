"""See what TensorRT does to a model, from a line of Python to the fused layers of the engine."""

import pkgutil
import sys
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "Capture", "Comparison", "Exploration", "Node", "Stage", "capture", "compare", "explore", "missing_for_gpu", "open",
    "tp", "trace",
]  # fmt: skip

if TYPE_CHECKING:
    import tripscope_core as tp
    from tripscope.api.capturing import Capture, capture
    from tripscope.api.comparing import Comparison, compare
    from tripscope.api.exploration import Exploration
    from tripscope.api.exploring import explore, trace
    from tripscope.api.opening import open
    from tripscope.report.stages import Node, Stage
    from tripscope_core.cuda.gpu import missing as missing_for_gpu
else:
    _HOMES = {
        "Capture": "tripscope.api.capturing:Capture",
        "Comparison": "tripscope.api.comparing:Comparison",
        "Exploration": "tripscope.api.exploration:Exploration",
        "Node": "tripscope.report.stages:Node",
        "Stage": "tripscope.report.stages:Stage",
        "capture": "tripscope.api.capturing:capture",
        "compare": "tripscope.api.comparing:compare",
        "explore": "tripscope.api.exploring:explore",
        "missing_for_gpu": "tripscope_core.cuda.gpu:missing",
        "open": "tripscope.api.opening:open",
        "tp": "tripscope_core:",
        "trace": "tripscope.api.exploring:trace",
    }

    def __getattr__(name: str) -> Any:
        """Each name is imported when it is first used, so that `tripscope --help` does not wait for NumPy."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name, obj=sys.modules[__name__])
        return globals().setdefault(name, pkgutil.resolve_name(_HOMES[name]))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


def load_ipython_extension(shell: Any) -> None:
    """Adds `%%tripscope`. Importing tripscope in IPython does this too."""
    from tripscope.api.magic import register

    register(shell)


if _shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)():
    load_ipython_extension(_shell)
