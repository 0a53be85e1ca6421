"""From MLIR to a TensorRT network, an engine, and a run on the GPU."""
