"""Starting up, the cache, opening reports, and a long-lived kernel. Run with `python benchmarks/everyday.py`."""

import gc
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

import tripscope
from measuring import medians, report
from tripscope import tp


def starting():
    def python(*words):
        return lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True)

    launches = {
        "import tripscope": python("-c", "import tripscope"),
        "from tripscope import *": python("-c", "from tripscope import *"),
        "tripscope --help": python("-m", "tripscope", "--help"),
    }
    numpy, *ours = medians(python("-c", "import numpy"), *launches.values(), repeats=15)
    for what, seconds in zip(launches, ours, strict=True):
        report(f"{what} / import numpy", seconds / numpy, None, f"{seconds:.3f} s, {numpy:.3f} s")


def layers(count, fill=1.0):
    """An exploration with 1 MiB of weights for each layer."""
    weights = [tp.Tensor(np.full((512, 512), fill + index, np.float32)) for index in range(count)]

    def model(x):
        for weight in weights:
            x = tp.softmax(x @ weight, -1)
        return x

    return tripscope.explore(model, np.ones((4, 512), np.float32))


def caching():
    def engine(megabytes):
        os.environ["TRIPSCOPE_CACHE_MB"] = megabytes
        return layers(100).stages["engine"]

    engine("1000")
    cached, built = medians(lambda: engine("1000"), lambda: engine("0"), repeats=3)
    report("To the engine, cached / built, 100 MiB of weights", cached / built, None, f"{cached:.2f} s, {built:.2f} s")


def long_chain():
    """An exploration of 5,000 ops."""

    def chain(x):
        for _ in range(2500):
            x = tp.relu(x @ x)
        return x

    return tripscope.explore(chain, tp.InputInfo([8, 8], tp.float32))


def opening(folder):
    path = folder / "chain.json"
    long_chain().save(path)
    ours, bare = medians(lambda: tripscope.open(path), lambda: json.loads(path.read_bytes()))
    detail = f"{ours:.2f} s, {bare:.2f} s, {path.stat().st_size / 1e6:.0f} MB"
    report("Opening a report of 5,000 ops / json.loads", ours / bare, None, detail)


def endurance(folder):
    def state():
        gc.collect()
        process = psutil.Process()
        return process.memory_info().rss / 2**20, (process.num_fds(), len(process.children()), process.num_threads())

    for index in range(220):
        if index == 20:  # by then everything has been imported
            before = state()
        x = layers(1, fill=index)  # each is really built
        x.widget.refresh()
        x.save(folder / "f.html")
        x.close()
    after = state()
    detail = f"{before[0]:.0f} to {after[0]:.0f} MiB; files, children and threads {before[1]} to {after[1]}"
    report("Memory after 200 more explorations / before", after[0] / before[0], 1.05, detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["TRIPSCOPE_CACHE_DIR"] = name
        starting()
        endurance(Path(name))
        caching()
        opening(Path(name))
