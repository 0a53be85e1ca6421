"""Builds an engine in the background."""

import threading
from collections.abc import Callable

from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Stack
from tripscope_core.building.builder import Builder
from tripscope_core.building.engine import Engine
from tripscope_core.building.errors import BuildError
from tripscope_core.building.fallback import best_engine, route_to
from tripscope_core.cuda.targets import DEFAULT
from tripscope_core.network.definition import Blueprint, Network, Options


class Build:
    """When it has ended, it has an `engine` or an `error`."""

    def __init__(
        self, blueprint: Blueprint, options: Options, entry: Stack, network: Callable[[], Network], to_run: bool = True
    ) -> None:
        """A failure is blamed on an op of `network`, or else on the line `entry`.

        An engine that is not `to_run` is built for `options.target` alone, whatever GPU this machine has.
        """
        self.engine: Engine | None = None
        self.error: BuildError | None = None
        self._wanted, self._entry, self._to_run = options.target, entry, to_run
        self._builder = Builder(blueprint, options, entry, network)
        self._ended = threading.Event()

    @property
    def cancelled(self) -> bool:
        return self._builder.cancelled

    def start(self, on_end: Callable[[], None]) -> None:
        """`on_end` is called from another thread."""
        threading.Thread(target=self._run, args=[on_end], name="tripscope build", daemon=True).start()

    def join(self) -> None:
        """Waits for the end. An interrupt while waiting cancels the build."""
        try:
            self._ended.wait()
        except BaseException:
            self.cancel()
            raise

    def made_network(self) -> bool:
        """Waits until the child has made its network or has failed to. If it has, making one here is safe."""
        self._builder.tried_network.wait()
        return self._builder.made_network

    def wait(self) -> Engine:
        self.join()
        if self.error:
            raise self.error.with_traceback(None)
        assert self.engine
        return self.engine

    def cancel(self) -> None:
        """A build that has ended keeps its engine or its error."""
        if not self._ended.is_set():
            self._builder.cancel()
        self._ended.wait()

    def _run(self, on_end: Callable[[], None]) -> None:
        try:
            self.engine = best_engine(route_to(self._wanted, self._to_run), self._builder.build, self._builder.load)
        except BuildError as error:
            self.error = error
        except TripyException as error:
            self.error = self._not_run(error.message)
        except OSError as error:
            self.error = self._not_run(f"The builder could not be run: {error}.")
        except Exception as error:
            self.error = self._not_run(f"The builder could not be run: {error!r}")
        self._builder.tried_network.set()
        self._ended.set()
        on_end()

    def _not_run(self, cause: str) -> BuildError:
        return BuildError(cause, self._entry, ending="not run", target=self._wanted or DEFAULT)
