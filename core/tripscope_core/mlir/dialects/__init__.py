"""Where MLIR looks for the Python side of a dialect."""
