"""The audience of a request for which no thread waits: one from the panel, or background work."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .chat.report import Report
from .chat.request import Approve, Question
from .chat.sender import Sender
from .job import Job
from .journal.turn import Turn
from .rpc import Json
from .views.view import View

if TYPE_CHECKING:
    from .chat.chat import Chat

_TICK = 0.1


class Errand:
    """It drives its view from the background loop. After `finish` it can serve another request."""

    def __init__(self, chat: "Chat", view: View, approve: Approve | None = None) -> None:
        self._chat, self._view, self._approve = chat, view, approve
        self.on_interrupt: Callable[[], object] = self._stop_turn
        self.label = ""  # whose its questions are
        self._question: Question | None = None
        self._in_order = asyncio.Lock()
        self._jobs: dict[Job[Any], asyncio.Task[None]] = {}
        self._timer: asyncio.TimerHandle | None = None

    @property
    def can_ask(self) -> bool:
        return self._approve is not None or self._view.can_ask

    @property
    def sender(self) -> Sender | None:
        return self._view.sender

    @sender.setter
    def sender(self, sender: Sender | None) -> None:
        self._view.sender = sender

    def begin(self, turn: Turn) -> None:
        self._view.begin(turn, thoughts=bool(self._chat.chosen("thoughts")))
        if not self._timer:
            self._tick()

    def tell(self, event: Json) -> None:
        self._view.show(event)

    def ask(self, question: Question) -> None:
        question.title = f"{question.title} ({self.label})" if self.label else question.title
        if approve := self._approve:
            self.run(Job(lambda _: question.put_to(approve), anywhere=True))
        else:
            self._question = question
            self._view.ask(question)

    def run(self, job: Job[Any]) -> None:
        self._jobs[job] = asyncio.ensure_future(self._run(job))

    def sequel(self, *, text: bool = True) -> "Errand":
        view = self._view.sequel(text=text)
        view.sender = self.sender  # whatever a message sets going has no more rights than the message
        return Errand(self._chat, view, self._approve)

    def move_to(self, other: "Errand") -> None:
        """Go on in the other's place, with any question that is open."""
        old = self._view
        self._leave(None)
        self._view = other._view
        self._view.sender = old.sender
        if old.turn:
            self.begin(old.turn)
        if self._question and not self._question.decision.done():
            self._view.ask(self._question)

    def finish(self, report: Report | None = None) -> None:
        for job in self._jobs:
            job.outcome.cancel()
        self._leave(report)

    def _leave(self, report: Report | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._view.finish(report)

    def _stop_turn(self) -> None:
        if self._chat.running:
            self._chat.running.stop()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)
        if self._chat.lane.keeps_waiting(self._jobs):
            self._view.show({"type": "status", "text": "waiting for the running cell to finish"})
        self._view.tick()

    async def _run(self, job: Job[Any]) -> None:
        loop, over = asyncio.get_running_loop(), asyncio.Event()
        job.outcome.add_done_callback(lambda _: loop.call_soon_threadsafe(over.set))
        async with self._in_order:
            self._chat.lane.offer(job, lambda: self.on_interrupt())
            await over.wait()
        del self._jobs[job]
