"""`/room` in the command table. The rest of this package loads when it is first used."""

from ..chat.commands.table import Call, Rerun, command
from ..chat.report import Report

SETTING_UP = ("new", "seat", "unseat", "rule", "limit", "fork")


def _rerun(argument: str) -> Rerun:
    words = argument.lower().split()
    return "again" if len(words) < 2 else "choice" if words[0] in SETTING_UP else "shown"


@command(
    "room",
    "[ROOM | new|seat|unseat|rule|limit|fork ROOM … | ask|say|reply|approve|reject|interrupt|compact ROOM …]",
    complete=lambda chat: (*SETTING_UP, "ask", "say", "approve", "reject", *chat.rooms),
    rerun_for=_rerun,
    multiline=True,
)
async def room(call: Call) -> Report:
    """Set up a room of people, agents and functions, act in one, or show its trace"""
    from .words import run

    return await run(call)
