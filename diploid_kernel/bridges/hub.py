"""The running bridges of a kernel or of `diploid serve`, and the chats that they reach."""

import asyncio
import time
from collections import ChainMap, Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..chat.chat import Chat
from ..chat.report import Report
from ..chat.request import Request
from ..errand import Errand
from ..errors import Unavailable, UsageError
from ..journal.journal import Journal, journal_path
from ..journal.turn import Turn
from ..loop import hurried
from ..settings.schema import BRIDGES
from ..tools.tool import Tool
from ..views.view import View
from .kinds import configured, kind

if TYPE_CHECKING:
    from .bridge import Bridge

T = TypeVar("T")
_Key = tuple[str, str]  # a chat's identity and name

MOST_UNDER_WAY = 256  # requests, running or waiting
MOST_OPEN = 64  # chats, each with its engine; beyond that, those longest idle are closed
LONGEST_MESSAGE = 1_000_000  # characters
_LONGEST_NAME = 200


class Hub:
    def __init__(self, main: Chat) -> None:
        self.main, main.hub = main, self
        self.bridges: dict[str, Bridge] = {}
        self.log: Callable[[str], object] = lambda line: None
        self.restart: Callable[[str], None] | None = None  # only `diploid serve` can
        self.on_heard: Callable[[str, str], object] = lambda bridge, place: None
        self.is_draining = False
        self.started = time.time()
        self.outcomes: Counter[tuple[str, str]] = Counter()  # by bridge and how the turn ended
        self.totals: Counter[str] = Counter()
        self._chats: dict[_Key, Chat] = {}  # the one used last comes last
        self._closing: dict[_Key, asyncio.Task[None]] = {}
        self._under_way: Counter[Chat] = Counter()
        self._tools: list[Callable[[Chat], list[Tool]]] = []
        self._hurry = ExitStack()

    @property
    def has_panel(self) -> bool:
        return bool(self.main.workspace and self.main.workspace.has_panel)

    @property
    def chats(self) -> list[Chat]:
        return [self.main, *self._chats.values()]

    @property
    def under_way(self) -> int:
        return self._under_way.total()

    async def chat(self, name: str | None = None, *, identity: str | None = None, folder: Path | None = None) -> Chat:
        """Without a name, the notebook's own. Use it at once, or ask again: an idle chat may be closed."""
        identity = identity or self.main.settings.identity
        if name is None or (
            self.main.mind.opened and (identity, name) == (self.main.settings.identity, self.main.name)
        ):
            return self.main
        if not name.strip() or len(name) > _LONGEST_NAME:
            raise UsageError(f"A chat's name has 1 to {_LONGEST_NAME} characters.")
        key = (identity, name)
        if closing := self._closing.get(key):
            await asyncio.wait([closing])
        chat = self._chats[key] = self._chats.pop(key) if key in self._chats else self._open(*key, folder)
        if folder and folder != chat.folder:
            raise UsageError(f"The chat {name} works in {chat.folder}. For another folder, use another chat.")
        self._close_idle(keep=MOST_OPEN, but=chat)
        return chat

    async def respond(self, chat: Chat, request: Request, view: View) -> Turn | Report:
        """The one way in for a message or a command. The view is told of all that follows, and is finished."""
        if len(request.text) > LONGEST_MESSAGE:
            raise UsageError(f"A message may have {LONGEST_MESSAGE:,} characters.")
        is_way_out = request.is_command and request.text.split()[0] == "/stop"
        return await self.carry_out(chat, view, lambda errand: chat.respond(request, errand), urgent=is_way_out)

    async def carry_out(
        self, chat: Chat, view: View, work: Callable[[Errand], Awaitable[T]], *, urgent: bool = False
    ) -> T:
        if not urgent:
            self.check_available()
        errand, result = Errand(chat, view), None
        self._under_way[chat] += 1
        try:
            result = await work(errand)
            return result
        finally:
            self._under_way -= Counter([chat])
            errand.finish(result if isinstance(result, Report) else None)
            if (turn := view.turn) and view.sender:
                self.outcomes[view.sender.bridge, turn.stop_reason or "interrupted"] += 1
                usage = turn.usage
                self.totals.update({"input": usage.input_tokens or 0, "output": usage.output_tokens or 0})
                self.totals["milliseconds"] += round(turn.seconds * 1000)

    def check_available(self) -> None:
        """Call it before a message is acknowledged, so that its sender keeps it and tries again."""
        if self.is_draining:
            raise Unavailable("It is restarting. Send this again in a moment.")
        if self.under_way >= MOST_UNDER_WAY:
            raise Unavailable(f"{MOST_UNDER_WAY} requests are under way. Send this again in a moment.")

    def heard_from(self, bridge: "Bridge", place: str) -> None:
        """After a restart of `diploid serve`, the bridge's `restarted` gets the places heard from lately."""
        self.on_heard(bridge.name, place)

    def mirror(self, text: str) -> None:
        for bridge in self.bridges.values():
            bridge.mirror(self.main.masker().data(text))

    def offer(self, tools: Callable[[Chat], list[Tool]], *, is_on: bool = True) -> None:
        self._tools = [each for each in self._tools if each != tools] + [tools] * is_on
        for chat in self.chats:
            for tool in tools(chat):
                chat.toolbox.offer(tool, is_on=is_on)

    async def start(self, name: str, **overrides: Any) -> "Bridge":
        if name in self.bridges:
            return self.bridges[name]
        self.main.refresh_settings()
        bridge = self.bridges[name] = kind(name)(self, configured(self.main.settings).get(name, {}) | overrides)
        try:
            await bridge.start()
        except BaseException:
            await self.stop(name)
            raise
        if self.main.workspace:  # from now on, since even taking a message in needs the GIL
            self._hurry.enter_context(hurried())
        self.offer(bridge.tools)
        _prepare(self.main)
        bridge.note(bridge.status())
        return bridge

    async def stop(self, name: str) -> None:
        if bridge := self.bridges.pop(name, None):
            if bridge.tools in self._tools:
                self.offer(bridge.tools, is_on=False)
            await bridge.stop()
            if not self.bridges:
                self._hurry.close()
            self._close_idle(keep=0)  # so that another process can take them over
            await asyncio.gather(*self._closing.values())
            self.main.boards.changed()

    async def drain(self, seconds: float) -> None:
        """Take nothing new, let what is under way end, and then stop what is left."""
        self.is_draining, deadline = True, time.monotonic() + seconds
        while time.monotonic() < deadline and (self.under_way or any(map(_is_working, self.chats))):
            await asyncio.sleep(0.05)
        deadline = time.monotonic() + 10
        while self.under_way and time.monotonic() < deadline:
            for chat in {*self.chats, *self._under_way}:
                for running in chat.under_way:
                    running.stop()
            await asyncio.sleep(0.05)

    async def close(self) -> None:
        for name in reversed(BRIDGES):  # Telegram is still there to mirror the last words to other agents
            await self.stop(name)
        chats, self._chats = self._chats, {}
        await asyncio.gather(*(chat.close() for chat in chats.values()), *self._closing.values())

    def _open(self, identity: str, name: str, folder: Path | None) -> Chat:
        main = self.main
        arguments = cast(dict[str, Any], ChainMap({"identity": identity}, main.arguments))  # a later /config counts too
        chat = Chat(lambda each: Journal(journal_path(each, name)), folder or main.folder, arguments, main.workspace)
        chat.hub = self
        chat.refresh_settings(leniently=True)
        for tool in (tool for tools in self._tools for tool in tools(chat)):
            chat.toolbox.offer(tool, is_on=True)
        return chat

    def _close_idle(self, keep: int, but: Chat | None = None) -> None:
        def is_idle(chat: Chat) -> bool:
            return chat is not but and chat not in self._under_way and not _is_working(chat) and not chat.work.live

        idle = [key for key, chat in self._chats.items() if is_idle(chat)] if len(self._chats) > keep else []
        for key in idle[: len(self._chats) - keep]:
            self._closing[key] = asyncio.ensure_future(self._close(key, self._chats.pop(key)))

    async def _close(self, key: _Key, chat: Chat) -> None:
        try:
            await chat.close()
        finally:
            del self._closing[key]


def _prepare(chat: Chat) -> None:
    """Load now what a turn needs. Beside a cell that computes, every file of an import waits for the GIL."""
    if chat.workspace:
        for module in ("..tools.server", "..memory.memory"):
            import_module(module, __package__)
        for tool in chat.toolbox.tools.values():
            tool.check()


def _is_working(chat: Chat) -> bool:
    return bool(chat.under_way) or any(live.running for live in chat.work.live.values())
