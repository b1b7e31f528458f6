"""The commands that can run a program, touch a file or loosen a policy. Only the user may give them unasked."""

import re
from typing import TYPE_CHECKING

from ...acp.engine import presets
from ...errors import Refused
from ..approval import by_policy
from ..request import Audience

if TYPE_CHECKING:
    from ..chat import Chat

_ALWAYS, _UNLESS_LISTING = "", r"^(?!$|list$)"
_POWERFUL_WITH = {
    **dict.fromkeys(("trust", "login", "import", "export"), _ALWAYS),
    **dict.fromkeys(("config", "plugin", "mcp", "mode", "bridge", "engine"), _UNLESS_LISTING),
    **dict.fromkeys(("subagent", "plan"), r"--check|--assert"),
    "dispatch": r"^@",
    "skill": r"^(?!$|list$|show\s)",
    "identity": r"^create\s",
    "room": r"^(?:new|seat|rule|limit)\s",
}


def is_powerful(chat: "Chat", name: str, argument: str) -> bool:
    name, argument = name.lower(), argument.strip().lower()
    if name == "engine" and argument in {*presets(), *chat.settings.engines}:
        return False
    return name in _POWERFUL_WITH and bool(re.search(_POWERFUL_WITH[name], argument))


async def approve(chat: "Chat", name: str, argument: str, audience: Audience, *, is_ours: bool) -> None:
    """Raise unless a sender may give this command. Of an agent's own commands we cannot tell what they do."""
    if not audience.sender or (is_ours and not is_powerful(chat, name, argument)):
        return
    line = f"/{name} {argument}".strip()
    call = {"name": f"/{name}", "title": "Run a command", "kind": "execute", "input": {"command": line}}
    ruling = by_policy(call, chat.settings, asks=True, sender=audience.sender)
    decision, words = ruling or await chat.approver.by_person(call, audience)
    if decision == "deny":
        raise Refused(f"From a bridge, /{name} needs approval, and it was {words}.")
