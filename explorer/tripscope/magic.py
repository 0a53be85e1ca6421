"""The `%%tripscope` cell magic."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

_NESTING_SEARCHED = 8


def _holds_input(value: Any, depth: int = _NESTING_SEARCHED) -> bool:
    from tripscope_core import DimensionInputInfo, InputInfo
    from tripscope_core.frontend.dlpack import is_array

    if isinstance(value, (list, tuple, dict)):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and any(_holds_input(each, depth - 1) for each in items)
    return isinstance(value, (InputInfo, DimensionInputInfo)) or is_array(value)


def _is_model(function: Callable[..., Any]) -> bool:
    from tripscope_core import Executable, compile

    module = getattr(function, "__module__", None) or ""
    is_ours = function is compile or isinstance(function, Executable) or module.partition(".")[0] == "tripscope"
    return not (is_ours or inspect.isbuiltin(function) or inspect.isclass(function))


def _call_parts(call: ast.Call) -> ast.expr:
    """Rewrites `f(...)` as an expression whose value is `f` and its arguments."""
    collector = ast.parse("lambda f, /, *args, **kwargs: (f, args, kwargs)", mode="eval").body
    return ast.copy_location(ast.Call(collector, [call.func, *call.args], call.keywords), call)


def run_cell(shell: Any, line: str, cell: str) -> Any:
    """Runs the cell, in which `import nvtripy` gives `tp`, and explores each `tp.compile`.

    If there is none, and the cell ends in a call with tensors, arrays or `tp.InputInfo`s among its arguments, such as
    `model(x)`, that call is explored instead of being made. `%%tripscope NAME` also assigns the exploration to NAME.
    """
    from IPython.core.error import UsageError

    import tripscope

    name = line.strip()
    if name and not name.isidentifier():
        raise UsageError(f"%%tripscope takes only a variable's name, not {name!r}. End the cell with the call.")
    raw = f"# %%tripscope {name}".rstrip() + f"\n{cell}"  # keeps the cell's line numbers
    source = shell.transform_cell(raw)
    file = shell.compile.cache(source, shell.displayhook.prompt_count, raw_code=raw)
    statements = shell.compile.ast_parse(source, file).body
    last = statements.pop().value if statements and isinstance(statements[-1], ast.Expr) else ast.Constant(None)

    def evaluate(expression: ast.expr) -> Any:
        code = shell.compile(ast.fix_missing_locations(ast.Expression(expression)), file, "eval")
        return eval(code, shell.user_global_ns, shell.user_ns)

    with tripscope.Capture(display=True) as captured:
        try:
            exec(shell.compile(ast.Module(statements, []), file, "exec"), shell.user_global_ns, shell.user_ns)
            if isinstance(last, ast.Call) and not captured.explorations:
                function, args, kwargs = evaluate(_call_parts(last))
                is_explored = _is_model(function) and _holds_input([args, kwargs])
                result = tripscope.explore(function, *args, kwargs=kwargs) if is_explored else function(*args, **kwargs)
            else:
                result = evaluate(last)
        finally:
            if name and captured.explorations:  # a compile that failed is worth a look too
                shell.user_ns[name] = captured.explorations[-1]
    if isinstance(result, tripscope.Exploration):
        shell.user_ns |= {name: result} if name else {}
    elif not captured.explorations:
        raise UsageError("The cell has run, but there was nothing to explore. End it with a call such as model(x).")
    return result


def register(shell: Any) -> None:
    def magic(line: str, cell: str) -> Any:
        return run_cell(shell, line, cell)

    magic.__doc__ = run_cell.__doc__
    shell.register_magic_function(magic, "cell", "tripscope")
