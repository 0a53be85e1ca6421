"""Hugging Face's KV caches. Their tensors get the names that its own ONNX exports give them."""

import sys
from typing import Any

import torch

#: What the library calls a cache, among a model's arguments and in its result.
NAMES = ("past_key_values", "cache")
_PART_NAMES = {
    "layers": "",
    "keys": ".key",
    "values": ".value",
    "self_attention_cache": ".decoder",
    "cross_attention_cache": ".encoder",
}


def is_of_a_cache(value: Any) -> bool:
    """Whether it is a cache or one of its layers."""
    library = sys.modules.get("transformers.cache_utils")
    return library is not None and isinstance(value, (library.Cache, library.CacheLayerMixin))


def name_of_part(name: str, attribute: str) -> str:
    return name + _PART_NAMES.get(attribute, f".{attribute}")


def is_given_as_pairs(module: torch.nn.Module, parameter: str, value: Any) -> bool:
    """A cache can hold no `InputInfo`, so one with dynamic dims is given as a (key, value) pair for each layer."""
    library = sys.modules.get("transformers.modeling_utils")
    if library is None or not isinstance(module, library.PreTrainedModel) or parameter not in NAMES:
        return False
    return is_pairs(value)


def is_pairs(value: Any) -> bool:
    sequences = (list, tuple)
    return isinstance(value, sequences) and all(isinstance(each, sequences) and len(each) == 2 for each in value)


def from_pairs(pairs: Any, config: Any = None) -> Any:
    """The model's `config` tells which layers have a sliding window."""
    from transformers import DynamicCache  # only a model of that library comes here

    cache = DynamicCache(config=config) if config else DynamicCache([(None, None)] * len(pairs))
    if len(cache.layers) != len(pairs):
        raise ValueError(f"it has {len(pairs)} (key, value) pair(s), and the model has {len(cache.layers)} layer(s)")
    for layer, (key, value) in zip(cache.layers, pairs, strict=True):
        layer.keys, layer.values, layer.is_initialized, layer.device = key, value, True, torch.device("cpu")
        if hasattr(layer, "cumulative_length"):
            layer.cumulative_length = None
    return cache


def count_tokens(layer: Any) -> None:
    """A layer with a sliding window counts its tokens. One from `from_pairs` has seen as many as it holds."""
    if getattr(layer, "cumulative_length", 0) is None:
        layer.cumulative_length = layer.keys.shape[-2]
