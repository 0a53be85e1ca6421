"""What the debugger costs on GPT-2 small with 128 tokens, against a plain interpreted run."""

import shutil
import statistics
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import gpt2
import tripscope
from measuring import medians, report
from tripscope import tp

sys.path.append(str(Path(__file__).parents[1] / "tests"))

# A step has ended when the frame after it has been painted, with any part of the graph that it opened.
STEP_THROUGH = """async (button) => {
  const [times, root] = [[], button.getRootNode()];
  while (button.ariaDisabled === "false") {
    const start = performance.now();
    button.click();
    do await new Promise(requestAnimationFrame);
    while (root.querySelector(".graph[aria-busy]"));
    await new Promise((painted) => setTimeout(painted));
    times.push(performance.now() - start);
  }
  return times;
}"""


def page_step_times(x):
    """With the source, the graph and the values showing."""
    from browser import chromium, leave_overview

    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        x.save(path := Path(folder, "page.html"))
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.goto(path.as_uri())
        leave_overview(page)
        page.get_by_role("tab", name="values").click(modifiers=["Shift"])
        page.wait_for_selector(".canvas .box")
        return page.get_by_role("button", name="Step forward").evaluate(STEP_THROUGH)


def report_steps(what, times):
    detail = f"{sum(each > 100 for each in times)} of {len(times)} over 100 ms, the slowest {max(times):.0f} ms"
    report(f"{what}, median ms", statistics.median(times), 100, detail)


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
        x.examples = [tokens]  # which forgets what was collected, except of the weights
        return x.statistics(last)

    unexamined = [tripscope.explore(model, tokens) for _ in range(3)]
    last_nodes = [each.stages["trace"].nodes[-1] for each in unexamined]

    def collect_first():
        return unexamined.pop().statistics(last_nodes.pop())

    run, first, again = medians(plain, collect_first, collect, repeats=len(unexamined))
    report(f"{dtype}: all statistics / a plain run", first / run, 3, f"{first:.2f} s / {run:.2f} s")
    report(f"{dtype}: the same, for new examples", again / run, 3, f"{again:.2f} s / {run:.2f} s")
    run, collected = (peak_bytes(each) / 2**20 for each in (plain, collect))
    report(f"{dtype}: their peak memory", collected / run, 2, f"{collected:.0f} MiB / {run:.0f} MiB")

    stepper = x.debug()
    report_steps(f"{dtype}: a step with statistics", step_times(stepper.step, lambda: stepper.statistics))
    stepper = x.debug()
    report_steps(f"{dtype}: a step with the array", step_times(stepper.step, lambda: stepper.value))
    report_steps(f"{dtype}: a step back with the array", step_times(stepper.back, lambda: stepper.value))
    if shutil.which("chromium"):
        report_steps(f"{dtype}: a step in a saved page", page_step_times(x))

    alarms = [each for each in x.findings if each.severity != "note"]
    report(f"{dtype}: errors and warnings found", len(alarms), 0, ", ".join(each.kind for each in alarms))


if __name__ == "__main__":
    for dtype in (tp.float32, tp.float16):
        measure(dtype)
