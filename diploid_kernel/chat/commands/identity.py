"""/identity: who the agent is."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ...acp.engine import split_command
from ...errors import DiploidError, UsageError, suggest
from ...identity.identity import Identity, identity_names
from ...identity.persona import FILES
from ...textfiles import listing, typed_path
from ...wording import count
from ..report import Action, Report, Table
from .table import Call, command

if TYPE_CHECKING:
    from ..chat import Chat


def _words(chat: "Chat") -> Iterable[str]:
    return ("list", "create", *identity_names())


@command("identity", "[NAME | create NAME [FOLDER]]", complete=_words, rerun="choice")
async def identity(call: Call) -> Report:
    """List the identities, switch to one, or create one, perhaps from a persona's folder"""
    if call.argument in identity_names() and call.argument != "list":  # a name may hold spaces and quotes
        return await _switch(call, call.argument)
    match split_command(call.argument) if call.argument else []:
        case [] | ["list"]:
            return _listing(call.chat)
        case ["create" | "new", name]:
            return _create(call, Identity(name), None)
        case ["create" | "new", name, folder]:
            return _create(call, Identity(name), typed_path(call.chat.folder, folder))
        case ["switch" | "use", name] | [name] if name not in ("create", "new", "switch", "use"):
            return await _switch(call, name)
    raise UsageError("Use /identity, /identity NAME or /identity create NAME [FOLDER]. Quote a name that has spaces.")


def _listing(chat: "Chat") -> Report:
    rows, actions = [], []
    for name in sorted({*identity_names(), chat.settings.identity}):
        each, is_current = Identity(name), name == chat.settings.identity
        try:
            source = each.source
            files = ", ".join(Path(path).name for key, path in listing(source).items() if key in FILES) or "none"
        except DiploidError as error:
            source, files = each.folder, str(error)
        chats = count(len(list(each.folder.glob("chats/*.jsonl"))), "chat")
        rows.append(("●" * is_current, name, files, chats, str(source)))
        actions.append([] if is_current else [Action("Switch", f"/identity {name}")])
    return Report(Table(rows, ("", "Identity", "Persona", "Chats", "Folder"), actions), refresh="/identity")


def _create(call: Call, new: Identity, source: Path | None) -> Report:
    if source:
        source = (source.parent if source.is_file() else source).resolve()
    switch = f"Switch to it with /identity {new.name}."
    if new.has_persona:
        if source in (None, new.source) or call.is_rerun:
            return Report(f"{new.name} exists, with its persona in {new.source}. {switch}")
        raise UsageError(f"{new.name} has a persona already, in {new.source}. Choose another name.")
    if source and not listing(source).keys() & FILES:
        problem = f"{source} holds no SOUL.md, AGENTS.md or MEMORY.md."
        if call.is_rerun:
            return Report(problem)
        raise UsageError(f"{problem} Name a persona's folder.")
    new.create(source)
    where = f"is read from {source}, which is never changed" if source else f"is yours to write in {new.source}/SOUL.md"
    return Report(f"Created {new.name}. Its persona {where}. {switch}")


async def _switch(call: Call, name: str) -> Report:
    chat, names = call.chat, identity_names()
    if name not in (*names, chat.settings.identity) and not call.is_rerun:
        nearest = suggest(name, names)
        raise UsageError(f"There is no identity {name}. {nearest} To make it: /identity create {name}")
    async with chat.its_turn(call.audience):
        if name != chat.settings.identity:
            chat.become(name)
            chat.arguments["identity"] = name
            chat.refresh_settings()
            await chat.engines.stop_all()
    return Report(f"The identity is {name}, with its own persona, memory, skills and chat.")
