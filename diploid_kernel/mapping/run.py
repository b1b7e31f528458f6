"""Hands the missing rows to a pool and keeps each as it ends. On the background loop, no interrupt can cut in."""

import asyncio
from collections import deque
from dataclasses import asdict, replace

from ..chat.chat import Chat
from ..chat.report import Report
from ..chat.request import Audience, Request
from ..errors import DiploidError, EngineError, LimitReached, Refused, ReplayError
from ..journal.parts import ToolCall
from ..reply import Reply
from ..wording import count, one_line
from ..work.guards import screened
from .ledger import Ledger
from .pool import Pool
from .row import STOPPED, Row
from .tally import Tally

_HOPELESS = 10  # rows that the engine fails in the same words, with none that succeeded
_POLL = 1  # seconds
_LAST_ROWS = 2  # seconds for which rows that ended just before a stop may still arrive


class Run:
    def __init__(
        self,
        prompts: list[str],
        known: list[Reply | None],
        pool: Pool,
        ledger: Ledger | None,
        tally: Tally,
        chat: Chat,
    ) -> None:
        self.replies = [reply or STOPPED.reply for reply in known]
        self._prompts, self._pool, self._ledger, self._tally = prompts, pool, ledger, tally
        self._chat, self._masker = chat, chat.masker()
        self._waiting = deque(position for position, reply in enumerate(known) if reply is None)
        self._running: set[asyncio.Task[None]] = set()
        self._fatal: DiploidError | None = None
        self._first_failure: tuple[int, DiploidError] | None = None
        self._failed_alike = 0

    async def respond(self, request: Request, audience: Audience) -> Report:
        try:
            await self._hand_out(audience)
        finally:
            await asyncio.shield(self._wind_up())  # an interrupt now must not leave engines running
        if self._fatal:
            raise self._fatal
        if self._first_failure:
            position, error = self._first_failure
            self._tally.notes.append(f"Row {position} failed: {one_line(str(error), 200)} See each reply's .error.")
        if self._waiting:
            reason = self._tally.limit_reached
            self._tally.notes.append(f"{count(len(self._waiting), 'row')} did not start. {reason}")
            for position in self._waiting:
                self.replies[position] = Row.failed(LimitReached(reason), "not_started").reply
        return Report()

    async def _hand_out(self, audience: Audience) -> None:
        # Once rows have succeeded, those under way probably will too, and are being paid for.
        while not self._fatal or self._tally.answered:
            size = await self._pool.size()
            while self._waiting and len(self._running) < size and not (self._fatal or self._tally.limit_reached):
                self._running.add(asyncio.ensure_future(self._answer(self._waiting.popleft(), audience)))
            if not self._running:
                return
            ended, _ = await asyncio.wait(self._running, timeout=_POLL, return_when=asyncio.FIRST_COMPLETED)
            self._running -= ended
            for task in ended:
                task.result()

    async def _wind_up(self) -> None:
        await self._pool.close()
        if self._running:
            await asyncio.wait(self._running, timeout=_LAST_ROWS)
        for task in self._running:
            task.cancel()

    async def _answer(self, position: int, audience: Audience) -> None:
        try:
            row = await self._pool.answer(await screened(self._prompts[position], self._chat), audience)
        except Refused as refusal:
            row = Row.failed(refusal)
        row = replace(row, reply=self._masked(row.reply), files=self._masker.value(row.files))
        self.replies[position] = row.reply
        self._tally.add(row)
        if row.is_fatal:
            self._fatal = self._fatal or row.reply.error
        elif row.reply.error and row.has_ended:
            self._note_failure(position, row.reply.error)
        try:
            if self._ledger:
                self._ledger.keep(position, row)
        except ReplayError as error:
            self._fatal = self._fatal or error

    def _note_failure(self, position: int, error: DiploidError) -> None:
        self._first_failure = self._first_failure or (position, error)
        self._failed_alike += isinstance(error, EngineError) and str(error) == str(self._first_failure[1])
        if self._failed_alike == self._tally.done >= _HOPELESS and self._waiting:
            self._fatal = self._fatal or type(error)(f"The first {self._failed_alike} rows all failed alike. {error}")

    def _masked(self, reply: Reply) -> Reply:
        """A seat masks its own environment's secrets. Those of the caller's variables never travel there."""
        mask, error = self._masker, reply.error
        calls = [ToolCall(**mask.value(asdict(call))) for call in reply.tool_calls]
        if error:
            error = type(error)(*map(mask.value, error.args))
        return replace(reply, text=mask.text(reply.text), tool_calls=calls, error=error)
