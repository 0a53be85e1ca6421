"""Opens an ONNX model. docs/onnx.md describes what is shown, and the limits."""

from tripscope_core.interrupts import deferring_interrupts

with deferring_interrupts():
    from tripscope.onnx_import.subject import open_onnx

__all__ = ["open_onnx"]
