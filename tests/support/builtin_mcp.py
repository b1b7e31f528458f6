"""An MCP server on the official SDK. Run as a program, it speaks stdio."""

import asyncio
import base64
import os
import socket
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Image, MCPServer

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def tools():
    server = MCPServer("tools", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool()
    def plot() -> Image:
        return Image(data=base64.b64decode(PNG), format="png")

    @server.tool()
    def getenv(name: str) -> str:
        return os.environ.get(name, "unset")

    @server.tool()
    def crash() -> str:
        os._exit(1)

    @server.tool()
    async def wait(path: str) -> str:
        """Create a file, and remove it when cancelled."""
        Path(path).touch()
        try:
            return await asyncio.Future()
        finally:
            Path(path).unlink()

    return server


@asynccontextmanager
async def over_http(server, *, json_response=False):
    """Yields the server's entry for `session/new`."""
    app = server.streamable_http_app(json_response=json_response)

    async def guarded(scope, receive, send):
        assert scope["type"] != "http" or (b"authorization", b"Bearer pass") in scope["headers"]
        await app(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(guarded, log_level="critical", timeout_graceful_shutdown=1))
        serving = asyncio.create_task(web.serve([listener]))
        try:
            yield {
                "type": "http",
                "name": "kit",
                "url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp",
                "headers": [{"name": "Authorization", "value": "Bearer pass"}],
            }
        finally:
            web.should_exit = True
            await serving


if __name__ == "__main__":
    tools().run()
