"""What can be explored: a traced function, an ONNX model, or a report that was read from a file."""
