"""What the debugger costs on GPT-2 small with 128 tokens, against a plain interpreted run."""

import statistics
import time
import tracemalloc

import gpt2
from measuring import medians, report

import tripscope
from tripscope import tp


def peak_bytes(function):
    """Beyond the weights, which both sides share."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def step_times(move, look):
    times = []
    while True:
        start = time.perf_counter()
        if move() is None:
            return times
        look()
        times.append(1000 * (time.perf_counter() - start))


def measure(dtype):
    model, _, tokens = gpt2.make(dtype)
    x = tripscope.explore(model, tokens)
    last = x.stages["trace"].nodes[-1]

    def plain():
        return x.run(stage="trace")

    def collect():
        x.examples = [tokens]  # which forgets what was collected, of the weights too
        return x.statistics(last)

    run, collected = medians(plain, collect)
    report(f"{dtype}: all statistics / a plain run", collected / run, 3, f"{collected:.2f} s / {run:.2f} s")
    run, collected = (peak_bytes(each) / 2**20 for each in (plain, collect))
    report(f"{dtype}: their peak memory", collected / run, 2, f"{collected:.0f} MiB / {run:.0f} MiB")

    stepper = x.debug()
    times = [each for move in (stepper.step, stepper.back) for each in step_times(move, lambda: stepper.statistics)]
    report(f"{dtype}: slowest step with statistics, ms", max(times), 100, f"{len(times)} steps, there and back")
    for name, move in {"forward": stepper.step, "back": stepper.back}.items():
        times = sorted(step_times(move, lambda: stepper.value))
        detail = f"{sum(each > 100 for each in times)} of {len(times)} over 100 ms, the slowest {times[-1]:.0f} ms"
        report(f"{dtype}: median step {name} with the array, ms", statistics.median(times), 100, detail)

    alarms = [each for each in x.findings if each.severity != "note"]
    report(f"{dtype}: errors and warnings found", len(alarms), 0, ", ".join(each.kind for each in alarms))


if __name__ == "__main__":
    for dtype in (tp.float32, tp.float16):
        measure(dtype)
