"""Empty on purpose. Without it, MLIR retries a failing import for every op of this dialect that it hands to Python."""
