"""A chat: its journal, settings and engines, taking one request at a time."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..acp.engine import Engine, default_engine
from ..errors import SettingsError, UsageError
from ..journal.journal import Journal
from ..journal.turn import Turn
from ..masking import Masker, current_masker
from ..rpc import Json
from ..settings.layers import load_settings
from ..settings.schema import Settings
from ..tools.tool import Result
from ..workspace.workspace import Workspace
from . import commands
from .approval import Approver
from .briefing import Briefing, system_prompt
from .budget.budget import Budget
from .budget.compaction import Compaction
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
    from ..memory.memory import Memory

_SYNC_DELAY = 0.5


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
        tools = [*(workspace.tools() if workspace else ()), *memory_tools(self), skill_reader(self)]
        self.toolbox = Toolbox(tools, self._call_tool)
        self.engines = Engines(folder, self.toolbox, partial(system_prompt, self))
        self.skills = Skillset(self)
        self.compaction = Compaction(self)
        self.approver = Approver()
        self.running: RunningTurn | None = None
        self.last_request: Request | None = None
        self.exclusive = asyncio.Lock()
        self.on_reopen: list[Callable[[], None]] = []  # called when another identity's journal takes over
        self._open_journal = open_journal
        self._minds: dict[str, Mind] = {}  # one that was left stays open, with what a replay has not written yet
        self._skill_writer = skill_writer(self)
        self._told: set[str] = set()
        self._default_engine: str | None = None
        self._sync_is_due = False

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

    def refresh_settings(self, *, leniently: bool = False) -> None:
        """Leniently, a faulty file leaves the settings as they were."""
        with suppress(SettingsError) if leniently else nullcontext():
            settings = load_settings(self.folder, self.arguments)
            if self.exclusive.locked() and self.mind.opened:  # a turn ends as whoever it began as
                settings = replace(settings, identity=self.settings.identity)
            self.become(settings.identity, settings)
            if not self.running:
                self.toolbox.offer(self._skill_writer, is_on=settings.learning)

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

    def its_turn(self, audience: Audience) -> asyncio.Lock:
        """Held by whoever moves the conversation on."""
        if self.exclusive.locked():
            audience.tell({"type": "status", "text": "waiting for the turn before"})
        return self.exclusive

    async def take_turn(self, request: Request, audience: Audience) -> Turn:
        target = self.target(request.engine, request.model)
        if target.refusal:
            raise target.refusal
        self.running, self.last_request = RunningTurn(self, request, target, audience), request
        try:
            turn = await self.running.run()
        finally:
            self.running = None
            self._sync_soon()
        self.compaction.prepare(target, self.budget(target.engine))
        await note_turn(self, turn)
        return turn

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
        if self.running:
            self.running.stop()
            await self.running.finished.wait()
        await self.compaction.close()
        for mind in self._minds.values():
            await mind.close()
        await self.engines.stop_all()
        await self.toolbox.close()

    async def _call_tool(self, name: str, arguments: Json) -> Result:
        if not self.running:
            return Result("Tools work only during a turn, where the user can see them.", failed=True)
        return await self.running.call(name, arguments)

    async def _preview(self, request: Request, audience: Audience) -> Report:
        briefing = Briefing(self, request, self.target(request.engine, request.model), self.masker())
        await Runner(self, audience, self.masker).do(briefing.attach_mentions)
        return await briefing.preview()

    def _mind_of(self, name: str) -> Mind:
        if name not in self._minds:
            self._minds[name] = Mind(name, self._open_journal, self.folder, lambda text: self.masker().data(text))
        return self._minds[name]

    def _default(self) -> str:
        if self._default_engine is None and not self.settings.engine:
            self._default_engine = default_engine()
        return self._default_engine or "starter"

    def _sync_soon(self) -> None:
        def sync() -> None:
            self._sync_is_due = False
            for mind in self._minds.values():
                if mind.opened:
                    mind.opened.file.sync()

        if not self._sync_is_due:
            self._sync_is_due = True
            asyncio.get_running_loop().call_later(_SYNC_DELAY, sync)
