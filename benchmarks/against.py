"""This checkout's times over another's, such as a release's. The two take turns, and use only the public API.

Usage: python benchmarks/against.py OTHER_CHECKOUT [MEASURE ...]. Both must have their views bundled.
"""

import gc
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import everyday
import gpt2
import tripscope
from measuring import report
from tripscope import tp

ROUNDS = 9
MOST = 1.1

make_gpt2 = cache(gpt2.make)

# Each of these prepares one round, and returns the work to time.


def launch(*words):
    return partial(subprocess.run, [sys.executable, *words], check=True, stdout=subprocess.DEVNULL)


def onnx_to_page(megabytes):
    if not Path("model.onnx").exists():
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "model.onnx")
    os.environ["TRIPSCOPE_CACHE_MB"] = megabytes
    return launch("-m", "tripscope", "model.onnx", "-o", "model.html")


def to_engine(megabytes):
    os.environ["TRIPSCOPE_CACHE_MB"] = megabytes
    return lambda: everyday.layers(100).stages["engine"]


def open_report():
    if not Path("chain.json").exists():
        everyday.long_chain().save("chain.json")
    return partial(tripscope.open, "chain.json")


def trace():
    model, _, tokens = make_gpt2(tp.float32)
    return partial(tripscope.trace, model, tokens)


def to_network(dtype):
    model, _, tokens = make_gpt2(dtype)
    return lambda: tripscope.explore(model, tokens).stages["network"]


def to_page(dtype):
    model, _, tokens = make_gpt2(dtype)
    os.environ["TRIPSCOPE_CACHE_MB"] = "0"
    return lambda: tripscope.explore(model, tp.InputInfo(tokens.shape, tp.int32)).save("gpt2.html")


def explored(dtype):
    model, _, tokens = make_gpt2(dtype)
    return tripscope.explore(model, tokens)


def run_again(dtype):
    run = partial(explored(dtype).run, stage="trace")
    run()
    return run


def first_statistics(dtype):
    x = explored(dtype)
    return partial(x.statistics, x.stages["trace"].nodes[-1])


MEASURES = {
    "import tripscope": partial(launch, "-c", "import tripscope"),
    "from tripscope import *": partial(launch, "-c", "from tripscope import *"),
    "tripscope --help": partial(launch, "-m", "tripscope", "--help"),
    "ONNX to page, built": partial(onnx_to_page, "0"),
    "ONNX to page, cached": partial(onnx_to_page, "1000"),
    "To the engine, built": partial(to_engine, "0"),
    "To the engine, cached": partial(to_engine, "1000"),
    "Opening a report": open_report,
    "Tracing GPT-2": trace,
    **{
        f"GPT-2 {what}, {dtype}": partial(prepare, dtype)
        for what, prepare in [
            ("to its network", to_network),
            ("to its page", to_page),
            ("interpreted", run_again),
            ("statistics", first_statistics),
        ]
        for dtype in (tp.float32, tp.float16)
    },
}


def serve():
    """Times each measure that is named on standard input."""
    for line in sys.stdin:
        work = MEASURES[line.strip()]()
        gc.collect()
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        del work, result
        gc.collect()
        print(seconds, flush=True)


def start_server(checkout, folder):
    folder.mkdir()
    settings = {
        "PYTHONPATH": os.pathsep.join(str(checkout.resolve() / each) for each in ("core", "explorer", "widgets")),
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder),
        "TRIPSCOPE_CACHE_DIR": str(folder),
    }
    command, pipe = [sys.executable, Path(__file__).resolve(), "--serve"], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=folder, env=os.environ | settings)


def ask(server, name):
    print(name, file=server.stdin, flush=True)
    return float(server.stdout.readline())


def main(other, *names):
    with (
        tempfile.TemporaryDirectory() as folder,
        start_server(Path(__file__).parents[1], Path(folder, "this")) as this,
        start_server(Path(other), Path(folder, "other")) as that,
    ):
        for name in names or MEASURES:
            rounds = [(ask(this, name), ask(that, name)) for _ in range(1 + ROUNDS)][1:]  # the first warms both up
            detail = "{:.2f} s, {:.2f} s".format(*np.median(rounds, 0))
            report(name, statistics.median(ours / theirs for ours, theirs in rounds), MOST, detail)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main(*sys.argv[1:])
