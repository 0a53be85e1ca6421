"""Seeded damage to files. `TRIPSCOPE_FUZZ` says how much to try."""

import json
import os
import random
import re

from tripscope import tp

ROUNDS = int(os.environ.get("TRIPSCOPE_FUZZ", 0)) * 10 or 300
_ODD_VALUES = [None, True, -1, 0, 1, 2, 7, 10**30, 0.5, float("nan"), float("inf"), "", "x", "\ud800", "</script>\0"]
_ODD_VALUES += [[], [0], [-1], [[0, 0]], [None], {}, {"x": 1}]
_ODD_WORDS = [b"", b"0", b"-1", b"9" * 20, b"9" * 5000, b"?", b"\0", b"\xff", b"\n", b'"', b"\\", "٣".encode()]


def damaged_bytes(data, seed):
    """Cuts, flips, repeats, or swaps words and numbers."""
    rng, words = random.Random(seed), list(re.finditer(rb"[A-Za-z_]+|[0-9]+|[^\s\w]", data))
    start, end = sorted(rng.choices(range(len(data)), k=2))
    word, other = rng.choice(words), rng.choice(words)[0]
    return rng.choice(
        [
            lambda: data[:end],
            lambda: data[:start] + data[end:],
            lambda: data[:end] + data[start:],
            lambda: data[:start] + rng.randbytes(1) + data[start + 1 :],
            lambda: data[: word.start()] + other + data[word.end() :],
            lambda: data[: word.start()] + other + data[word.end() :],
            lambda: data[: word.start()] + rng.choice(_ODD_WORDS) + data[word.end() :],
            lambda: data[: word.start()] + word[0] * 20_000 + data[word.end() :],
        ]
    )()


def places(value, path=()):
    yield path
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def damaged_json(document, rounds=ROUNDS):
    """Valid JSON, each time with one value removed or replaced. Every kind of field is hit equally often."""
    kinds, text, rng = {}, json.dumps(document), random.Random(0)
    for path in list(places(document))[1:]:
        kinds.setdefault(tuple(key if isinstance(key, str) else 0 for key in path), []).append(path)
    for _ in range(rounds):
        *parents, key = path = rng.choice(rng.choice(list(kinds.values())))
        holder = copy = json.loads(text)
        for parent in parents:
            holder = holder[parent]
        holder[key] = value = rng.choice(_ODD_VALUES)
        if rng.random() < 0.15:
            del holder[key]
            value = "removed"
        yield f"{path}: {value!r}", json.dumps(copy).encode()


def count_refusals(cases, use):
    """Gives each `(label, bytes)` to `use`, which may raise nothing but a TripyException."""
    refusals = 0
    for label, data in cases:
        try:
            use(data)
        except tp.TripyException as error:
            assert 0 < len(error.message) < 3000, label
            refusals += 1
        except BaseException as error:
            error.add_note(f"The damage was {label}.")
            raise
    return refusals


def damaged_copies(data, rounds=ROUNDS):
    return ((f"of seed {seed}", damaged_bytes(data, seed)) for seed in range(rounds))
