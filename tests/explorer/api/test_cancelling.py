"""Cancelling the work that an explorer does in the background."""

from lower_layers import traced_model
from tripscope import tp


def slow(x):
    for _ in range(200):
        x = tp.softmax(x @ x, 1)
    return x


def test_a_build_that_is_cancelled_while_its_flops_are_counted_stays_cancelled(monkeypatch):
    model = traced_model(slow, tp.InputInfo([8, 8], tp.float32))
    count = model.network_work

    def cancel_and_count():
        monkeypatch.undo()
        model.cancel_build()
        return count()

    monkeypatch.setattr(model, "network_work", cancel_and_count)
    model.finish()
    assert model.status("engine") == "cancelled"
