"""A chat: its journal, settings and engines, taking one request at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..acp.engine import Engine, default_engine
from ..bridges import commands as bridge_commands  # noqa: F401 - it adds its commands
from ..errors import SettingsError, UsageError
from ..journal.journal import Journal
from ..journal.turn import Turn
from ..lane import Lane
from ..masking import Masker, current_masker
from ..plugins import commands as plugin_commands  # noqa: F401 - likewise
from ..plugins.plugins import Plugins
from ..rooms import commands as room_commands  # noqa: F401 - likewise
from ..rpc import Json
from ..settings.layers import load_settings
from ..settings.schema import Settings
from ..tools.tool import Result, Tool
from ..work import commands as work_commands  # noqa: F401 - likewise
from ..work.tools import subagent_tools, wake_tool
from ..work.work import Background
from ..workspace.workspace import Workspace
from . import commands
from .approval import Approver
from .behalf import on_behalf
from .boards import Boards
from .briefing import Briefing, system_prompt
from .budget.budget import Budget
from .budget.compaction import Compaction
from .engine_turn import EngineTurn
from .engines import Engines
from .mind import Mind
from .mind_tools import memory_tools, skill_reader, skill_writer
from .recall import note_turn
from .report import Report
from .request import Audience, Request
from .runner import Runner
from .skillset import Skillset
from .target import Target, find_target
from .toolbox import Toolbox
from .turn import RunningTurn

if TYPE_CHECKING:
    from ..bridges.hub import Hub
    from ..memory.memory import Memory
    from ..rooms.chat import RoomChat


class Chat:
    def __init__(
        self,
        open_journal: Callable[[str], Journal],
        folder: Path,
        arguments: dict[str, Any],
        workspace: Workspace | None = None,
    ) -> None:
        """`open_journal` gets the identity's name. It is called on first use, so a new chat costs nothing."""
        self.folder = folder
        self.arguments = arguments
        self.settings = Settings()
        self.workspace = workspace
        self.toolbox = Toolbox(self._own_tools(), self._call_tool)
        self.engines = Engines(folder, self.toolbox, partial(system_prompt, self))
        self.skills = Skillset(self)
        self.compaction = Compaction(self)
        self.approver = Approver()
        self.boards = Boards()
        self.plugins = Plugins(self)
        self.work = Background(self)
        self.lane = workspace.lane(self) if workspace else Lane(self)
        self.hub: Hub | None = None  # once a bridge serves it
        self.rooms: dict[str, RoomChat] = {}
        self.people_waiting = 0
        self.last_active = 0.0
        self.running: RunningTurn | None = None
        self.last_request: Request | None = None
        self.exclusive = asyncio.Lock()
        self.on_reopen: list[Callable[[], None]] = []  # called when another identity's journal takes over
        self._open_journal = open_journal
        self._minds: dict[str, Mind] = {}  # one that was left stays open, with what a replay has not written yet
        self._switched = self._switched_tools()
        self._told: set[str] = set()
        self._default_engine: str | None = None

    @property
    def mind(self) -> Mind:
        return self._mind_of(self.settings.identity)

    @property
    def journal(self) -> Journal:
        return self.mind.journal

    @property
    def memory(self) -> "Memory":
        return self.mind.memory(self.settings.memory)

    @property
    def name(self) -> str:
        return self.journal.file.path.stem

    @property
    def under_way(self) -> list[RunningTurn]:
        """Its own turn, and the rounds of its rooms."""
        return [each.running for each in (self, *self.rooms.values()) if each.running]

    @property
    def is_for_outsiders(self) -> bool:
        """A bridge has opened it, so it is told nothing of the notebook unasked."""
        return bool(self.hub and self.hub.main is not self)

    def refresh_settings(self, *, leniently: bool = False) -> None:
        """Leniently, a faulty file leaves the settings as they were."""
        with suppress(SettingsError) if leniently else nullcontext():
            settings = load_settings(self.folder, self.arguments)
            if self.exclusive.locked() and self.mind.opened:  # a turn ends as whoever it began as
                settings = replace(settings, identity=self.settings.identity)
            self.become(settings.identity, settings)
            for tool, is_on in () if self.running else self._switched:
                self.toolbox.offer(tool, is_on=is_on(settings))

    def become(self, identity: str, settings: Settings | None = None) -> None:
        """Go on in that identity's chat. If it cannot be opened, nothing changes."""
        old = self._minds.get(self.settings.identity) if identity != self.settings.identity else None
        if old:
            old.leave_for(self._mind_of(identity))
        self.settings = settings or replace(self.settings, identity=identity)
        if old and old.opened:
            self.engines.detach_all()
            self.approver, self.last_request = Approver(), None
            for reopened in self.on_reopen:
                reopened()

    async def respond(self, request: Request, audience: Audience) -> Turn | Report:
        if request.is_command:
            return await commands.run(self, request.text, audience)
        if not request.text.strip():
            raise UsageError("The prompt is empty. Write a question, or see /help.")
        self.refresh_settings()
        return await (self._preview if request.dry_run else self.ask)(request, audience)

    async def ask(self, request: Request, audience: Audience) -> Turn:
        async with self.its_turn(audience):
            return await self.take_turn(request, audience)

    @asynccontextmanager
    async def its_turn(self, audience: Audience) -> AsyncIterator[None]:
        """Held by whoever moves the conversation on. Background work starts no turn while anyone waits here."""
        if self.exclusive.locked():
            audience.tell({"type": "status", "text": "waiting for the turn before"})
        self.people_waiting += 1
        try:
            await self.exclusive.acquire()
        finally:
            self.people_waiting -= 1
        try:
            yield
        finally:
            self.exclusive.release()

    async def take_turn(self, request: Request, audience: Audience) -> Turn:
        target = self.target(request.engine, request.model)
        if target.refusal:
            raise target.refusal
        self.plugins.refresh()
        self.work.courier.unattended = self.work.courier.unattended + 1 if request.work else 0
        self.last_request = request
        turn = await self.run(EngineTurn(self, request, target, on_behalf(audience, request.begun_by)))
        self.compaction.prepare(target, self.budget(target.engine))
        if not request.within:  # a room may hold it back, and memory would bring it to the other seats
            await note_turn(self, turn)
        return turn

    async def run(self, running: RunningTurn) -> Turn:
        self.running = running
        try:
            return await running.run()
        finally:
            self.plugins.end_turn(running.turn)
            self.running, self.last_active = None, time.time()
            self.journal.sync_soon()

    def variant(self, request: Request) -> str:
        """What else, beside its text and options, a recording of the request holds for."""
        return ""

    def budget(self, engine: Engine) -> Budget:
        return Budget(self.settings.budget, engine, self.journal.state)

    def target(self, engine: str | None = None, model: str | None = None) -> Target:
        return find_target(self, engine, model, self._default)

    def masker(self) -> Masker:
        named = (*self.settings.engines.values(), *self.settings.mcp.values())
        configured = {name: value for each in named for name, value in each.get("env", {}).items()}
        return current_masker(configured | (self.workspace.secrets() if self.workspace else {}))

    def choose(self, setting: str, value: Any, engine: Engine | None = None) -> None:
        """Keep a command's choice with the chat. Models and modes are kept for each engine."""
        key = f"{setting} {engine.key}" if engine else setting
        event = {"type": "choice", "key": key, "value": value, "over": getattr(self.settings, setting, None)}
        self.journal.write(current_masker().value(event))
        self.mind.chosen_here[key] = value

    def chosen(self, setting: str, engine: Engine | None = None) -> Any:
        """A choice holds until the setting that it overrode changes, or an argument names another."""
        key = f"{setting} {engine.key}" if engine else setting
        choice = self.journal.state.choices.get(key)
        if not choice or (setting in self.arguments and key not in self.mind.chosen_here):
            return None
        configured = current_masker().value(getattr(self.settings, setting, None))
        value = self.mind.chosen_here.get(key, choice["value"])
        return value if choice["over"] == configured and "[masked" not in str(value) else None

    def unheard(self, notices: Iterable[str]) -> list[str]:
        """Each is said only once."""
        new = [notice for notice in dict.fromkeys(notices) if notice not in self._told]
        self._told.update(new)
        return new

    def forget_default_engine(self) -> None:
        self._default_engine = None

    async def close(self) -> None:
        if self.hub and self.hub.main is self:
            await self.hub.close()
        await asyncio.gather(*(room.close() for room in self.rooms.values()))
        await self.work.close()
        if self.running:
            self.running.stop()
            await self.running.finished.wait()
        self.plugins.close()
        self.boards.close()
        await self.compaction.close()
        for mind in self._minds.values():
            await mind.close()
        await self.engines.stop_all()
        await self.toolbox.close()

    async def _call_tool(self, name: str, arguments: Json) -> Result:
        if not isinstance(self.running, EngineTurn):
            return Result("Tools work only during a turn, where the user can see them.", failed=True)
        return await self.running.call(name, arguments)

    async def _preview(self, request: Request, audience: Audience) -> Report:
        self.plugins.refresh()
        briefing = Briefing(self, request, self.target(request.engine, request.model), self.masker())
        await Runner(self, audience, self.masker).do(briefing.attach_mentions)
        return await briefing.preview()

    def _own_tools(self) -> list[Tool]:
        tools = [*memory_tools(self), skill_reader(self), *subagent_tools(self)]
        return [*self.workspace.tools(), *tools] if self.workspace else tools

    def _switched_tools(self) -> list[tuple[Tool, Callable[[Settings], bool]]]:
        return [
            (skill_writer(self), lambda settings: settings.learning),
            (wake_tool(self), lambda settings: settings.work.get("agent_wakes", False)),
        ]

    def _new_mind(self, name: str) -> Mind:
        return Mind(name, self._open_journal, self.folder, lambda text: self.masker().data(text))

    def _mind_of(self, name: str) -> Mind:
        if name not in self._minds:
            self._minds[name] = self._new_mind(name)
        return self._minds[name]

    def _default(self) -> str:
        if self._default_engine is None and not self.settings.engine:
            self._default_engine = default_engine()
        return self._default_engine or "starter"
