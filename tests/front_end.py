"""Stands in for the browser: it reads the state that a widget syncs, and sends the messages that the views send."""

import gzip
from unittest import mock

from tripscope.report import parts
from tripscope_widgets.payload import decode


def shown(widget):
    """The report as the views have it now, with the live kernel's fields. It waits for nothing."""
    names = widget.get_state("_parts")["_parts"]
    state = widget.get_state([f"_{name}" for name in names])
    return parts.join({name: decode(gzip.decompress(state[f"_{name}"])) for name in names})


def tasks_shown(widget):
    return widget.get_state("_tasks")["_tasks"]


def ask(widget, method, **parameters):
    """The kernel's reply to a request, which has a `result` or an `error`."""
    request = {"method": "custom", "content": {"id": 1, "method": method, "parameters": parameters}}
    with mock.patch.object(widget, "send") as send:
        widget.comm.handle_msg({"content": {"data": request}, "buffers": []})
    return send.call_args.args[0]
