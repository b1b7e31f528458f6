"""Runs a command of ours, or passes one of the agent's own through."""

import re
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ...errors import EngineError, JournalError, UsageError, suggest
from ...journal.turn import Turn
from ...loop import within
from ..report import Report
from ..request import Audience, Request
from . import (  # noqa: F401 - each adds its commands
    doctor,
    engines,
    help,
    history,
    identity,
    info,
    mcp,
    memory,
    powers,
    sessions,
    settings,
    skills,
    transfer,
)
from .table import COMMANDS, Call, Command

if TYPE_CHECKING:
    from ..chat import Chat

_COMMAND = re.compile(r"/([\w:$-]+)(?:\s+(.*))?", re.S)
_ANNOUNCEMENT_WAIT = 1
_WAYS_OUT = ("help", "doctor", "stop")  # which nothing may block


def is_command(line: str) -> bool:
    """`/model x` is one; `/data/sales.csv looks odd` is a prompt."""
    return bool(_COMMAND.fullmatch(line.strip()))


def is_one_command(text: str) -> bool:
    """For text that may have several lines."""
    found = find(text)
    return is_command(text) and ("\n" not in text.strip() or bool(found and found.multiline))


def find(line: str, chat: "Chat | None" = None) -> Command | None:
    """With a chat, also among those of its plugins."""
    if not (match := _COMMAND.fullmatch(line.strip())):
        return None
    if not (found := COMMANDS.get(match[1].lower())) and chat:
        chat.refresh_settings(leniently=True)
        chat.plugins.refresh()
        return chat.plugins.commands().get(match[1])
    if found and found.rerun_for:
        return replace(found, rerun=found.rerun_for(match[2] or ""))
    return replace(found, rerun="again") if found and found.only_looks and found.only_looks(match[2] or "") else found


async def run(chat: "Chat", line: str, audience: Audience, *, is_rerun: bool = False) -> Report | Turn:
    found = find(line, chat)
    chat.refresh_settings(leniently=bool(found and found.name in _WAYS_OUT))
    if not found or found.name not in (*_WAYS_OUT, "plugin"):
        with suppress(JournalError):  # a command that needs the journal reports that
            chat.plugins.refresh()
        await chat.plugins.guard("before_command", line=line.strip())
    if not found:
        async with chat.its_turn(audience):
            await require_theirs(chat, line, audience)
            await powers.approve(chat, *parts(line), audience, is_ours=chat.skills.is_command(line))
            return await chat.take_turn(Request(line.strip(), is_command=True), audience)
    if (argument := parts(line)[1]) and not found.arguments:
        raise UsageError(f"/{found.name} takes nothing after it.")
    await powers.approve(chat, found.name, argument, audience, is_ours=True)
    async with chat.its_turn(audience) if found.waits else nullcontext():
        return await found.run(Call(chat, argument, audience, is_rerun))


async def require_theirs(chat: "Chat", line: str, audience: Audience) -> None:
    """Raise unless a skill or the agent has this command."""
    name, _ = parts(line)
    if chat.skills.is_command(line):
        return
    theirs: dict[str, str] = {}
    with suppress(EngineError, TimeoutError):
        connection = (await engines.attach(Call(chat, "", audience))).connection
        await within(_ANNOUNCEMENT_WAIT, connection.announced_commands.wait())
        theirs = connection.commands
    if name not in theirs:
        known = {*COMMANDS, *chat.plugins.commands(), *theirs, *chat.skills.catalogue().skills} - {name}
        nearest = suggest(f"/{name}", (f"/{each}" for each in sorted(known)), otherwise="See /help.")
        raise UsageError(f"There is no command /{name}. {nearest}")


def parts(line: str) -> tuple[str, str]:
    if not (match := _COMMAND.fullmatch(line.strip())):
        raise UsageError(f"{line.strip()[:40]!r} is not a command. A command starts with a slash; see /help.")
    return match[1], match[2] or ""
