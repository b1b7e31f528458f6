"""One request, seen from the thread that made it: the chat works on the background loop, and this waits."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from . import serving
from .chat.chat import Chat
from .chat.report import Report
from .chat.request import Audience, Question, Request
from .chat.sender import Sender
from .errand import Errand
from .errors import DiploidError
from .job import Job
from .journal.turn import Turn
from .loop import background_loop
from .rpc import Json
from .views.view import View

_TICK = 0.05


class Responder(Protocol):
    async def respond(self, request: Request, audience: Audience) -> Turn | Report: ...


class Exchange:
    """Iterate over it, with `for` or `async for`, to get the reply's text. Leaving early stops the turn."""

    def __init__(
        self,
        chat: Chat,
        request: Request,
        view: View,
        approve: Callable[[Question], Any] | None = None,
        responder: Responder | None = None,
    ) -> None:
        self._respond = (responder or chat).respond
        self.chat, self._request, self._view, self._approve = chat, request, view, approve
        self._inbox: deque[Json | Callable[[], object]] = deque()
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._wake: Callable[[], object] = partial(self._bell.put, None)
        self._is_streaming = True  # else events wait for the next tick, and only work wakes the thread
        self._task: asyncio.Task[Turn | Report] | None = None
        self._job: Job[Any] | None = None
        self._in_job = threading.Lock()
        self._stopped = False
        self._texts: deque[str] = deque()
        self.thread: threading.Thread | None = None
        serving.refuse_from_within(chat)

    @property
    def can_ask(self) -> bool:
        return self._approve is not None or self._view.can_ask

    @property
    def sender(self) -> Sender | None:
        return self._view.sender

    @property
    def turn(self) -> Turn | None:
        return self._view.turn

    def begin(self, turn: Turn) -> None:
        self._view.begin(turn, thoughts=bool(self.chat.chosen("thoughts")))

    def sequel(self, *, text: bool = True) -> Errand:
        return Errand(self.chat, self._view, self._approve).sequel(text=text)

    def tell(self, event: Json | Callable[[], object]) -> None:
        with self._in_job:
            if self._job and isinstance(event, dict) and event["type"] == "status":
                # The view's own thread is busy with the job, and leaves the view alone until it is done.
                self._view.show(event)
                self._view.tick()
                return
        self._inbox.append(event)
        if self._is_streaming or callable(event):
            self._wake()

    def run(self, job: Job[Any]) -> None:
        self.tell(partial(self._run, job))

    def ask(self, question: Question) -> None:
        self.tell(partial(self._put, question))

    def catch_up(self) -> None:
        self._take(0)

    def result(self) -> Turn | Report:
        assert self._task
        if self._task.cancelled():
            raise DiploidError("The request was stopped before it began.")
        if isinstance(error := self._task.exception(), DiploidError):
            raise error.with_traceback(None) from None
        return self._task.result()

    def wait(self) -> Turn | Report:
        self._is_streaming = False
        for _ in self:
            pass
        return self.result()

    async def wait_async(self) -> Turn | Report:
        async for _ in self:
            pass
        return self.result()

    def __iter__(self) -> Iterator[str]:
        serving.refuse_on_the_loop()
        with _brief_interrupts():
            try:
                self._begin()
                while not self._is_over():
                    self._serve(_TICK)
                    yield from self._fresh_text()
            finally:
                self._finish()
        yield from self._fresh_text()
        self.result()

    async def __aiter__(self) -> AsyncGenerator[str, None]:
        loop, news = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the caller's loop has closed
                loop.call_soon_threadsafe(news.set)

        async def wait_for_news() -> None:
            timer = loop.call_later(_TICK, news.set)
            await news.wait()
            timer.cancel()
            news.clear()

        self._wake = wake
        try:
            self._begin()
            while not self._is_over() or self._texts:
                await wait_for_news()
                self._take(0)
                for text in self._fresh_text():
                    yield text
        except asyncio.CancelledError:
            self._stop()
            while not (self._task and self._task.done()):
                await wait_for_news()
            raise
        finally:
            self._finish()
        self.result()

    def _begin(self) -> None:
        self.thread = threading.current_thread()
        serving.waiters.add(self)
        background_loop().call_soon_threadsafe(self._start)

    def _start(self) -> asyncio.Task[Turn | Report]:
        if self._task is None:
            self._task = asyncio.ensure_future(self._answer())
            self._task.add_done_callback(lambda task: self.tell(lambda: None))
        return self._task

    async def _answer(self) -> Turn | Report:
        result = await self._respond(self._request, self)
        if self._request.settles and not self._stopped:
            await self.chat.work.settle()
        return result

    def _run(self, job: Job[Any]) -> None:
        if self._stopped:
            job.outcome.cancel()
        self._job = job
        try:
            serving.run_for(self.chat, job)
        finally:
            with self._in_job:
                self._job = None

    def _stop(self) -> None:
        self._stopped = True

        def cancel() -> None:
            running = self.chat.running
            if running and running.turn is self.turn:
                running.stop()
            else:
                self._start().cancel()

        background_loop().call_soon_threadsafe(cancel)

    def _is_over(self) -> bool:
        return self._task is not None and self._task.done() and not self._inbox

    def _serve(self, timeout: float) -> None:
        self._take(timeout)
        if not self._is_over():
            serving.serve_others(self)

    def _take(self, timeout: float) -> None:
        """Show and do all that has arrived."""
        with suppress(Empty):
            self._bell.get(timeout=0 if self._inbox else timeout)
            while True:
                self._bell.get_nowait()
        while self._inbox:
            if callable(item := self._inbox.popleft()):
                item()
            else:
                self._view.show(item)
                if item["type"] == "text":
                    self._texts.append(item["text"])
        if not self._is_over():
            self._view.tick()

    def _fresh_text(self) -> Iterator[str]:
        while self._texts:
            yield self._texts.popleft()

    def _put(self, question: Question) -> None:
        if question.decision.done():
            return
        if self._approve:
            question.put_to(self._approve)
        else:
            self._view.ask(question)

    def _finish(self) -> None:
        try:
            if not self._is_over():
                self._stop()
                while not self._is_over():
                    self._serve(_TICK)
        finally:
            serving.waiters.discard(self)
            task = self._task
            succeeded = task and task.done() and not task.cancelled() and not task.exception()
            result = task.result() if task and succeeded else None
            self._view.finish(result if isinstance(result, Report) else None)


@contextmanager
def _brief_interrupts() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt._render_traceback_ = lambda: ["Interrupted. The reply so far is kept."]  # type: ignore[attr-defined]
        interrupt.__context__ = None
        raise
