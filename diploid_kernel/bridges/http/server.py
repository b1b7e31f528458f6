"""The HTTP bridge and its paths."""

import os
from typing import ClassVar

from ...chat.request import Question
from ...home import home
from ...settings import values
from ..bridge import Bridge
from ..keys import shared_key
from ..web import LISTENER_OPTIONS, Listener
from . import chats, monitoring, rooms, tasks

_PORT = 4003
_ROUTES = {
    "/chat": chats.Message,
    "/command": chats.Command,
    "/switch-model": chats.SwitchModel,
    "/stop": chats.Stop,
    "/continue": chats.Continue,
    "/dispatch": chats.Dispatch,
    "/graceful-restart": chats.GracefulRestart,
    "/turns": chats.Turns,
    "/approvals/(\\w+)": chats.Approval,
    "/api/agent/dialogue": chats.Dialogue,
    "/api/tasks": tasks.Tasks,
    "/rooms/([^/]+)/acts": rooms.Acts,
    "/rooms/([^/]+)/events": rooms.Events,
    "/health": monitoring.Health,
    "/(?:metrics|prometheus)": monitoring.Metrics,
}


class HttpBridge(Bridge):
    name, title = "http", "HTTP"
    OPTIONS: ClassVar[dict[str, values.Parser]] = {**LISTENER_OPTIONS, "client_approves": values.yes_or_no}

    _listener: Listener | None = None

    async def start(self) -> None:
        self.key, self._key_place = shared_key("DIPLOID_API_KEY", home() / "api.key")
        self.questions: dict[str, Question] = {}
        self.notices: dict[str, str] = {}  # by chat, for its next reply
        routes = [(path, handler, {"bridge": self}) for path, handler in _ROUTES.items()]
        self._listener = Listener(routes, self.options, _PORT)

    async def stop(self) -> None:
        await super().stop()
        if self._listener:
            await self._listener.close()

    def status(self) -> str:
        return f"listening on {self._listener.url}, with the key in {self._key_place}" if self._listener else "starting"

    def restarted(self, place: str, text: str) -> None:
        self.notices[place] = text

    def post(self, question: Question) -> str:
        self.questions[key := os.urandom(16).hex()] = question
        question.decision.add_done_callback(lambda _: self.questions.pop(key))
        return key
