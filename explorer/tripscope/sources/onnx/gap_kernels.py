"""The interpreter's kernels for the ONNX ops that standard TensorRT has and TensorRT-RTX lacks."""

import math
from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference.layers.declaring import as_first, primitive
from tripscope_core.reference.limits import ELEMENT_COST, check_size, check_work
from tripscope_core.trace.graph import Op, Shape

_REDUCTIONS = {b"add": np.add, b"mul": np.multiply, b"max": np.maximum, b"min": np.minimum}


@primitive("nonzero")
def NON_ZERO(op: Op, shape: Shape, x: Array) -> Array:
    check_size(op, (x.ndim, int(np.count_nonzero(x))))
    return np.argwhere(x).T.astype(np.int64)


@primitive("scatter_reduce", as_first)
def SCATTER_REDUCE(op: Op, shape: Shape, data: Array, index: Array, updates: Array) -> Array:
    settings, result = op.attrs["settings"], data.copy()
    places: list[Array] = list(np.indices(index.shape, sparse=True))
    places[settings.get("axis", 0)] = index
    _REDUCTIONS[settings.get("reduction", b"")].at(result, tuple(places), updates)
    return result


def _corners(image: Array, y: Array, x: Array) -> list[Array]:
    """The four terms of a bilinear sample of each channel at each place. A pixel outside the image counts as 0."""
    terms = []
    for row in (np.floor(y), np.floor(y) + 1):
        for column in (np.floor(x), np.floor(x) + 1):
            inside = (row >= 0) & (row < image.shape[1]) & (column >= 0) & (column < image.shape[2])
            weight = np.where(inside, (1 - abs(y - row)) * (1 - abs(x - column)), 0).astype(np.float32)
            terms.append(
                image[:, np.where(inside, row, 0).astype(int), np.where(inside, column, 0).astype(int)] * weight
            )
    return terms


def _region(op: Op, image: Array, box: Array) -> Array:
    settings = op.attrs["settings"]
    is_centred = settings.opset >= 16 and settings.get("coordinate_transformation_mode", b"") != b"output_half_pixel"
    left, top, right, bottom = box * np.float32(settings.get("spatial_scale", 1.0)) - (0.5 if is_centred else 0)
    spans = [(top, bottom, settings.get("output_height", 1)), (left, right, settings.get("output_width", 1))]
    places: list[Array] = []
    for start, end, bins in spans:
        step = (end - start if is_centred else max(end - start, 1)) / bins
        samples = settings.get("sampling_ratio", 0) or max(math.ceil(step if np.isfinite(step) else 1), 1)
        check_size(op, (len(image), bins, samples, *(places[0].shape if places else ())), what="samples")
        places.append(start + step * (np.arange(bins)[:, None] + (np.arange(samples) + 0.5) / samples))
    y, x = np.broadcast_arrays(places[0][:, None, :, None], places[1][None, :, None, :])
    height, width = image.shape[1:]
    is_near = (y >= -1) & (y <= height) & (x >= -1) & (x <= width)  # and then it takes the nearest edge's value
    terms = np.array(_corners(image, np.clip(y, 0, height - 1), np.clip(x, 0, width - 1))) * is_near
    pooled: Array = terms.max((0, -2, -1)) if settings.get("mode", b"") == b"max" else terms.sum(0).mean((-2, -1))
    return pooled


@primitive("roi_align")
def ROI_ALIGN(op: Op, shape: Shape, images: Array, boxes: Array, of_image: Array) -> Array:
    settings = op.attrs["settings"]
    sizes = len(boxes), images.shape[1], settings.get("output_height", 1), settings.get("output_width", 1)
    check_size(op, sizes)
    result, wide = np.empty(sizes, images.dtype), images.astype(np.float32)
    for number, (box, index) in enumerate(zip(boxes.astype(np.float32), of_image, strict=True)):
        result[number] = _region(op, wide[index], box)
    return result


@primitive("deformable_convolution")
def DEFORMABLE_CONVOLUTION(op: Op, shape: Shape, images: Array, kernel: Array, offsets: Array, *others: Array) -> Any:
    settings, optional = op.attrs["settings"], dict(zip(op.attrs["positions"][3:], others, strict=True))
    (count, channels, _, _), window, grid = images.shape, kernel.shape[2:], offsets.shape[2:]
    check_size(op, (channels, *window, *grid), what="samples")
    check_work(op, count * math.prod(grid) * (kernel.size + 4 * ELEMENT_COST * channels * math.prod(window)))
    groups, offset_groups = settings.get("group", 1), settings.get("offset_group", 1)
    taps, starts = np.indices(window)[..., None, None], np.indices(grid)[:, None, None]
    steps = [np.reshape(settings.get(name, [1, 1]), (2, 1, 1, 1, 1)) for name in ("dilations", "strides")]
    regular = taps * steps[0] + starts * steps[1] - np.reshape(settings.get("pads", [0, 0])[:2], (2, 1, 1, 1, 1))
    moved = offsets.astype(np.float32).reshape(count, offset_groups, *window, 2, *grid)
    masks = optional.get(4, np.ones_like(moved[:, :, :, :, 0])).astype(np.float32).reshape(moved[:, :, :, :, 0].shape)
    weights, results = kernel.astype(np.float32).reshape(groups, len(kernel) // groups, -1), []
    for image, own, mask in zip(images.astype(np.float32), moved, masks, strict=True):
        parts = zip(np.split(image, offset_groups), own, mask, strict=True)
        columns = [sum(_corners(part, regular[0] + by[:, :, 0], regular[1] + by[:, :, 1])) * m for part, by, m in parts]
        results.append(weights @ np.concatenate(columns).reshape(groups, -1, math.prod(grid)))
    bias = optional.get(3, np.zeros(1)).astype(np.float32).reshape(-1, 1, 1)
    return (np.reshape(results, (count, len(kernel), *grid)) + bias).astype(images.dtype)
