"""/help: the commands by topic, and one of them in full."""

from ...errors import UsageError, suggest
from ...wording import one_line
from ..report import Block, Report, Table
from .info import agent_commands
from .table import COMMANDS, Call, command

_TOPICS = {
    "Start here": "help status engines engine models model login doctor panel",
    "Conversation": "stop continue new sessions resume branch history summarize export import metrics",
    "Memory": "remember recall memory promote demote forget identity",
    "Tools and plugins": "mcp skill plugin state",
    "Background work": "subagent subagents plan wake dispatch",
    "Other agents": "room bridge graceful-restart",
    "Settings": "config trust mode stream_thoughts restart",
}
_INTRODUCTION = "Ask in plain words, and attach a variable or a file with @name. For arguments, see /help COMMAND."


@command("help", "[COMMAND]", complete=lambda chat: (*COMMANDS, *chat.plugins.commands()))
async def help_(call: Call) -> Report:
    """List the commands, or show what one takes"""
    known, theirs = COMMANDS | call.chat.plugins.commands(), agent_commands(call.chat)
    if name := call.argument.removeprefix("/"):
        if found := known.get(name) or known.get(name.lower()):
            return Report(f"/{found.name} {found.arguments}".strip(), found.summary)
        if name in theirs:
            return Report(f"/{name} is the agent's own.", theirs[name])
        nearest = suggest(f"/{name}", (f"/{each}" for each in known), otherwise="See /help.")
        raise UsageError(f"There is no command /{one_line(name)}. {nearest}")
    topics = {topic: names.split() for topic, names in _TOPICS.items()}
    topics["More"] = sorted(set(known).difference(*topics.values()))
    blocks: list[Block] = [_INTRODUCTION]
    for topic, names in topics.items():
        if rows := [(f"/{name}", known[name].summary) for name in names if name in known]:
            blocks += [f"{topic}:", Table(rows)]
    listed = one_line(", ".join(f"/{name}" for name in theirs), 1500)
    return Report(*blocks, listed and f"The agent's own: {listed}")
