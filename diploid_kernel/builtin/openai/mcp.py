"""The part of MCP that a client needs to list and call tools."""

import asyncio
from contextlib import suppress

from ... import __version__
from ...rpc import INTERNAL_ERROR, Json, RpcError
from .links import HttpLink, Link, StdioLink

_LISTING_SECONDS = 30
_GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "diploid-openai", "version": __version__},
}


class McpServer:
    def __init__(self, config: Json, folder: str | None) -> None:
        self.name: str = config["name"]
        self._config = config
        self._folder = folder
        self._link: Link | None = None

    async def list_tools(self) -> list[Json]:
        """Connects when needed: the first time, and after the server has exited or forgotten us."""
        try:
            async with asyncio.timeout(_LISTING_SECONDS):
                if self._link:
                    with suppress(RpcError):
                        return await _list_tools(self._link)
                    await self.close()
                self._link = await self._connect()
                return await _list_tools(self._link)
        except TimeoutError:
            raise RpcError(INTERNAL_ERROR, f"no answer in {_LISTING_SECONDS} seconds") from None

    async def call(self, tool: str, arguments: Json) -> Json:
        assert self._link
        params = {"name": tool, "arguments": arguments}
        return await self._link.peer.request("tools/call", params, withdraw="notifications/cancelled") or {}

    async def close(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()

    async def _connect(self) -> Link:
        link = await self._open_link()
        try:
            link.version = (await link.peer.request("initialize", _GREETING))["protocolVersion"]
        except BaseException:
            await link.close()
            raise
        link.peer.notify("notifications/initialized", {})
        return link

    async def _open_link(self) -> Link:
        kind = self._config.get("type", "stdio")
        if kind == "http":
            return HttpLink(self._config)
        if kind == "stdio":
            return await StdioLink.start(self._config, self._folder)
        raise RpcError(INTERNAL_ERROR, f"this engine speaks http and stdio, and not {kind}")


async def _list_tools(link: Link) -> list[Json]:
    page = await link.peer.request("tools/list", {})
    tools = list(page["tools"])
    while cursor := page.get("nextCursor"):
        page = await link.peer.request("tools/list", {"cursor": cursor})
        tools += page["tools"]
    return tools
