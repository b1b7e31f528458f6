"""Gets the jobs of the panel and of background work onto the kernel's main thread, between two cells.

A callback on the kernel's loop could not be interrupted, and would run in the middle of a cell that awaits.
So the kernel sends itself a silent request, which waits in line like any cell.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

from .. import serving
from ..job import Job
from ..lane import Lane
from ..loop import background_loop

_SERVE = f"__import__('sys').modules['{__name__}'].serve()"
_NOTICEABLE = 0.2  # seconds


class MainThread(Lane):
    def __init__(self, chat: object, kernel: Any) -> None:
        super().__init__(chat)
        self.thread, self._kernel = threading.main_thread(), kernel
        self._jobs: deque[tuple[Job[Any], float, Callable[[], object]]] = deque()
        self._summons: asyncio.Task[None] | None = None

    def keeps_waiting(self, jobs: Container[Job[Any]]) -> bool:
        now = time.monotonic()
        return any(job in jobs and now - since > _NOTICEABLE for job, since, _ in self._jobs.copy())

    def offer(self, job: Job[Any], interrupted: Callable[[], object]) -> None:
        if job.anywhere:
            return super().offer(job, interrupted)
        self._jobs.append((job, time.monotonic(), interrupted))
        serving.waiters.add(self)  # a cell that waits for our turn to end must do our jobs
        if not self._summons or self._summons.done():
            self._summons = asyncio.ensure_future(self._summon())

    def catch_up(self) -> None:
        while self._jobs:
            job, _, interrupted = self._jobs.popleft()
            try:
                serving.run_for(self.chat, job)
            except KeyboardInterrupt:
                background_loop().call_soon_threadsafe(interrupted)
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
            serving.waiters.discard(self)
            client.shell_channel.stop()
            client.context.destroy(linger=0)


def serve() -> None:
    with suppress(KeyboardInterrupt):
        for waiter in list(serving.waiters):
            if isinstance(waiter, MainThread):
                waiter.catch_up()
