"""A chat's running engines, and the way back into a conversation: resume, else load, else rebuild."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..acp.connection import Connection
from ..acp.engine import Engine
from ..errors import EngineError, EngineExited, EngineTimeout, LoginRequired, UsageError
from ..journal.journal import Journal
from ..journal.session import Session
from ..journal.turn import Turn
from ..rpc import Json
from ..wording import count, duration
from .attachment import Attachment, SystemPrompt
from .target import Target
from .toolbox import Toolbox

_LONGEST_BACKOFF = 30


_Attached = dict[tuple[str, int], Attachment]  # by engine and session


class Engines:
    def __init__(self, folder: Path, toolbox: Toolbox, system: Callable[[Engine], SystemPrompt]) -> None:
        self.folder, self._toolbox, self._system = folder, toolbox, system
        self._tools_given: dict[str, str] = {}
        self._visits_at_start: dict[str, int] = {}
        self.connections: dict[str, Connection] = {}
        self._attached: _Attached = {}
        self._attaching = asyncio.Lock()
        self._crashes: dict[str, list[float]] = {}

    def running(self, engine: Engine, session: Session) -> Attachment | None:
        found = self._attached.get((engine.key, session.number))
        if found and (connection := found.live.connection) is self.connections.get(engine.key):
            is_usable = connection.process.running and connection.engine == engine
            return found if is_usable and found.live.id in connection.sessions else None
        return None

    async def attach(self, target: Target, journal: Journal, tell: Callable[[Json], None]) -> Attachment:
        """Make the engine ready for the current session's next prompt. No model turn is spent."""
        attached = self._attached
        async with self._attaching:  # the panel starts the engine without holding the chat
            return await self._attach(target, journal, tell, attached)

    async def _attach(
        self, target: Target, journal: Journal, tell: Callable[[Json], None], attached: _Attached
    ) -> Attachment:
        session, key = journal.state.session, target.engine.key
        if self._tools_given.setdefault(key, tools := self._toolbox.signature(target.outside_servers)) != tools:
            self._tools_given[key] = tools
            await self.stop(key)
        found = self.running(target.engine, session)
        if found and not found.live.can_switch_model and found.live.connection.launch_model != target.model:
            await self.stop(key)
            found = None
        if not found:
            started = time.monotonic()
            connection = await self.connect(target, tell)
            session = journal.state.session  # a replay may have moved on meanwhile
            found = await self._reopen(connection, target, journal)
            found.seconds = round(time.monotonic() - started, 3)
            attached[key, session.number] = found
            await connection.release_all_but(found.live)
        if "mode" in found.live.selectors and (mode := target.mode or found.live.asking_mode) not in (None, found.mode):
            await found.live.select("mode", mode or "")
            found.mode = mode
        if found.live.can_switch_model:
            link = session.links.get(key)
            default = link.default_model if link else found.live.initial_model
            if target.model:
                await found.live.select("model", target.model)
            elif default:  # an earlier cell's --model does not carry over
                with suppress(UsageError):
                    await found.live.select("model", default)
        return found

    async def retire(self, engine: Engine, journal: Journal, how: str) -> None:
        """Give up the engine's session for the current one of ours. The next is made from the journal."""
        session = journal.state.session
        found = self.running(engine, session)
        journal.write({"type": "unlink", "session": session.number, "link": engine.key, "how": how})
        self._attached.pop((engine.key, session.number), None)
        if found:
            await found.live.connection.release(found.live.id)

    def detach_all(self) -> None:
        """The journal's links are no longer these: it has given them up, or another has taken over."""
        self._attached = {}

    async def connect(self, target: Target, tell: Callable[[Json], None]) -> Connection:
        if target.refusal:
            raise target.refusal
        engine = target.engine
        old = self.connections.get(engine.key)
        if old and old.process.running and old.engine == engine:
            return old
        await self.stop(engine.key)
        await self._back_off(engine, tell)
        tell({"type": "status", "text": f"starting {engine.name}"})
        connection = Connection(engine, target.model, self.folder, target.start_timeout)
        self.connections[engine.key], self._visits_at_start[engine.key] = connection, self._toolbox.visits
        try:
            await connection.initialize()
        except BaseException:
            await self.stop(engine.key)
            raise
        return connection

    def unused_tools_warning(self, attachment: Attachment) -> str:
        """Once, after an engine's first reply, by when it has had time to connect."""
        connection = attachment.live.connection
        engine, expected = connection.engine, "run_python" in self._toolbox.tools and connection.engine.takes_tools
        if not expected or self._visits_at_start.pop(engine.key, None) != self._toolbox.visits:
            return ""
        advice = connection.traits.tools_advice or "Check that it supports MCP servers."
        return f"{engine.name} has not connected to the kernel's tools, so it cannot use your variables. {advice}"

    def succeeded(self, engine: Engine) -> None:
        self._crashes.pop(engine.key, None)

    async def failed(self, engine: Engine, error: EngineError) -> None:
        """A new process also sees what the user does about it, such as setting a key."""
        if isinstance(error, EngineExited | EngineTimeout):
            self._crashes.setdefault(engine.key, []).append(time.monotonic())
        await self.stop(engine.key)

    async def stop(self, *keys: str) -> None:
        stopping = [self.connections.pop(key).process.stop() for key in keys if key in self.connections]
        await asyncio.gather(*stopping)

    async def stop_all(self) -> None:
        self._crashes.clear()
        await self.stop(*self.connections)

    async def _back_off(self, engine: Engine, tell: Callable[[Json], None]) -> None:
        crashes = self._crashes.get(engine.key, [])
        if len(crashes) < 2:
            return
        wait = crashes[-1] + min(2 ** (len(crashes) - 2), _LONGEST_BACKOFF) - time.monotonic()
        if wait > 0:
            reason = f"{engine.name} failed {count(len(crashes), 'time')} in a row"
            tell({"type": "status", "text": f"{reason}; starting it again in {duration(wait)}"})
            await asyncio.sleep(wait)

    async def _reopen(self, connection: Connection, target: Target, journal: Journal) -> Attachment:
        http = connection.accepts("mcpCapabilities", "http")
        servers = self._toolbox.servers(target.outside_servers, http=http) if target.engine.takes_tools else []
        system = self._system(target.engine) if connection.offers("systemPrompt") else SystemPrompt()
        for how, method, params, knows in self._ways_back(target, journal):
            if connection.offers(method):
                try:
                    live = await connection.open(method, servers, system.text, **params)
                    return Attachment(live, how, system, knows=knows)
                except LoginRequired:
                    raise
                except (EngineExited, EngineTimeout):  # a damaged session must not block the chat for good
                    await self.stop(target.engine.key)
                    connection = await self.connect(target, lambda status: None)
                    break
                except EngineError:
                    continue
        return Attachment(await connection.open("new", servers, system.text), "new", system)

    def _ways_back(self, target: Target, journal: Journal) -> list[tuple[str, str, dict[str, str], Turn | None]]:
        session, key = journal.state.session, target.engine.key
        base, own = session.base, session.links.get(key)
        link = journal.state.link_to_follow(key)
        if not link or link.cwd != str(self.folder) or link.fixed_model not in (None, target.model or ""):
            return []
        old = {"sessionId": link.id}
        if own:
            return [("resumed", "resume", old, own.knows), ("loaded", "load", old, own.knows)]
        if base and base.cursor and base.link == key and base.number >= link.since:  # else its cursor is another's
            return [("forked", "fork", {**old, "cursorId": base.cursor}, base)]
        return [("forked", "fork", old, base)] if link.last_sent is link.knows is base else []
