"""A chat: its journal, settings and engines, taking one request at a time."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from ..acp.engine import Engine, default_engine, presets, resolve
from ..errors import DiploidError, ReplayError, SettingsError, UsageError
from ..journal.journal import Journal
from ..journal.turn import Turn
from ..masking import Masker, current_masker
from ..rpc import Json
from ..settings.layers import load_settings
from ..settings.schema import Settings
from ..tools.tool import Result
from ..wording import count
from ..workspace.workspace import Workspace
from . import commands
from .approval import Approver
from .briefing import Briefing
from .engines import Engines, Target
from .report import Report, Verbatim
from .request import Audience, Request
from .runner import Runner
from .toolbox import Toolbox
from .turn import RunningTurn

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
        self.toolbox = Toolbox(workspace.tools() if workspace else [], self._call_tool)
        self.engines = Engines(folder, self.toolbox)
        self.approver = Approver()
        self.running: RunningTurn | None = None
        self.last_request: Request | None = None
        self.exclusive = asyncio.Lock()
        self.on_reopen: list[Callable[[], None]] = []  # called when another identity's journal takes over
        self._open_journal = open_journal
        self._journal: Journal | None = None
        self._chosen_here: dict[str, Any] = {}  # unmasked
        self._told: set[str] = set()
        self._default_engine: str | None = None
        self._sync_is_due = False

    @property
    def journal(self) -> Journal:
        if self._journal is None:
            self._journal = self._open_journal(self.settings.identity)
        return self._journal

    @property
    def name(self) -> str:
        return self.journal.file.path.stem

    def refresh_settings(self, *, leniently: bool = False) -> None:
        """Leniently, a faulty file leaves the settings as they were."""
        with suppress(SettingsError) if leniently else nullcontext():
            self.settings = load_settings(self.folder, self.arguments)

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
            return await self.running.run()
        finally:
            self.running = None
            self._sync_soon()

    def target(self, engine: str | None = None, model: str | None = None) -> Target:
        """Who answers next: what one request names, else what a command chose, else the settings."""
        settings = self.settings
        name = engine or self.chosen("engine") or settings.engine
        refusal: DiploidError | None = None
        if settings.replay == "only":
            refusal = ReplayError("This needs an engine, and none is started while replay is `only`.")
        elif "engines" in settings.withheld or (not name and "engine" in settings.withheld):
            refusal = SettingsError(
                f"{settings.project_file} names a command or an address, and is not trusted yet. "
                "Read it, then run `%agent /trust` or `diploid trust`."
            )
        usual = settings.engine or self._default()
        found = resolve(name or usual, settings.engines)
        is_usual = found.key == resolve(usual, settings.engines).key or not settings.engine
        model = model or self.chosen("model", found) or (settings.model if is_usual else None)
        mode = self.chosen("mode", found) or (settings.mode if is_usual else None)
        return Target(found, model, mode, settings.start_timeout, self.outside_servers(), refusal)

    def outside_servers(self) -> dict[str, Json]:
        def is_on(name: str, server: Json) -> bool:
            chosen = self.chosen(f"mcp {name}")
            return bool(server.get("enabled", True) if chosen is None else chosen)

        return {name: server for name, server in self.settings.mcp.items() if is_on(name, server)}

    def masker(self) -> Masker:
        named = (*self.settings.engines.values(), *self.settings.mcp.values())
        configured = {name: value for each in named for name, value in each.get("env", {}).items()}
        return current_masker(configured | (self.workspace.secrets() if self.workspace else {}))

    def choose(self, setting: str, value: Any, engine: Engine | None = None) -> None:
        """Keep a command's choice with the chat. Models and modes are kept for each engine."""
        key = f"{setting} {engine.key}" if engine else setting
        event = {"type": "choice", "key": key, "value": value, "over": getattr(self.settings, setting, None)}
        self.journal.write(current_masker().value(event))
        self._chosen_here[key] = value

    def chosen(self, setting: str, engine: Engine | None = None) -> Any:
        """A choice holds until the setting that it overrode changes, or an argument names another."""
        key = f"{setting} {engine.key}" if engine else setting
        choice = self.journal.state.choices.get(key)
        if not choice or (setting in self.arguments and key not in self._chosen_here):
            return None
        configured = current_masker().value(getattr(self.settings, setting, None))
        value = self._chosen_here.get(key, choice["value"])
        return value if choice["over"] == configured and "[masked" not in str(value) else None

    def notices(self, engine: Engine) -> Iterator[str]:
        """What the user should hear with this turn, and only once."""
        settings, state = self.settings, self.journal.state
        found = []
        if engine.name not in state.engines_used and engine.hint:
            found += [engine.hint, *(f"{e.install_advice}" for e in presets().values() if e.lacks_adapter)]
        if settings.withheld:
            names = ", ".join(settings.withheld)
            found.append(f"{settings.project_file} is not trusted, so these are ignored: {names}. See /trust.")
        if state.damaged_lines:
            found.append(f"Skipped {count(state.damaged_lines, 'damaged line')} in {self.journal.file.path}.")
        yield from (notice for notice in found if notice not in self._told)
        self._told.update(found)

    def forget_default_engine(self) -> None:
        self._default_engine = None

    async def close(self) -> None:
        if self.running:
            self.running.stop()
            await self.running.finished.wait()
        if self._journal:
            self._journal.file.close()
            self._journal = None
        await self.engines.stop_all()
        await self.toolbox.close()

    async def _call_tool(self, name: str, arguments: Json) -> Result:
        if not self.running:
            return Result("Tools work only during a turn, where the user can see them.", failed=True)
        return await self.running.call(name, arguments)

    async def _preview(self, request: Request, audience: Audience) -> Report:
        engine = self.target(request.engine, request.model).engine
        briefing = Briefing(self, request, engine, self.masker())
        await Runner(self, audience, self.masker).do(briefing.attach_mentions)
        return Report(*briefing.attached.notices, "Nothing was sent.", unsaved=[Verbatim(briefing.preview())])

    def _default(self) -> str:
        if self._default_engine is None and not self.settings.engine:
            self._default_engine = default_engine()
        return self._default_engine or "starter"

    def _sync_soon(self) -> None:
        def sync() -> None:
            self._sync_is_due = False
            if self._journal:
                self._journal.file.sync()

        if not self._sync_is_due:
            self._sync_is_due = True
            asyncio.get_running_loop().call_later(_SYNC_DELAY, sync)
