"""One engine process that answers row after row, each as the first turn of a new chat."""

import asyncio
from contextlib import suppress
from pathlib import Path

from ..acp.engine import Engine
from ..chat.briefing import system_prompt
from ..chat.chat import Chat
from ..chat.engine_turn import EngineTurn
from ..chat.engines import Engines
from ..chat.request import Audience, Request
from ..chat.typed import OutputType
from ..errors import EngineError, EngineExited, EngineTimeout, LoginRequired
from ..identity.identity import Understudy
from ..journal.journal import Journal
from ..loop import within
from ..work.guards import ParentsGuards
from .blank import LiteralBriefing, NoFile
from .brief import Brief
from .row import STOPPED, Row

_MOST_SESSIONS = 100  # in an engine that cannot close them; then it is started again
_TIDYING = 5  # seconds


class _Engines(Engines):
    async def failed(self, engine: Engine, error: EngineError) -> None:
        """One row's failure says nothing of the next, so there is no waiting, and no needless restart."""
        if isinstance(error, EngineExited | EngineTimeout):
            await self.stop(engine.key)


class Seat:
    def __init__(self, brief: Brief, output: OutputType | None, parent: Chat | None) -> None:
        self._brief, self._output, self._key = brief, output, brief.target.engine.key
        chat = self._chat = Chat(lambda identity: Journal(Path("row"), NoFile), brief.folder, {})
        chat.settings = brief.settings
        chat.mind.identity = Understudy(brief.settings.identity, brief.standing)
        chat.toolbox.tools.clear()
        if parent:  # whose guards have seen the prompt already
            chat.plugins = ParentsGuards(chat, parent, ("before_tool",))
        chat.engines = _Engines(brief.folder, chat.toolbox, lambda engine: system_prompt(chat, engine))
        self._is_stopped = self._has_worked = False
        self._tidying: asyncio.Task[None] | None = None
        self._unclosed = 0
        self._undeleted: set[str] = set()  # sessions, also those of a process that has crashed

    async def answer(self, prompt: str, audience: Audience) -> Row:
        row = await self._take_turn(prompt, audience)
        # The prompt has not been sent, so a new process may have it.
        curable = EngineError if self._has_worked else EngineExited
        if row.is_fatal and isinstance(row.reply.error, curable) and not isinstance(row.reply.error, LoginRequired):
            await self.close()
            row = await self._take_turn(prompt, audience)
        self._has_worked |= not row.is_fatal
        return row

    def stop(self) -> None:
        self._is_stopped = True
        if self._chat.running:
            self._chat.running.stop()

    async def close(self) -> None:
        if self._tidying:
            await self._tidying
        await self._chat.close()

    async def _tidy(self) -> None:
        """Leave no session open, nor in the agent's own list of conversations."""
        engines = self._chat.engines
        engines.detach_all()
        if not (connection := engines.connections.get(self._key)) or not connection.process.running:
            self._unclosed = 0
            return

        async def discard() -> None:
            self._unclosed += len(connection.sessions) * (not connection.offers("close"))
            sessions, self._undeleted = {*self._undeleted, *connection.sessions}, set()
            for session in list(connection.sessions):
                await connection.release(session)
            for session in sessions if connection.offers("delete") else ():
                with suppress(EngineError):
                    await connection.control("session/delete", {"sessionId": session})

        try:
            await within(_TIDYING, discard())
        except TimeoutError:
            self._unclosed = _MOST_SESSIONS
        if self._unclosed >= _MOST_SESSIONS:
            self._unclosed = 0
            await engines.stop_all()

    async def _take_turn(self, prompt: str, audience: Audience) -> Row:
        chat, target, request = self._chat, self._brief.target, Request(prompt, output=self._output)
        if self._tidying:
            await self._tidying
        if self._is_stopped:
            return STOPPED
        chat.mind.opened = None
        running = chat.running = EngineTurn(chat, request, target, audience)
        running.briefing = LiteralBriefing(chat, request, target, chat.masker())
        try:
            await running.run()
            return Row.of(running.turn, None, self._brief.standing)
        except Exception as error:
            return Row.of(running.turn, error, self._brief.standing)
        finally:
            chat.running = None
            self._undeleted |= {link.id for link in chat.journal.state.session.links.values()}
            self._tidying = asyncio.ensure_future(self._tidy())  # the row need not wait for it to be kept
