"""Whatever is passed to `tp`, the answer is a result or a TripyException, and it comes quickly."""

import inspect
import operator
import random

import numpy as np
import pytest

import tripscope
from tripscope import tp

ODD = [
    None,
    "x",
    -1,
    0,
    3,
    10**12,
    10**30,
    0.5,
    float("nan"),
    True,
    [],
    [1, "a"],
    (2, 2),
    [[1]],
    {},
    object(),
    tp.float32,
]
ODD += [np.ones(2), np.int64(1), slice(None), ..., tp.DimensionSize(2), tp.Tensor([[1.0, 2.0]]), tp.Tensor([0, 1])]
CALLABLES = [
    name for name in tp.__all__ if callable(getattr(tp, name)) and name not in ("TripyException", "Executable", "dtype")
]


def attempt(function, *args):
    try:
        function(*args)
    except tp.TripyException:
        pass
    except Exception as error:
        shown = [type(each).__name__ if isinstance(each, tp.Tensor) else each for each in args]
        pytest.fail(f"{function.__name__} raised {error!r} for {shown}")


@pytest.mark.parametrize("name", CALLABLES)
def test_each_public_callable(name):
    function, rng = getattr(tp, name), random.Random(name)
    try:
        parameters = [
            each for each in inspect.signature(function).parameters.values() if each.kind is each.POSITIONAL_OR_KEYWORD
        ]
    except ValueError:
        parameters = []
    required = sum(each.default is each.empty for each in parameters)
    for _ in range(300):
        args = [rng.choice(ODD) for _ in range(rng.randint(required, max(len(parameters), required)))]
        if args and rng.random() < 0.7:
            args[0] = tp.Tensor([[1.0, 2.0]])
        attempt(function, *args)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "pow", "matmul", "or_", "lt", "getitem"])
def test_each_operator_on_either_side(name):
    for odd in ODD:
        attempt(getattr(operator, name), tp.Tensor([[1.0, 2.0]]), odd)
        if name != "getitem" and (name not in ("matmul", "or_") or isinstance(odd, np.ndarray)):
            attempt(getattr(operator, name), odd, tp.Tensor([[1.0, 2.0]]))


@pytest.mark.parametrize("left", [2, None, [[1.0]], np.ones((1, 1), np.float32), np.float32(2)], ids=repr)
def test_a_product_with_no_tensor_on_the_left_is_refused_at_its_line(left):
    def model(x):
        return left @ x

    error = tripscope.explore(model, np.ones((1, 1), np.float32)).error
    assert error.message.startswith("The left operand of `@` must be tp.Tensor")
    assert error.lines == [(__file__, model.__code__.co_firstlineno + 1)]


def test_other_type_errors_of_a_traced_function_stay_the_users():
    with pytest.raises(TypeError, match="'int' and 'list'"):
        tripscope.explore(lambda x: 2 @ [x], np.ones(1, np.float32))


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge", "eq", "ne"]
)
def test_a_numpy_scalar_on_the_left_is_a_number(name):
    values, apply = np.float32([1, 2, 3]), getattr(operator, name)
    assert apply(np.float64(2), tp.Tensor(values)).tolist() == pytest.approx(apply(2, values).tolist())


def test_a_huge_split_count_is_refused():
    with pytest.raises(tp.TripyException, match="at most 10,000 pieces"):
        tp.split(tp.ones((4,)), 10**9)


@pytest.mark.parametrize("diagonal", [2**31 - 1, 2**40, 2**63 - 1, -(2**31), -(2**40)])
def test_a_far_diagonal_keeps_all_or_nothing(diagonal):
    ones = tp.ones((2, 3))
    assert tp.tril(ones, diagonal).tolist() == [[diagonal > 0] * 3] * 2
    assert tp.triu(ones, diagonal).tolist() == [[diagonal < 0] * 3] * 2


@pytest.mark.parametrize(
    "op",
    [
        lambda x, count: tp.repeat(x, count, 0),
        lambda x, count: tp.var(x, correction=count),
        lambda x, count: tp.topk(x, count, 0),
        lambda x, count: tp.maxpool(x, (1, 1), stride=(count, 1)),
        lambda x, count: tp.avgpool(x, (1, 1), padding=[(0, count), (0, 0)]),
    ],
)
def test_a_count_that_is_no_int32_is_refused(op):
    with pytest.raises(tp.TripyException, match="must fit an int32, which 4294967297 does not"):
        op(tp.ones((1, 1, 2, 2)), 2**32 + 1)


def test_true_as_a_size_compiles_as_1():
    linear = tp.Linear(2, True)
    linear.initialize_dummy_parameters()
    f = tp.compile(lambda x: tp.topk(linear(x), True, 0)[0], args=[tp.InputInfo([True, 2], tp.float32)])
    assert f(np.float32([[1, 2]])).tolist() == [[4]]
