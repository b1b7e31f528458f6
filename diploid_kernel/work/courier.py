"""Starts the turns that no person asked for, one at a time, within the limits, and never ahead of a person."""

import asyncio
import time
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING

from ..chat.commands.sessions import continuation
from ..chat.report import Report
from ..chat.request import Audience
from ..errors import DiploidError
from ..journal.turn import Turn
from ..journal.work import Work
from . import timing
from .live import Live
from .messages import message

if TYPE_CHECKING:
    from .work import Background

_HOUR = 3600


class Courier:
    def __init__(self, background: "Background") -> None:
        self._background, self._chat = background, background.chat
        self.unattended = 0  # turns in a row that no person asked for
        self._times: deque[float] = deque()
        self._last_wake = float("-inf")
        self._delivery: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._delivery and not self._delivery.done())

    def holds_back(self, work: Work) -> bool:
        limits, now = self._background.limits, time.monotonic()
        while self._times and now - self._times[0] > _HOUR:
            self._times.popleft()
        is_early = work.kind == "wake" and now - self._last_wake < limits["wake_interval"]
        return (is_early and work.due <= time.time()) or len(self._times) >= limits["turns_an_hour"]

    def look(self) -> None:
        for live in self._background.here():
            head = self._chat.journal.state.session.head
            if live.work.kind == "continue" and not (head and str(head.number) == live.work.text):
                self._background.update(live, status="stopped", told=True)  # the conversation has moved on
        if not self.is_busy and self._is_free():
            self._delivery = asyncio.ensure_future(self._deliver_next())

    async def deliver(self, live: Live, audience: Audience) -> Turn:
        """With the chat held. It is marked as told first, so that nothing can send it twice."""
        chat, work = self._chat, live.work
        if work.kind == "wake" and (due := timing.next_time(work)):
            self._background.update(live, due=due)
        else:
            self._background.update(live, status="finished" if work.is_open else work.status, told=True)
        request = continuation(chat) if work.kind == "continue" else message(live, self._background)
        chat.plugins.tell("on_wake", work=work)
        number = chat.journal.state.last_turn + 1
        try:
            return await chat.take_turn(replace(request, work=work.id), audience)
        finally:
            turn = chat.journal.state.turns.get(number)
            if work.told and work.kind != "continue" and not (turn and turn.sent):
                self._background.update(live, told=False)  # it now waits for /continue

    async def close(self) -> None:
        if self._delivery:
            self._delivery.cancel()
            await asyncio.wait([self._delivery])

    def _is_free(self) -> bool:
        return not self._chat.people_waiting and not self._chat.exclusive.locked()

    def _is_due(self, work: Work) -> bool:
        if work.kind in ("wake", "continue"):
            return timing.is_due(work, self._chat)
        return not work.is_open and not work.told

    async def _deliver_next(self) -> None:
        due = (live for live in self._background.here() if self._is_due(live.work) and not self.holds_back(live.work))
        if not self._is_free() or not (live := next(due, None)):
            return
        self._times.append(now := time.monotonic())
        self._last_wake = now if live.work.kind == "wake" else self._last_wake
        errand = live.shown_by = live.shown_by or live.origin.sequel()
        report, before = None, self._chat.journal.state.last_turn
        try:
            async with self._chat.exclusive:
                self._chat.refresh_settings(leniently=True)
                await self.deliver(live, errand)
        except DiploidError as error:
            untold = f"The agent was not told of {live.work.id}; /continue {live.work.id} tells it."
            words = f"{error} {untold}" if self._background.is_left(live.work) else str(error)
            if turn := self._chat.journal.state.turns.get(before + 1):
                turn.remarks.append(words)
            else:
                report = Report(words)
        finally:
            errand.finish(report)
            self._background.scheduler.poke()
