"""A table of functions, which a decorator fills."""

from collections.abc import Callable
from typing import Any, TypeVar

Key = TypeVar("Key")
Function = TypeVar("Function", bound=Callable[..., Any])


class Table(dict[Key, Function]):
    def register(self, *keys: Key) -> Callable[[Function], Function]:
        def decorate(function: Function) -> Function:
            self.update(dict.fromkeys(keys, function))
            return function

        return decorate
