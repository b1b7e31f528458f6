"""Asks the model about a rolling window of the world's lines, as often as the limits allow."""

import time
from collections import deque

from ...chat.chat import Chat
from ...chat.commands.sessions import start_session
from ...chat.request import Request
from ...chat.sender import Sender
from ...journal.turn import Turn
from ..hub import Hub
from ..remote import Remote
from . import speech
from .options import Options

_DAY = 24 * 60 * 60


class Thinker:
    def __init__(self, hub: Hub, chat: Chat, sender: Sender, options: Options) -> None:
        self._hub, self._chat, self._sender, self._options = hub, chat, sender, options
        self.alone = 0  # calls since anyone else did anything
        self.ended_at = 0.0
        self._window: deque[str] = deque(maxlen=options.window)
        self._untold = 0
        self._in_session: int | None = None  # how many lines the engine's session holds
        state, most = chat.journal.state, options.calls_per_day  # a restart renews neither the day's calls nor the goal
        newest = map(state.turns.get, range(max(state.last_turn - most, 0) + 1, state.last_turn + 1))
        self._calls = deque((turn.at for turn in newest if turn), maxlen=most)
        self.goal: str = state.choices.get("goal", {}).get("value", "")

    @property
    def calls_today(self) -> int:
        while self._calls and self._calls[0] < time.time() - _DAY:
            self._calls.popleft()
        return len(self._calls)

    @property
    def hindrance(self) -> str:
        if self.calls_today >= self._options.calls_per_day:
            return "reflexes only: calls_per_day is used up"
        return "asleep until something happens" if self.alone >= self._options.calls_alone else ""

    def see(self, line: str) -> None:
        self._window.append(line)
        self._untold += 1

    async def think(self) -> Turn:
        self.alone += 1
        self._calls.append(time.time())
        try:
            self._chat.refresh_settings()
            verbs = (intent for intent, _ in self._chat.mind.identity.persona().verbs)
            request = Request(speech.prompt(self._lines(), self.goal, verbs), context=[speech.INSTRUCTION])
            turn = await self._hub.respond(self._chat, request, Remote(self._hub, self._sender))
        finally:
            self.ended_at = time.monotonic()
        assert isinstance(turn, Turn)
        if (goal := dict(speech.directives(turn.text)).get("goal", "")[:300]) not in ("", self.goal):
            self._chat.choose("goal", goal)
            self.goal = goal
        return turn

    def _lines(self) -> list[str]:
        """A session gets only what is new. At twice the window, a fresh one starts from the window alone."""
        window, untold, self._untold = list(self._window), self._untold, 0
        if self._in_session is not None and self._in_session + max(untold, 1) <= 2 * self._options.window:
            self._in_session += max(untold, 1)
            return window[-untold:] if untold else []
        if self._chat.journal.state.session.head:
            start_session(self._chat, None)
        self._in_session = len(window)
        return window
