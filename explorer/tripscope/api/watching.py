"""Shows the progress of a call that the user waits for. Interrupting the kernel, or Ctrl-C, cancels such a call."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tripscope.base.background import Progress
from tripscope.base.notebook import current_shell
from tripscope.base.status_line import StatusLine

_SECONDS_BETWEEN_UPDATES = 0.3


def _with_share(done: float | None, label: str) -> str:
    return label if done is None else f"{label} ({done:.0%})"


@contextmanager
def _in_a_cell(shell: Any) -> Iterator[Progress]:
    """Quick work shows nothing, and the line is emptied at the end."""
    transient, last_update, is_shown = {"display_id": f"tripscope-progress-{time.time_ns()}"}, time.monotonic(), False

    def progress(done: float | None, label: str) -> None:
        nonlocal last_update, is_shown
        if time.monotonic() - last_update > _SECONDS_BETWEEN_UPDATES:
            text = f"{_with_share(done, label)}. Interrupt the kernel to cancel."
            shell.display_pub.publish({"text/plain": text}, transient=transient, update=is_shown)
            last_update, is_shown = time.monotonic(), True

    try:
        yield progress
    finally:
        if is_shown:
            shell.display_pub.publish({"text/plain": ""}, transient=transient, update=True)


@contextmanager
def _on_a_terminal() -> Iterator[Progress]:
    line = StatusLine(wanted=True)

    def progress(done: float | None, label: str) -> None:
        line.label = _with_share(done, label)

    with line.showing(""):
        yield progress


@contextmanager
def watched() -> Iterator[Progress]:
    shell = current_shell()
    with _in_a_cell(shell) if hasattr(shell, "kernel") else _on_a_terminal() as progress:
        yield progress
