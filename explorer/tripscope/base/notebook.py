"""Finds the notebook or the IPython prompt that this runs in."""

import sys
from typing import Any


def current_shell() -> Any:
    """IPython's shell, or None. It never imports IPython, which is slow to load."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
