"""What the paths share: the key, the body's fields, and answering at once or as server-sent events."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ...chat.chat import Chat
from ...chat.request import Question
from ...chat.sender import Sender
from ...errors import DiploidError, Unavailable
from ...journal.turn import Turn
from ...rpc import Json
from ...views.view import View
from ..remote import Remote
from ..web import JsonHandler, Rejection, status_of

if TYPE_CHECKING:
    from .server import HttpBridge

T = TypeVar("T")

KEEP_ALIVE = 15  # seconds
_NOUNS = {str: "text", bool: "true or false", int: "a whole number", list: "a list"}
_UNTOLD = ("evidence", "sent", "end")


class Handler(JsonHandler):
    def initialize(self, bridge: "HttpBridge") -> None:
        self.bridge, self.hub = bridge, bridge.hub
        self.is_streaming = False
        self.gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def prepare(self) -> None:
        self.require_key(self.bridge.key)

    def on_connection_close(self) -> None:
        self.gone.set_result(None)

    def field(self, name: str, kind: type[T], default: T | None = None) -> T:
        """Without a default it is required."""
        if (value := self.body.get(name)) is None and default is None:
            raise Rejection(400, f"The body needs {name}.")
        if value is not None and type(value) is not kind:
            raise Rejection(400, f"{name} must be {_NOUNS[kind]}.")
        return default if value is None else value  # type: ignore[return-value]

    def number(self, name: str, default: str = "0") -> int:
        """From the query."""
        if not (word := self.get_query_argument(name, default)).isdecimal() or len(word) > 12:
            raise Rejection(400, f"{name} must be a whole number.")
        return int(word)

    @property
    def chat_id(self) -> str | None:
        given = self.body.get("chat_id", self.get_query_argument("chat_id", None))
        if given is not None and type(given) not in (str, int):
            raise Rejection(400, "chat_id must be text or a whole number.")
        return None if given is None else str(given)

    async def chat(self) -> Chat:
        return await self.hub.chat(self.chat_id)

    def folder(self) -> Path | None:
        """A request cannot lead the agent out of the folder that is served."""
        root, given = self.hub.main.folder, self.field("folder", str, "") or self.field("workspace", str, "")
        try:
            is_below = (folder := (root / given).resolve()).is_relative_to(root) and folder.is_dir()
        except (OSError, ValueError):
            is_below = False
        if not is_below:
            raise Rejection(400, f"folder must be one that is in {root}.")
        return folder if given else None

    async def answer(self, work: Callable[[View], Coroutine[Any, Any, Json]]) -> None:
        """The work goes on if the client leaves. Until its first event, a failure is the response's status."""
        wants_stream = self.field("stream", bool, "text/event-stream" in self.request.headers.get("Accept", ""))
        asks = self.field("approvals", bool, False)
        if asks and not wants_stream:
            raise Rejection(400, "approvals needs stream, since that is how a question reaches you.")
        if asks and not self.bridge.options.get("client_approves"):
            raise Rejection(403, "A client may approve its own calls only where the bridge has client_approves: true.")
        sender = self.bridge.sender(self.field("sender", str, "") or "a client")
        view = _Stream(self, asks, sender) if wants_stream else Remote(self.hub, sender)
        task = self.bridge.spawn(work(view))
        while not (await asyncio.wait([task], timeout=KEEP_ALIVE))[0]:
            if self.is_streaming:
                self.push(": working\n\n")
        error = Unavailable("The bridge has been stopped.") if task.cancelled() else task.exception()
        if self.is_streaming and isinstance(error, DiploidError):
            self.event("error", {"error": str(error), "type": type(error).__name__, "status": status_of(error)})
        elif error:
            raise error
        elif wants_stream:
            self.event("done", task.result())
        else:
            self.send(task.result())

    def event(self, name: str, data: Json, id: int | None = None) -> None:
        numbered = "" if id is None else f"id: {id}\n"
        self.push(f"event: {name}\n{numbered}data: {json.dumps(data)}\n\n")

    def push(self, text: str) -> None:
        if not self.is_streaming:
            self.is_streaming = True
            self.set_header("Content-Type", "text/event-stream")
            self.set_header("Cache-Control", "no-store")
        if not self.gone.done() and not self._finished:
            self.write(text)
            self.flush().add_done_callback(lambda sent: sent.exception())


class _Stream(Remote):
    def __init__(self, handler: Handler, asks: bool, sender: Sender) -> None:
        super().__init__(handler.hub, sender, asks_sender=asks)
        self._handler, self._asks = handler, asks

    def begin(self, turn: Turn, *, thoughts: bool) -> None:
        super().begin(turn, thoughts=thoughts)
        self._handler.event("turn", {"turn_number": turn.number, "session_number": turn.session})

    def show(self, event: Json) -> None:
        if self.turn and event["type"] not in _UNTOLD and (self.thoughts or event["type"] != "thought"):
            self._handler.event(event["type"], {name: event[name] for name in event if name not in ("type", "at")})

    def ask(self, question: Question) -> None:
        super().ask(question)
        if self._asks:
            shown = {name: getattr(question, name) for name in ("title", "detail", "tool", "always")}
            self._handler.event(
                "approval", {"id": self._handler.bridge.post(question), **self.hub.main.masker().value(shown)}
            )
            if not self.hub.has_panel:
                self._handler.gone.add_done_callback(lambda _: question.answer("deny"))
