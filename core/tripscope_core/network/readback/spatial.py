"""Reads the layers that work over spatial dims."""

from typing import Any

from tripscope_core.mlir import forms
from tripscope_core.network import layers
from tripscope_core.network.readback.reader import READERS, Reader
from tripscope_core.reference.layers import sampling, windows
from tripscope_core.reference.spatial import CUBIC_COEFFICIENT
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value


def _windowed(r: Reader, prim: p.Prim, *operands: Value, **attrs: Any) -> Op:
    attrs |= {"stride": r["stride_nd"], **r.each("pre_padding", "post_padding")}
    is_negative = min(*attrs["pre_padding"], *attrs["post_padding"]) < 0
    r.require(prim is p.DECONVOLUTION or not is_negative, "negative padding")
    if r.has(padding_mode="EXPLICIT_ROUND_DOWN") and not is_negative:
        return r.emit(prim, *operands, **attrs)
    return r.emit(windows.PADDED[prim], *operands, **attrs, **r.each("padding_mode"))


@READERS.register("CONVOLUTION", "DECONVOLUTION")
def _convolution(r: Reader) -> Op:
    """The kernel and the bias are each either an input or a setting."""
    prim, groups = p.CONVOLUTION if r.kind == "CONVOLUTION" else p.DECONVOLUTION, r["num_groups"]
    operands, kept = dict(r.inputs), r.network.parameters
    if 1 not in operands and (kernel := r.weights("kernel", kept[1])) is not None:
        maps = r["num_output_maps"]
        channels = (maps, -1) if prim is p.CONVOLUTION else (-1, maps // groups)
        operands[1] = r.constant(kernel.reshape(*channels, *r["kernel_size_nd"]), "kernel")
    if 2 not in operands and (bias := r.weights("bias", kept[2])) is not None:
        operands[2] = r.constant(bias.reshape(-1), "bias")
    r.require(1 in operands, "a convolution with no kernel")
    return _windowed(r, prim, *map(operands.__getitem__, sorted(operands)), groups=groups, dilation=r["dilation_nd"])


@READERS.register("POOLING")
def _pooling(r: Reader) -> Op:
    prim, excludes = r.prim("type", forms.POOLING), r["average_count_excludes_padding"]
    return _windowed(r, prim, kernel_dims=r["window_size_nd"], avg_excludes_padding=excludes)


@READERS.register("RESIZE")
def _resize(r: Reader) -> Op:
    prim, way = r.prim("resize_mode", layers.INTERPOLATIONS), r["coordinate_transformation"]
    operands, attrs = [r.inputs[0]], {"align_corners": way == "ALIGN_CORNERS"}
    if 1 not in r.inputs and r.layer.scales:
        attrs |= r.each("scales")
    else:
        operands.append(r.vector(1, "shape"))
    usual = r.has(selector_for_single_pixel="FORMULA", nearest_rounding="FLOOR", cubic_coeff=CUBIC_COEFFICIENT)
    if usual and r.has(exclude_outside=False) and (way == "ASYMMETRIC") == (prim is p.RESIZE_NEAREST):
        return r.emit(prim, *operands, **attrs)
    attrs |= r.each("resize_mode", "coordinate_transformation", "selector_for_single_pixel", "nearest_rounding")
    return r.emit(sampling.RESIZE, *operands, **attrs, **r.each("cubic_coeff", "exclude_outside"))


@READERS.register("GRID_SAMPLE")
def _grid_sample(r: Reader) -> Op:
    r.require(r["sample_mode"] in ("FILL", "CLAMP", "REFLECT"), f"sample_mode={r['sample_mode']}")
    return r.emit(sampling.GRID_SAMPLE, **r.each("align_corners", "interpolation_mode", "sample_mode"))


@READERS.register("LRN")
def _lrn(r: Reader) -> Op:
    return r.emit(windows.LRN, **r.each("window_size", "alpha", "beta", "k"))
