"""/skill: what the agent has been taught."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...errors import UsageError
from ...skills.skill import skill_path, write_skill
from ...textfiles import read_text
from ...wording import count, one_line
from ..report import Action, Report, Table, Verbatim
from .table import Call, command

if TYPE_CHECKING:
    from ..chat import Chat

_CREATE = re.compile(r"create\s+(?:--(identity|shared)\s+)?([^-\s]\S*)(?:\s+--(identity|shared)\b)?(?:\s+(.*))?", re.S)
_CHOICES = {"enable": True, "disable": False, "auto": "auto"}
_STATES = {
    "on": "is on: the agent has its instructions from the next message",
    "on demand": "is on demand: the agent gets it when a message or the task calls for it",
    "off": "is off in this chat",
}


def _words(chat: "Chat") -> Iterable[str]:
    return ("list", "show", "create", *_CHOICES)


@command(
    "skill",
    "[list | show NAME | enable NAME | disable NAME | auto NAME | create [--identity | --shared] NAME TEXT]",
    complete=_words,
    rerun="choice",
)
async def skill(call: Call) -> Report:
    """List the skills, switch one for this chat, or write one"""
    chat = call.chat
    if create := _CREATE.fullmatch(call.argument):
        return _create(call, create[1] or create[3] or "chat", create[2], create[4] or "")
    match call.argument.lower().split():
        case [] | ["list"]:
            return _listing(chat)
        case ["show", name] if not call.is_rerun or name in chat.skills.catalogue().skills:
            found = chat.skills.get(name)
            return Report(f"{found.name} is in {found.path}.", unsaved=[Verbatim(read_text(found.path))])
        case [verb, name] if call.is_rerun and name not in chat.skills.catalogue().skills:
            return Report(f"There is no skill {name} here.")
        case [verb, name] if verb in _CHOICES:
            found = chat.skills.get(name)
            chat.choose(f"skill {found.name}", _CHOICES[verb])
            return Report(f"{found.name} {_STATES[chat.skills.state(found)]}.")
    raise UsageError("Use /skill list, show NAME, enable NAME, disable NAME, auto NAME or create NAME TEXT.")


def _listing(chat: "Chat") -> Report:
    found = chat.skills.catalogue()
    rows, actions = [], []
    for name, each in sorted(found.skills.items()):
        state = chat.skills.state(each)
        rows.append((name, state, each.origin, chat.masker().data(one_line(each.description, 200))))
        verbs = [verb for verb, result in (("enable", "on"), ("disable", "off")) if result != state]
        actions.append([Action(verb.title(), f"/skill {verb} {name}") for verb in verbs])
    table = Table(rows, ("Skill", "State", "From", "Description"), actions)
    names = f"{count(len(rows), 'skill')}: {', '.join(f'{name} ({state})' for name, state, *_ in rows)}."
    return Report(names, *found.problems, unsaved=[table], refresh="/skill list")


def _create(call: Call, origin: str, name: str, text: str) -> Report:
    chat = call.chat
    path = skill_path(chat.skills.folder(origin), name)
    if not text:
        raise UsageError(f"Give its instructions after its name, or write them yourself in {path}.")
    text = chat.masker().data(text.replace("\r\n", "\n"))
    if not path.exists():
        write_skill(path, text)
    elif read_text(str(path)) != text and not call.is_rerun:
        raise UsageError(f"The skill {name} exists. Edit {path}, or choose another name.")
    created = chat.skills.get(name)
    hidden = f" A {created.origin} skill of that name takes its place." * (created.path != str(path))
    return Report(f"{created.name} {_STATES[chat.skills.state(created)]}. Edit it in {path}.{hidden}")
