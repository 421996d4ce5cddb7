"""The service in a runtime's own process."""

import importlib
from collections.abc import Sequence
from typing import Any

from modelgate.analysis.run.job import Driver
from modelgate.core import display
from modelgate.core.child import RefusedError


class Worker:
    def start(self, driver: str) -> str:
        """Imports the runtime, and returns its version."""
        self._driver: Driver = importlib.import_module(driver).Driver()
        return str(self._driver.version)

    def ask(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        """Calls a method of the driver once for each argument, and returns the results."""
        failures: tuple[type[Exception], ...] = (*self._driver.errors, MemoryError)
        try:
            call = getattr(self._driver, method)
            return [call(argument) for argument in arguments]
        except failures as error:
            words = " ".join(str(getattr(error, "message", error)).split()).rstrip(".") or type(error).__name__
            raise RefusedError(display.shorten(words, 400)) from error
