"""Two builds side by side: what fused differently, what changed precision, and where the time moved."""

from tripscope.comparing.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
