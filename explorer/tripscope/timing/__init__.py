"""Running and profiling engines, and reading times that were measured elsewhere."""
