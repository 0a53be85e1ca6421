"""Shapes that do not fit, that TensorRT cannot know when it builds, or that pass its limits."""

from tripscope.refusals.case import Case, Lesson
from tripscope.refusals.lessons.shared import ASSIGN_BY_WHERE


def _is_vector_by_batch(case: Case) -> bool:
    ranks = [len(tensor.shape or ()) for tensor in case.operands]
    return len(ranks) == 2 and ranks[0] == 1 and ranks[1] > 2


LESSONS = [
    Lesson(
        "vector-by-batch",
        "RTX, perhaps more",
        "NVIDIA's parser removes the wrong dim from the product of a vector and a batch of matrices.",
        "Write `(vector[None] @ batch).squeeze(-2)`.",
        ops="MatMul",
        says="reshape changes volume",
        when=_is_vector_by_batch,
    ),
    Lesson(
        "squeeze-without-dim",
        "TensorRT",
        "This `squeeze` names no dim, so its result's rank depends on whether a dynamic dim is 1.",
        "Name the dim that is to go, as in `x.squeeze(1)`.",
        says="ISqueezeLayer without an axes input",
    ),
    Lesson(
        "sizes-at-opt",
        "model",
        "The sizes of this {op} do not fit when the inputs have their `opt` shapes. If you gave none, they are "
        "defaults.",
        "Give shapes that the model can take, with `shapes=` or --shape, or examples of them.",
        says="kOPT values for profile",
    ),
    Lesson(
        "sizes",
        "model",
        "The shapes of this {op} do not fit each other: {operands}.",
        "If you gave shapes or examples, check them against those that the model was exported with.",
        says="must be conformable|but must match|dimensions mismatched|reshape changes volume|channels in the input",
    ),
    Lesson(
        "size-from-floats",
        "TensorRT",
        "A size here is computed from floating-point values of the model's inputs, as the count of a mask is. "
        "TensorRT can follow only sizes that come from shapes and from integer inputs.",
        f"Compute the size outside the model, and pass it in as an int64 input, with an example. {ASSIGN_BY_WHERE}",
        says="isInFlight|is a shape tensor and must have type",
        covers="nonzero",
    ),
    Lesson(
        "size-from-input",
        "TensorRT",
        "{said}",
        "Give an example for that input, with `examples=` or --examples.",
        fault="size from input",
    ),
    Lesson(
        "not-constant",
        "TensorRT",
        "An operand of this {op}, such as its axes, is computed when the model runs, and TensorRT needs it when "
        "it builds.",
        "Make it a constant of the model: in PyTorch, a Python number in place of a tensor.",
        says="must be an initializer|as an initializer|build-time constant \\(|is not a constant|must be a constant",
    ),
    Lesson(
        "dynamic-filter",
        "TensorRT",
        "This convolution's number of channels is dynamic, and TensorRT needs it when it builds.",
        "Give those dims one fixed size, with `shapes=` or --shape.",
        says="channel dimension of a dynamic filter|Invalid number of output channels",
    ),
    Lesson(
        "rank",
        "TensorRT",
        "A tensor here has more than 8 dims, which is the most that TensorRT has.",
        "Merge dims that stay side by side, or rearrange them in two steps.",
        when=lambda case: case.fault == "rank" or "Dims::MAX_DIMS" in case.said,
    ),
    Lesson(
        "too-many-elements",
        "TensorRT",
        "A tensor here has more elements than TensorRT allows.",
        "Make the tensor smaller, as by working on it in pieces.",
        says="tensor volume exceeds|exceeds the maximum supported element count",
    ),
    Lesson(
        "top-k",
        "TensorRT",
        "TensorRT sorts at most 3,840 elements. PyTorch exports `sort` and `argsort` as a TopK of all of them.",
        "Ask `topk` for at most 3,840, or sort outside the engine.",
        when=lambda case: case.fault == "top-k" or "K exceeds the maximum" in case.said,
    ),
]
