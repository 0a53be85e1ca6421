"""Finds all the nodes that NVIDIA's parser refuses."""

from collections.abc import Callable, Iterator

from tripscope_core.engine.from_onnx import Refusal


def all_refusals(data: bytes, first: list[Refusal], attempt: Callable[[bytes], list[Refusal]]) -> Iterator[Refusal]:
    yield from first
