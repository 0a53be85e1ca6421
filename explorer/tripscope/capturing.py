"""Exploring programs that were written for nvtripy, without editing them."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Self

import tripscope_core
from tripscope.exploration import Exploration
from tripscope_core import executable
from tripscope_core.errors import TripyException
from tripscope_core.files import StrPath, replacing

if TYPE_CHECKING:
    from tripscope_core.lowering import Lowering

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
        for earlier in list(_active):  # as when a notebook's first cell runs again
            earlier.stop()
        self._displaced = {name: sys.modules[name] for name in _ALIASES if name in sys.modules}
        sys.modules.update(_ALIASES)
        executable.observers.append(self._observe)
        _active.append(self)

    def _observe(self, lowering: "Lowering") -> None:
        from tripscope.subjects.traced import TracedFunction

        self.explorations.append(Exploration(TracedFunction(lowering)))
        if self._display and "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
            sys.modules["IPython.display"].display(self.explorations[-1])

    def stop(self) -> None:
        if self in _active:
            _active.remove(self)
            executable.observers.remove(self._observe)
            for name in _ALIASES:
                sys.modules.pop(name, None)
            sys.modules.update(self._displaced)

    def save(self, path: StrPath) -> None:
        """Writes one HTML page with all the explorations, after building their engines."""
        from tripscope_widgets.page import render_page

        if not self.explorations:
            raise TripyException("There is nothing to save, because tp.compile has not been called.")
        page = render_page([exploration.report() for exploration in self.explorations])
        with replacing(path) as file:
            file.write(page.encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Capture of {len(self.explorations)} tp.compile call(s)>"


_active: list[Capture] = []


def capture(display: bool = True) -> Capture:
    """Makes `import nvtripy as tp` work, and explores every `tp.compile`. In a notebook each one is displayed."""
    return Capture(display)
