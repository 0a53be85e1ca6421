"""Exploring programs that were written for nvtripy, without editing them."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Self

import tripscope_core
from tripscope.api.exploration import Exploration, save_page
from tripscope.base.notebook import current_shell
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath
from tripscope_core.compiling import executable

if TYPE_CHECKING:
    from tripscope_core.compiling.lowering import Lowering

_ALIASES: dict[str, ModuleType] = {
    "nvtripy": tripscope_core,
    "nvtripy.config": tripscope_core.config,
    "nvtripy.types": tripscope_core.types,
}


class Capture:
    """Until it is stopped, `import nvtripy` gives `tp`, and each `tp.compile` adds to `explorations`."""

    def __init__(self, display: bool) -> None:
        self.explorations: list[Exploration] = []
        self._display = display
        if not _active:
            _displaced.update({name: sys.modules[name] for name in _ALIASES if name in sys.modules})
            sys.modules.update(_ALIASES)
            executable.observers.append(_observe)
        _active.append(self)

    def stop(self) -> None:
        if self in _active:
            _active.remove(self)
            if not _active:
                executable.observers.remove(_observe)
                for name in _ALIASES:
                    sys.modules.pop(name, None)
                sys.modules.update(_displaced)
                _displaced.clear()

    def save(self, path: StrPath, *, source: bool = True) -> None:
        """Writes one HTML page with all the explorations, after building their engines."""
        if not self.explorations:
            raise TripyException("There is nothing to save, because tp.compile has not been called.")
        save_page(self.explorations, path, source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Capture of {len(self.explorations)} tp.compile call(s)>"


_active: list[Capture] = []
_displaced: dict[str, ModuleType] = {}  # nvtripy itself, if it had been imported


def _observe(lowering: "Lowering") -> None:
    """The command and the magic have captures of their own, so there can be several."""
    from tripscope.sources.traced.function import TracedFunction  # this loads MLIR

    exploration = Exploration(TracedFunction(lowering))
    for each in _active:
        each.explorations.append(exploration)
    if any(each._display for each in _active) and current_shell():
        sys.modules["IPython.display"].display(exploration)


class _UsersCapture(Capture):
    """It ends the one before it, as when a notebook's first cell runs again."""

    def __init__(self, display: bool) -> None:
        for earlier in [each for each in _active if isinstance(each, _UsersCapture)]:
            earlier.stop()
        super().__init__(display)


def capture(display: bool = True) -> Capture:
    """Makes `import nvtripy as tp` work, and explores every `tp.compile`. In a notebook each one is displayed."""
    return _UsersCapture(display)
