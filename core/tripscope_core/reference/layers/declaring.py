"""How such a primitive is declared."""

from collections.abc import Callable
from typing import Any

from tripscope_core.reference.kernels import KERNELS, Kernel
from tripscope_core.reference.limits import checked_shape
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape
from tripscope_core.trace.shape_rules import RULES, Facts, Rule, SymbolicShape, misfit, stated


def as_stated(op: Op, *operands: Facts) -> SymbolicShape:
    """The rule of a kernel that works out its own shape."""
    return stated(op)


def as_first(op: Op, first: Facts, *others: Facts) -> SymbolicShape:
    return first.shape


def primitive(
    name: str, rule: Rule = as_stated, contents: Callable[..., Any] | None = None
) -> Callable[[Kernel], p.Prim]:
    """Makes a primitive of a kernel. What NumPy raises for operands that do not fit becomes an error at the op."""

    def declare(kernel: Kernel) -> p.Prim:
        def checked(op: Op, shape: Shape, *operands: Any) -> Any:
            try:
                return kernel(op, shape, *operands)
            except (ValueError, IndexError) as error:
                shapes = ", ".join(str(operand.shape) for operand in operands)
                raise misfit(op, f"{name} cannot take {shapes}: {error}") from None

        prim = p.NetworkPrim(name, name, (), contents)
        RULES[prim], KERNELS[prim] = rule, checked
        return prim

    return declare


def variant(op: Op, prim: p.Prim, **attrs: Any) -> Op:
    """`op` as an ordinary primitive, once the settings that depend on its operands are known."""
    return Op(prim, (), op.attrs | attrs, op.types, op.origins)


def run(op: Op, *operands: Any) -> Any:
    return KERNELS[op.prim](op, checked_shape(op, operands), *operands)


def known(facts: Facts) -> list[int] | None:
    """The contents, if they are all plain ints."""
    ints = [each for each in facts.contents or () if isinstance(each, int)]
    return ints if facts.contents is not None and len(ints) == len(facts.contents) else None


@primitive("unknown")
def UNKNOWN(op: Op, shape: Shape, *operands: Any) -> Any:
    """Stands for a layer that is shown, but cannot be run."""
    raise misfit(op, op.attrs["refusal"])
