"""The audience of a request that was made in the panel, where no thread waits for it."""

import asyncio
from collections.abc import Callable
from typing import Any

from ..chat.request import Question
from ..job import Job
from ..journal.turn import Turn
from ..notebook import questions
from ..rpc import Json
from .main_thread import MainThread


class Errand:
    can_ask = True  # if the page is closed, the question waits until it is back

    def __init__(self, main: MainThread, show_status: Callable[[Json], None], began: Callable[[Turn], None]) -> None:
        self.turn: Turn | None = None
        self._main, self._show_status, self._began = main, show_status, began
        self._in_order = asyncio.Lock()
        self._jobs: dict[Job[Any], asyncio.Task[None]] = {}

    def begin(self, turn: Turn) -> None:
        self.turn = turn
        self._began(turn)

    def tell(self, event: Json) -> None:
        """The rest reaches the panel through the journal, as a cell's turn does."""
        if event["type"] == "status":
            self._show_status(event)

    def ask(self, question: Question) -> None:
        questions.post(question)

    def run(self, job: Job[Any]) -> None:
        self._jobs[job] = asyncio.ensure_future(self._run(job))

    def close(self) -> None:
        for job in self._jobs:
            job.outcome.cancel()

    async def _run(self, job: Job[Any]) -> None:
        loop, over = asyncio.get_running_loop(), asyncio.Event()
        job.outcome.add_done_callback(lambda _: loop.call_soon_threadsafe(over.set))
        async with self._in_order:
            if job.anywhere:
                loop.run_in_executor(None, job.run)
            else:
                self._main.offer(job)
            await over.wait()
        del self._jobs[job]
