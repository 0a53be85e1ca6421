"""Faults of the model, crashes, and last of all the lessons for refusals whose cause is not known."""

from tripscope.refusals.case import Lesson
from tripscope.refusals.lessons.shared import CUT

_CHECK = (
    "Export the model again, or repair this part. `onnx.checker.check_model(path, full_check=True)` finds most such "
    "faults."
)


LESSONS = [
    Lesson(
        "division-by-zero",
        "model",
        "An integer constant is divided by zero, most likely here. The builder works that out, and dies of it.",
        "Make the divisor anything but zero.",
        fault="division by zero",
    ),
    Lesson("invalid", "model", "{detail}", _CHECK, fault="invalid|unreadable"),
    Lesson(
        "parser-crash",
        "unknown",
        "{detail} It does that for some nodes whose attributes make no sense.",
        f"Check this node's attributes against ONNX's definition of {{op}}. Or else: {CUT}",
        fault="crash",
        when=lambda case: case.by == "parser",
    ),
    Lesson(
        "builder-crash",
        "unknown",
        "The builder crashes here, which is a bug of TensorRT whatever the model holds.",
        CUT,
        fault="crash",
        when=lambda case: case.name,
    ),
    Lesson("unknown", "unknown", "TensorRT refuses this, and says: {said}", CUT, when=lambda case: case.name),
    Lesson(
        "unplaced",
        "unknown",
        "No one node was found to be the cause.",
        "None is known. To narrow the cause down, explore the parts of the model one at a time.",
    ),
]
