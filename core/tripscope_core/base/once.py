"""Computes a thing once, on whichever thread asks for it first."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

from tripscope_core.base.errors import TripyException

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


class Once(Generic[Result]):
    """Keeps a result, or the TripyException that came in its place.

    Work that is interrupted or cancelled leaves nothing behind, so the next caller does it again.
    """

    def __init__(self, keeps_error: bool = True) -> None:
        """Without `keeps_error`, failed work is done again too. It suits a cause that can pass, such as a full GPU."""
        self._keeps_error = keeps_error
        self._future: Future[Result] = Future()
        self._working = threading.Lock()

    def get(self, make: Callable[[], Result]) -> Result:
        """Calls `make` if no thread has done so, and otherwise waits for that thread."""
        if not self._future.done():
            with self._working:
                if not self._future.done():
                    try:
                        self._future.set_result(make())
                    except TripyException as error:
                        if not self._keeps_error:
                            raise
                        self._future.set_exception(error)
        if failure := self.error:
            raise failure.with_traceback(None)
        return self._future.result()

    @property
    def is_made(self) -> bool:
        return self._future.done() and self.error is None

    @property
    def result(self) -> Result | None:
        """The result if it has been made. This never waits."""
        return self._future.result() if self.is_made else None

    @property
    def error(self) -> TripyException | None:
        """The error if the work has failed. This never waits."""
        error = self._future.exception() if self._future.done() else None
        return error if isinstance(error, TripyException) else None


class OnceEach(dict[Key, Once[Result]]):
    """A `Once` for each key, which appears when the key is first looked up."""

    def __missing__(self, key: Key) -> Once[Result]:
        return self.setdefault(key, Once())

    def results(self) -> dict[Key, Result]:
        """The results that have been made so far."""
        return {key: result for key, once in self.copy().items() if (result := once.result) is not None}
