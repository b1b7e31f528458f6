"""Who waits for which thread. A request that blocks one serves the others of its chat, which may be ahead of it."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from .errors import UsageError
from .job import Job
from .loop import background_loop


class Waiter(Protocol):
    @property
    def chat(self) -> object: ...

    @property
    def thread(self) -> threading.Thread | None: ...

    def catch_up(self) -> None:
        """On its thread: do what has arrived, without waiting."""


waiters: set[Waiter] = set()

_working_for: ContextVar[tuple[object, ...]] = ContextVar("working_for", default=())


def serve_others(waiter: Waiter) -> None:
    for other in list(waiters):
        if other.thread is waiter.thread and other.chat is waiter.chat and other is not waiter:
            other.catch_up()


def run_for(chat: object, job: Job[Any]) -> None:
    with working_for(chat):
        job.run()


@contextmanager
def working_for(chat: object) -> Iterator[None]:
    token = _working_for.set((*_working_for.get(), chat))
    try:
        yield
    finally:
        _working_for.reset(token)


def refuse_from_within(chat: object) -> None:
    if chat in _working_for.get():
        raise UsageError("This chat is running this very code, so it cannot be asked. Use another Agent.")


def refuse_on_the_loop() -> None:
    """Before a wait for the background loop, which would never end there."""
    if asyncio._get_running_loop() is background_loop():
        raise UsageError("A plugin's hook cannot wait for an agent. Make it async, and await another's ask_async.")
