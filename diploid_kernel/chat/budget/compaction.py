"""Decides when an engine's session is too full, and has a summary ready by the time that it is replaced."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...errors import DiploidError
from ...journal.session import Link
from ...journal.turn import Summary, Turn
from ...rpc import Json
from ..prompt import last_sent
from ..target import Target
from .budget import Budget
from .history import to_summarise
from .summaries import summarise

if TYPE_CHECKING:
    from ..chat import Chat

_FULL = 0.8  # of the window: from here the session is replaced, as soon as that needs no wait
_URGENT = 0.9  # from here it is replaced at once


class Compaction:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._writing: asyncio.Task[Summary] | None = None
        self._tried: Link | None = None

    def is_due(self, target: Target, budget: Budget, incoming: int = 0) -> bool:
        """Whether a prompt of `incoming` characters goes to a new session."""
        fullness = self._fullness(target, budget, incoming)
        return fullness >= _URGENT or (fullness >= _FULL and not self._uncovered(budget))

    def prepare(self, target: Target, budget: Budget) -> None:
        """After a turn: start on the summary that the next session needs. One try for each session."""
        if self._fullness(target, budget) >= _FULL and not self._is_writing:
            link = self._chat.journal.state.session.links[target.engine.key]
            if link is not self._tried and (last := self._uncovered(budget)):
                self._tried = link
                self._start(target, budget, last)

    async def fit(
        self, target: Target, budget: Budget, newest: Turn | None, known: Turn | None, tell: Callable[[Json], None]
    ) -> None:
        """Before a prompt: wait for a summary, if the turns that the session lacks do not fit without."""
        limit = budget.cap("history")
        if target.engine.small or not to_summarise(newest, known, limit):
            return
        await self._finish(tell)
        if last := to_summarise(newest, known, limit):
            try:
                await self.write(target, budget, last, tell)
            except DiploidError as error:
                tell({"type": "notice", "text": f"The earlier turns are left out, for want of a summary. {error}"})

    async def write(
        self, target: Target, budget: Budget, last: Turn, tell: Callable[[Json], None], focus: str = ""
    ) -> Summary:
        await self._finish(tell)
        writing = self._start(target, budget, last, focus)
        await self._finish(tell)  # a user who stops waiting does not waste the call
        return writing.result()

    async def close(self) -> None:
        if self._writing and self._is_writing:
            self._writing.cancel()
            await asyncio.wait([self._writing])

    @property
    def _is_writing(self) -> bool:
        return bool(self._writing and not self._writing.done())

    def _start(self, target: Target, budget: Budget, last: Turn, focus: str = "") -> asyncio.Task[Summary]:
        self._writing = asyncio.ensure_future(summarise(self._chat, self._chat.journal, target, budget, last, focus))
        # A failure that nobody waited for is met again, and reported, when the summary is needed.
        self._writing.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._writing

    async def _finish(self, tell: Callable[[Json], None]) -> None:
        if self._writing and self._is_writing:
            tell({"type": "status", "text": "summarising the conversation so far"})
            await asyncio.wait([self._writing])

    def _uncovered(self, budget: Budget) -> Turn | None:
        return to_summarise(last_sent(self._chat.journal.state.session.head), None, budget.cap("history"))

    def _fullness(self, target: Target, budget: Budget, incoming: int = 0) -> float:
        link = self._chat.journal.state.session.links.get(target.engine.key)
        if not link or target.engine.small:  # which trims its own context
            return 0
        gauge = link.gauge
        # The agent's own instructions can fill a small window, and another new session would be no emptier.
        has_grown = gauge.used - gauge.floor > budget.window / 10
        if link.how == "compacted" and not has_grown and gauge.characters - gauge.opening < budget.characters / 10:
            return 0
        return (gauge.tokens(budget.ratio) + incoming / budget.ratio) / budget.window
