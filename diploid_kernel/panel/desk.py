"""Takes the panel's messages and commands to the chat, and knows which are under way."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ..chat import commands
from ..chat.chat import Chat
from ..chat.commands.engines import attach
from ..chat.commands.table import Call
from ..chat.report import Report
from ..chat.request import Question, Request
from ..errand import Errand
from ..errors import LoginRequired, UsageError
from ..notebook import questions
from ..rpc import Json
from ..views.view import View
from ..wording import clip, quoting
from .state import open_questions, problem

T = TypeVar("T")

_FRAME = 1 / 60


class _PanelView(View):
    """All else reaches the panel through the journal, as a cell's turn does."""

    can_ask = True  # if the page is closed, the question waits until it is back

    def __init__(self, chat: Chat, show_status: Callable[[Json], None]) -> None:
        super().__init__()
        self._chat, self._show_status = chat, show_status

    def show(self, event: Json) -> None:
        running = self._chat.running
        if event["type"] == "status" and (running.turn if running else None) is self.turn:
            self._show_status(event)

    def ask(self, question: Question) -> None:
        questions.post(question)

    def sequel(self, *, text: bool) -> View:
        return _PanelView(self._chat, self._show_status)


class Desk:
    def __init__(self, chat: Chat, changed: Callable[[], None]) -> None:
        self._chat, self._changed = chat, changed
        self._view = View()
        self._prompts: dict[str, tuple[Request, asyncio.Task[None]]] = {}  # by message id, unmasked
        self._commands: set[asyncio.Task[Any]] = set()
        self._starting: asyncio.Task[None] | None = None
        self.problem: Json | None = None
        self.sheet: Json | None = None  # the answer to the last command that was typed

    def activity(self) -> Json:
        is_starting = self._starting and not self._starting.done()
        is_busy = bool(self._chat.running or self._prompts or self._commands)
        asked = open_questions()
        status = "waiting for your answer" if asked else self._view.status if is_busy or is_starting else ""
        queue = [
            {"id": key, "text": clip(each["text"], 500), "images": len(each["images"]), "due": self._is_due(key)}
            for key, each in self._chat.journal.state.queue.items()
        ]
        shown = {"questions": asked, "queue": queue, "problem": self.problem, "sheet": self.sheet}
        return {"busy": is_busy, "status": status, **shown}

    def note(self, event: Json) -> None:
        if event["type"] == "prompt":
            self._view, self.problem = View(), None
        elif "turn" in event:
            self._view.show(event)
        if event["type"] == "end" and not threading.main_thread().is_alive():
            self._hold_queue()

    def send(self, key: str, text: str, quote: str, images: list[Json]) -> None:
        """The message is in the journal when this returns."""
        if not text.strip():
            raise UsageError("Write a question first.")
        if self._is_due(key):
            return
        self._chat.refresh_settings(leniently=True)
        masker = self._chat.masker()
        if quote:  # it was not typed, and may hold a secret
            text = quoting(masker.data(quote).strip(), text)
        request = Request(text, images=images, message=key)
        task = asyncio.ensure_future(self._answer(request))  # first, so that a free chat never shows it as queued
        try:
            self._chat.journal.write({"type": "queued", "id": key, "text": masker.text(text), "images": images})
        except BaseException:
            task.cancel()
            raise
        self._prompts[key], self.sheet = (request, task), None

    async def wait_briefly(self, key: str) -> None:
        """For its turn to end: half a frame, and a whole one more if the reply is already coming."""
        if key in self._prompts:
            _, unfinished = await asyncio.wait([self._prompts[key][1]], timeout=_FRAME / 2)
            if unfinished and self._chat.running and self._chat.running.turn.parts:
                await asyncio.wait(unfinished, timeout=_FRAME)

    def resend(self, key: str) -> None:
        message = self._queued(key)
        if "[masked" in message["text"]:
            raise UsageError("A secret in it is masked in the journal. Edit it, and put the secret back.")
        self.send(key, message["text"], "", message["images"])

    def take_back(self, key: str) -> Json:
        message = self._queued(key)
        self._chat.journal.write({"type": "unqueued", "id": key})
        request, task = self._prompts.pop(key, (None, None))
        if task:
            task.cancel()
        return {"text": request.text if request else message["text"], "images": message["images"]}

    async def command(self, line: str) -> Json | None:
        """Its report, unless it became a turn."""
        found, task = commands.find(line), asyncio.current_task()
        assert task
        self._commands.add(task)
        self._changed()
        try:
            result = await self._errand(lambda errand: self._chat.respond(Request(line, is_command=True), errand))
        except asyncio.CancelledError:
            raise UsageError(f"{line.split()[0]} was stopped.") from None
        finally:
            self._commands.discard(task)
        if self._starting and found and (found.waits or found.name in ("restart", "trust", "config")):
            self.start_engine()
        return result.live() if isinstance(result, Report) else None

    def start_engine(self) -> None:
        """Ahead of the first prompt. It does not hold the chat, so a replay need not wait."""
        if not self._chat.exclusive.locked() and (not self._starting or self._starting.done()):
            self._view, self.problem = View(), None
            self._starting = asyncio.ensure_future(self._start_engine())

    def stop(self) -> None:
        if self._chat.running:
            self._chat.running.stop()
        else:
            for task in self._commands:
                task.cancel()

    def _hold_queue(self) -> None:
        """The kernel is shutting down and has stopped the turn. What waits must not go in its last moments."""
        for key, (_, task) in self._prompts.items():
            if key in self._chat.journal.state.queue:
                task.cancel()

    async def _start_engine(self) -> None:
        chat = self._chat
        try:
            chat.refresh_settings()
            if not chat.engines.running(chat.target().engine, chat.journal.state.session):
                await self._errand(lambda errand: attach(Call(chat, "", errand)))
        except Exception as error:
            self.problem = problem(error, chat)
        self._changed()

    async def _answer(self, request: Request) -> None:
        try:
            await self._errand(lambda errand: self._chat.respond(request, errand))
        except Exception as error:
            head = self._chat.journal.state.session.head
            is_shown = head and head.error == str(error) and head.sent and not isinstance(error, LoginRequired)
            self.problem = None if is_shown else problem(error, self._chat)
        finally:
            self._prompts.pop(request.message, None)

    async def _errand(self, work: Callable[[Errand], Awaitable[T]]) -> T:
        errand = Errand(self._chat, _PanelView(self._chat, self._show_status))
        errand.on_interrupt = self.stop
        try:
            return await work(errand)
        finally:
            errand.finish()
            self._changed()

    def _show_status(self, event: Json) -> None:
        self._view.show(event)

    def _is_due(self, key: str) -> bool:
        """A bridge sends its own messages, with no more rights than their senders have."""
        return key in self._prompts or "bridge" in self._chat.journal.state.queue.get(key, ())

    def _queued(self, key: str) -> Json:
        if not (message := self._chat.journal.state.queue.get(key)):
            raise UsageError("That one has been sent already.")
        return message
