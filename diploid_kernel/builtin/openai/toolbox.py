"""The tools of a session's MCP servers: offered to the model, and run with the client's permission."""

import asyncio
import json
import re
import uuid
from dataclasses import dataclass

from ...rpc import Json, RpcError
from ..session import text_of
from ..turn import Turn
from .completion import Call
from .mcp import McpServer


@dataclass
class Tool:
    server: McpServer
    definition: Json

    @property
    def name(self) -> str:
        return f"mcp__{self.server.name}__{self.definition['name']}"


class Toolbox:
    def __init__(self, servers: list[Json], folder: str | None) -> None:
        self._servers = [McpServer(server, folder) for server in servers]
        self.tools: dict[str, Tool] = {}

    async def refresh(self, turn: Turn) -> None:
        self.tools = {}
        for server in self._servers:
            try:
                definitions = await server.list_tools()
            except RpcError as error:
                turn.warn(f"The tools of the MCP server {server.name} are missing from this turn: {error}")
                continue
            for definition in definitions:
                tool = Tool(server, definition)
                self.tools[self._alias(tool.name)] = tool

    def declarations(self) -> list[Json]:
        return [
            {
                "type": "function",
                "function": {
                    "name": alias,
                    "description": tool.definition.get("description") or "",
                    "parameters": {"type": "object", "properties": {}} | tool.definition.get("inputSchema", {}),
                },
            }
            for alias, tool in self.tools.items()
        ]

    async def run(self, call: Call, turn: Turn) -> list[Json]:
        """The content blocks of the result. Whatever goes wrong is a result too, for the model to read."""
        tool = self._find(call.name)
        address = {"toolCallId": uuid.uuid4().hex}  # a model may use one id many times
        names = {"name": tool.name, "title": tool.definition["name"]} if tool else {"title": call.name}
        announcement = {**address, **names, "kind": "other", "status": "pending", "rawInput": call.parsed()}
        turn.update("tool_call", **announcement)
        result = _failure("The call was stopped.")
        try:
            result = await self._attempt(tool, call, announcement, turn)
        finally:
            blocks = _blocks(result)
            turn.update(
                "tool_call_update",
                **address,
                status="failed" if result.get("isError") else "completed",
                content=[{"type": "content", "content": block} for block in blocks],
            )
        return blocks

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers))

    async def _attempt(self, tool: Tool | None, call: Call, announcement: Json, turn: Turn) -> Json:
        if tool is None:
            return _failure(f"There is no tool {call.name}. The tools are: {', '.join(self.tools) or 'none'}.")
        if (arguments := call.parsed()) is None:
            return _failure(f"The arguments must be a valid JSON object, and were: {call.arguments[:400]}")
        try:
            if not await turn.permits(announcement):
                return _failure("The user denied this call. Do not try it again unless they ask.")
            turn.update("tool_call_update", toolCallId=announcement["toolCallId"], status="in_progress")
            return await tool.server.call(tool.definition["name"], arguments)
        except RpcError as error:
            return _failure(f"The call failed: {error}")

    def _find(self, name: str) -> Tool | None:
        """A prompt speaks of tools by their short names, so models call them by those too."""
        namesakes = [tool for tool in self.tools.values() if tool.definition["name"] == name]
        return self.tools.get(name) or (namesakes[0] if len(namesakes) == 1 else None)

    def _alias(self, name: str) -> str:
        """The API allows fewer characters in a name than MCP does, and at most 64."""
        alias = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
        return f"{alias[:58]}_{len(self.tools)}" if alias in self.tools else alias


def _failure(text: str) -> Json:
    return {"isError": True, "content": [{"type": "text", "text": text}]}


def _blocks(result: Json) -> list[Json]:
    if not result.get("content") and "structuredContent" in result:
        return [{"type": "text", "text": json.dumps(result["structuredContent"])}]
    return [
        block if block.get("type") == "image" else {"type": "text", "text": text_of(block)}
        for block in result.get("content") or []
    ]
