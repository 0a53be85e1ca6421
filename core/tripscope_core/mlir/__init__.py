"""The `tensorrt` dialect and the passes over it."""
