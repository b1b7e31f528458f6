"""The commands that only the user may give unasked."""

import re
from typing import TYPE_CHECKING

from ...acp.engine import presets
from ...errors import Refused
from ..approval import by_policy
from ..request import Audience
from .table import COMMANDS

if TYPE_CHECKING:
    from ..chat import Chat

_ALWAYS, _UNLESS_LISTING = "", r"^(?!$|list$)"
# They can run a program, touch a file or loosen a policy.
_POWERFUL_WITH = {
    **dict.fromkeys(("trust", "login", "import", "export"), _ALWAYS),
    **dict.fromkeys(("config", "plugin", "mcp", "mode", "bridge", "engine", "identity"), _UNLESS_LISTING),
    **dict.fromkeys(("subagent", "plan"), r"--check|--assert"),
    "dispatch": r"^@",
    "skill": r"^(?!$|list$|show\s)",
    "room": r"^(?:new|seat|unseat|rule|limit|fork)\s",
}
# They reach into the user's own later turns. Some engines never ask, and a plugin's state may be its limit.
_LASTING_WITH = {
    **dict.fromkeys(("remember", "promote", "demote"), _ALWAYS),
    "engine": _UNLESS_LISTING,
    "state": r"\s",
}


def is_powerful(chat: "Chat", name: str, argument: str) -> bool:
    name, argument = name.lower(), argument.strip().lower()
    if name == "engine" and argument in {*presets(), *chat.settings.engines}:
        return False
    if name == "continue" and argument and (work := chat.work.all.get(argument.split()[0])):
        return any(each.check or each.assertion for each in (work, *chat.work.steps(work)))
    return _matches(_POWERFUL_WITH, name, argument)


async def approve(chat: "Chat", name: str, argument: str, audience: Audience, *, is_ours: bool) -> None:
    """Raise unless a sender may give this command. Of an agent's or a plugin's we cannot tell what they do."""
    if not audience.sender:
        return
    is_known = is_ours and (name in COMMANDS or name not in chat.plugins.commands())
    if not is_known or is_powerful(chat, name, argument) or _matches(_LASTING_WITH, name, argument.strip()):
        await require(chat, name, argument, audience)


async def require(chat: "Chat", name: str, argument: str, audience: Audience) -> None:
    """Raise unless the bridge's policy or a person allows it."""
    line = f"/{name} {argument}".strip()
    call = {"name": f"/{name}", "title": "Run a command", "kind": "execute", "input": {"command": line}}
    ruling = by_policy(call, chat.settings, asks=True, sender=audience.sender)
    decision, words = ruling or await chat.approver.by_person(call, audience)
    if decision == "deny":
        raise Refused(f"From a bridge, /{name} needs approval, and it was {words}.")


def _matches(patterns: dict[str, str], name: str, argument: str) -> bool:
    return name in patterns and bool(re.search(patterns[name], argument))
