"""Calls that wait on Kafka run on threads of their own, so that the main loop never does."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import structlog

from monitor.sources.kafka.explain import explain

log = structlog.get_logger()

Result = TypeVar("Result")
RETRY_SECONDS = 1.0


def in_background(work: Callable[[], Result], woken: threading.Event) -> Future[Result]:
    """Unlike an executor's, this thread does not keep the process from ending."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        woken.set()

    threading.Thread(target=run, name="fleet-call", daemon=True).start()
    return future


def awaited(work: Callable[[], Result], pause: Callable[[], None]) -> Future[Result]:
    """For start-up, which has nothing else to do but must heed a signal to stop."""
    done = threading.Event()
    future = in_background(work, done)
    while not done.wait(0.2):
        pause()
    pause()
    return future


class Trouble:
    """Logs a failure that repeats once, and its end."""

    def __init__(self, doing: str, options: dict[str, Any]) -> None:
        self._doing, self._options = doing, options
        self._cause: str | None = None

    def failed(self, error: Exception) -> None:
        cause = explain(error, self._options)
        if cause != self._cause:
            log.warning(f"cannot {self._doing}", cause=cause)
        self._cause = cause

    def passed(self) -> None:
        if self._cause:
            log.info(f"can {self._doing} again")
        self._cause = None
