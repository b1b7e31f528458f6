"""A chat's tools: our own, the user's functions, and outside MCP servers."""

import os
import shutil
from collections.abc import Awaitable, Callable, Mapping
from string import Template
from typing import TYPE_CHECKING, Any

from ..acp.engine import split_command
from ..errors import UsageError
from ..rpc import Json
from ..tools.tool import SERVER_NAME, Result, Tool

if TYPE_CHECKING:
    from ..tools.server import ToolServer

_ACTING_KINDS = ("execute", "edit", "delete", "move", "fetch")


class Toolbox:
    def __init__(self, own: list[Tool], call: Callable[[str, Json], Awaitable[Result]]) -> None:
        self.tools = {tool.name: tool for tool in own}
        self.own = frozenset(self.tools)
        self._call = call
        self._server: ToolServer | None = None

    @property
    def visits(self) -> int:
        return self._server.visits if self._server else 0

    def add(self, function: Callable[..., Any], *, asks: bool) -> Tool:
        tool = Tool(function, asks=asks)
        tool.check()
        if tool.name in self.own:
            raise UsageError(f"{tool.name} is one of our own tools. Give your function another name.")
        self.tools[tool.name] = tool
        return tool

    def offer(self, tool: Tool, *, is_on: bool) -> None:
        """One of our own that a setting switches."""
        self.own |= {tool.name}
        if is_on:
            self.tools[tool.name] = tool
        else:
            self.tools.pop(tool.name, None)

    def signature(self, outside: Mapping[str, Json]) -> str:
        """Agents read their tools once, so a session must be opened again when this changes."""
        return repr([outside, [name if name in self.own else tool.definition for name, tool in self.tools.items()]])

    def servers(self, outside: Mapping[str, Json], *, http: bool) -> list[Json]:
        found = [_outside_server(name, entry, http=http) for name, entry in outside.items()]
        if not self.tools:
            return found
        if self._server is None:
            from ..tools.server import ToolServer

            self._server = ToolServer(self.tools, self._call)
        return [self._server.address(http=http), *found]

    def serves(self, call: Json) -> bool:
        """Whether an agent's tool call is on its way to our server, which shows it and asks about it."""
        if name := call.get("name"):
            return any(name in _spellings(tool) for tool in self.tools)
        # A model can choose a shell command's title, but cannot give it our arguments and no others.
        tool = next((tool for name, tool in self.tools.items() if call.get("title") in _spellings(name)), None)
        if tool and isinstance(given := call.get("input"), dict):
            return given.keys() <= tool.parameters.keys() - {"command"}
        return tool is not None and call.get("kind") not in _ACTING_KINDS

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.close()


def _spellings(tool: str) -> tuple[str, ...]:
    prefixes = (f"mcp__{SERVER_NAME}__", f"mcp_{SERVER_NAME}_", f"{SERVER_NAME}_", f"{SERVER_NAME}/")
    return (*(prefix + tool for prefix in prefixes), f"{tool} ({SERVER_NAME} MCP Server)")


def _outside_server(name: str, entry: Json, *, http: bool) -> Json:
    def pairs(field: str) -> list[Json]:
        values = entry.get(field, {}).items()
        return [{"name": key, "value": Template(value).safe_substitute(os.environ)} for key, value in values]

    if "url" not in entry:
        program, *arguments = split_command(entry["command"])
        return {
            "name": name,
            "command": shutil.which(program) or program,
            "args": arguments,
            "env": pairs("env"),
        }
    if not http:
        raise UsageError(f"This engine cannot reach MCP servers over HTTP. Use /mcp disable {name}.")
    return {"type": "http", "name": name, "url": entry["url"], "headers": pairs("headers")}
