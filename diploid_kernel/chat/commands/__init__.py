"""Runs a command of ours, or passes one of the agent's own through."""

import re
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from ...errors import EngineError, SettingsError, UsageError, suggest
from ...journal.turn import Turn
from ...loop import within
from ..report import Report
from ..request import Audience, Request
from . import doctor, engines, export, info, mcp, sessions, settings  # noqa: F401 - each adds its commands
from .table import COMMANDS, Call

if TYPE_CHECKING:
    from ..chat import Chat

_COMMAND = re.compile(r"/([\w:$-]+)(?:\s+(.*))?", re.S)
_ANNOUNCEMENT_WAIT = 1


def is_command(line: str) -> bool:
    """`/model x` is one; `/data/sales.csv looks odd` is a prompt."""
    return bool(_COMMAND.fullmatch(line.strip()))


async def run(chat: "Chat", line: str, audience: Audience) -> Report | Turn:
    if not (match := _COMMAND.fullmatch(line.strip())):
        raise UsageError(f"{line.strip()[:40]!r} is not a command. A command starts with a slash; see /help.")
    name, argument = match[1], match[2] or ""
    found = COMMANDS.get(name.lower())
    with suppress(SettingsError) if name in ("help", "doctor", "stop") else nullcontext():
        chat.refresh_settings()
    if not found:
        return await _pass_through(chat, name, line.strip(), audience)
    if argument and not found.arguments:
        raise UsageError(f"/{found.name} takes nothing after it.")
    async with chat.exclusive if found.waits else nullcontext():
        return await found.run(Call(chat, argument, audience))


async def _pass_through(chat: "Chat", name: str, line: str, audience: Audience) -> Turn:
    theirs: dict[str, str] = {}
    with suppress(EngineError, TimeoutError):
        async with chat.exclusive:
            connection = (await engines.attach(Call(chat, "", audience))).connection
        await within(_ANNOUNCEMENT_WAIT, connection.announced_commands.wait())
        theirs = connection.commands
    if name not in theirs:
        nearest = suggest(f"/{name}", (f"/{known}" for known in (*COMMANDS, *theirs)), otherwise="See /help.")
        raise UsageError(f"There is no command /{name}. {nearest}")
    return await chat.ask(Request(line, is_command=True), audience)
