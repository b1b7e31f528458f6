"""/mcp: the agent's tools."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...errors import UsageError, suggest
from ...tools.tool import SERVER_NAME
from ..report import Report, Table
from ..target import outside_servers
from .table import Call, command

if TYPE_CHECKING:
    from ..chat import Chat


def _words(chat: "Chat") -> Iterable[str]:
    return ("list", "enable", "disable", "add", "remove")


@command(
    "mcp",
    "[list | enable NAME | disable NAME | add FUNCTION [--ask] | remove FUNCTION]",
    waits=True,
    complete=_words,
    rerun="choice",
)
async def mcp(call: Call) -> Report:
    """List the agent's tools, switch an outside MCP server, or make a function of yours a tool"""
    chat = call.chat
    match call.argument.split():
        case [] | ["list"]:
            return _listing(chat)
        case [("enable" | "disable") as verb, name]:
            if name not in chat.settings.mcp and not call.is_rerun:
                trust = " The project's are ignored until you /trust it." * ("mcp" in chat.settings.withheld)
                raise UsageError(f"The settings name no MCP server {name}. {suggest(name, chat.settings.mcp)}{trust}")
            chat.choose(f"mcp {name}", verb == "enable")
            return Report(f"{name} is {verb}d for this chat.")
        case ["add", name] | ["add", name, "--ask"]:
            variables = chat.workspace.variables() if chat.workspace else {}
            if name not in variables:
                raise UsageError(
                    f"There is no function {name}. {suggest(name, variables, otherwise='Define it first.')}"
                )
            tool = chat.toolbox.add(variables[name], asks=call.argument.endswith("--ask"))
            return Report(
                f"The agent can now call {tool.name}, {'once you approve' if tool.asks else 'without asking'}."
            )
        case ["remove", name]:
            added = chat.toolbox.tools.keys() - chat.toolbox.own
            if name not in added:
                raise UsageError(f"You have added no tool {name}. {suggest(name, added)}")
            del chat.toolbox.tools[name]
            return Report(f"{name} is no longer a tool.")
    raise UsageError("Use /mcp list, enable NAME, disable NAME, add FUNCTION or remove FUNCTION.")


def _listing(chat: "Chat") -> Report:
    enabled = outside_servers(chat)
    rows = [(SERVER_NAME, "on", ", ".join(chat.toolbox.tools))] if chat.toolbox.tools else []
    rows += [(name, "on" if name in enabled else "off", "its own") for name in chat.settings.mcp]
    return Report(Table(rows, ("Server", "State", "Tools")) if rows else "There are no MCP servers here.")
