"""Gets the panel's jobs onto the kernel's main thread, between two cells.

A callback on the kernel's loop could not be interrupted, and would run in the middle of a cell that awaits.
So the kernel sends itself a silent request, which waits in line like any cell.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .. import serving
from ..job import Job
from ..loop import background_loop

_SERVE = f"__import__('sys').modules['{__name__}'].serve()"
_NOTICEABLE = 0.2  # seconds


class MainThread:
    def __init__(self, chat: object, kernel: Any, interrupted: Callable[[], object]) -> None:
        self.chat, self.thread = chat, threading.main_thread()
        self._kernel, self._interrupted = kernel, interrupted
        self._jobs: deque[tuple[Job[Any], float]] = deque()
        self._summons: asyncio.Task[None] | None = None

    @property
    def keeps_us_waiting(self) -> bool:
        now = time.monotonic()
        return any(not job.outcome.done() and now - since > _NOTICEABLE for job, since in self._jobs.copy())

    def offer(self, job: Job[Any]) -> None:
        self._jobs.append((job, time.monotonic()))
        serving.waiters.add(self)  # a cell that waits for our turn to end must do our jobs
        if not self._summons or self._summons.done():
            self._summons = asyncio.ensure_future(self._summon())

    def catch_up(self) -> None:
        try:
            while self._jobs:
                serving.run_for(self.chat, self._jobs.popleft()[0])
        except KeyboardInterrupt:
            background_loop().call_soon_threadsafe(self._interrupted)
            raise

    async def _summon(self) -> None:
        from jupyter_client.asynchronous.client import AsyncKernelClient

        client: Any = AsyncKernelClient()
        client.load_connection_info(self._kernel.parent.get_connection_info())
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        try:
            while self._jobs:  # behind a cell that fails, the request is aborted
                await client.execute(_SERVE, silent=True, allow_stdin=False, stop_on_error=False, reply=True)
        finally:
            client.shell_channel.stop()
            client.context.destroy(linger=0)


def serve() -> None:
    with suppress(KeyboardInterrupt):
        for waiter in list(serving.waiters):
            if isinstance(waiter, MainThread):
                waiter.catch_up()
