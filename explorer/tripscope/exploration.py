"""One model's lowering, to look at, debug and run."""

from tripscope.debugging.methods import Debugging
from tripscope.saving import Saving
from tripscope.showing import Showing
from tripscope.timing.methods import Running


class Exploration(Debugging, Running, Saving, Showing):
    """What `explore` and `open` return. In a notebook it displays as the explorer."""
