"""The primitives that only a network from NVIDIA's ONNX parser has, each with its shape rule and its kernel."""
