"""MCP over HTTP, on a free loopback port and behind a token."""

import asyncio
import itertools
import os
import secrets
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from .. import __version__
from ..rpc import Json, Peer, decode, encode
from .tool import SERVER_NAME, Result, Tool

PROGRESS_INTERVAL = 2.0  # opencode gives up on a call that is silent for a minute
BODY_LIMIT = 16 * 2**20

_PROTOCOLS = ("2025-06-18", "2025-11-25", "2025-03-26", "2024-11-05")
_LOOPBACK = ("127.0.0.1", "localhost")


class ToolServer:
    def __init__(self, tools: dict[str, Tool], call: Callable[[str, Json], Awaitable[Result]]) -> None:
        self.token = secrets.token_urlsafe(24)
        self.visits = 0
        self.serving: dict[Peer, str] = {}  # each request under way, and its MCP session
        self._tools, self._call = tools, call
        self._gemini_sessions: set[str] = set()
        sockets = bind_sockets(0, "127.0.0.1")
        self.url = f"http://127.0.0.1:{sockets[0].getsockname()[1]}/mcp"
        application = Application([("/mcp", _Handler, {"server": self})], log_function=lambda handler: None)
        self._http = HTTPServer(application, max_body_size=BODY_LIMIT)
        self._http.add_sockets(sockets)

    def address(self, *, http: bool) -> Json:
        """How an agent reaches us, in ACP's words. The token is never on a command line."""
        if http:
            header = {"name": "Authorization", "value": f"Bearer {self.token}"}
            return {"type": "http", "name": SERVER_NAME, "url": self.url, "headers": [header]}
        arguments = ["-I", "-S", str(Path(__file__).with_name("relay.py")), self.url]
        variable = {"name": "DIPLOID_TOOLS_PASS", "value": self.token}
        return {"name": SERVER_NAME, "command": sys.executable, "args": arguments, "env": [variable]}

    def peer(self, send: Callable[[Json], None], session: str) -> Peer:
        async def initialize(params: Json) -> Json:
            if "gemini-cli" in str(params.get("clientInfo")):
                self._gemini_sessions.add(session)
            wanted = params.get("protocolVersion")
            return {
                "protocolVersion": wanted if wanted in _PROTOCOLS else _PROTOCOLS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER_NAME, "version": __version__},
                "instructions": "These tools work in the user's live Python session.",
            }

        async def ping(params: Json) -> Json:
            return {}

        async def list_tools(params: Json) -> Json:
            return {"tools": [tool.definition for tool in self._tools.values()]}

        async def call_tool(params: Json) -> Json:
            result = await self._call(str(params.get("name")), params.get("arguments") or {})
            if session in self._gemini_sessions:  # it tries text as JSON, and fails the call if that gives 42 or a list
                result = replace(result, text=f"Result:\n{result.text}")
            return result.for_mcp()

        return Peer(send, {"initialize": initialize, "ping": ping, "tools/list": list_tools, "tools/call": call_tool})

    async def close(self) -> None:
        self._http.stop()
        await self._http.close_all_connections()


class _Handler(RequestHandler):
    def initialize(self, server: ToolServer) -> None:
        self._server = server
        self._peer: Peer | None = None

    def prepare(self) -> None:
        # A web page can reach loopback too, but cannot hide where it comes from.
        origin = self.request.headers.get("Origin", self._server.url)
        if self.request.host_name not in _LOOPBACK or urlsplit(origin)[:2] != urlsplit(self._server.url)[:2]:
            raise HTTPError(403)
        given = self.request.headers.get("Authorization", "").encode()
        if not secrets.compare_digest(given, f"Bearer {self._server.token}".encode()):
            raise HTTPError(401)
        self._server.visits += 1

    async def post(self) -> None:
        if not (message := decode(self.request.body)):
            raise HTTPError(400)
        session = self.request.headers.get("Mcp-Session-Id", "")
        if "id" not in message or "method" not in message:
            for peer in [peer for peer, owner in self._server.serving.items() if owner == session]:
                peer.receive(message)
            self.set_status(202)
            return
        if message["method"] == "initialize":
            session = session or os.urandom(8).hex()
            self.set_header("Mcp-Session-Id", session)
        response: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._peer = self._server.peer(response.set_result, session)
        self._server.serving[self._peer] = session
        try:
            self._peer.receive(message)
            await self._respond(response, _progress_token(message))
        finally:
            del self._server.serving[self._peer]

    def on_connection_close(self) -> None:
        if self._peer:
            self._peer.close(ConnectionError())

    async def _respond(self, response: asyncio.Future[Json], progress_token: Any) -> None:
        """A quick answer is plain JSON; a slow one is a stream of progress that ends with it."""
        can_stream = "text/event-stream" in self.request.headers.get("Accept", "")
        await asyncio.wait([response], timeout=PROGRESS_INTERVAL / 4 if can_stream else None)
        if response.done():
            self.set_header("Content-Type", "application/json")
            self.write(encode(response.result()))
            return
        self.set_header("Content-Type", "text/event-stream")
        for step in itertools.count(1):
            if response.done():
                break
            params = {"progressToken": progress_token, "progress": step}
            progress = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
            self.write(b": working\n\n" if progress_token is None else _event(progress))
            self.flush().add_done_callback(lambda sent: sent.exception())
            await asyncio.wait([response], timeout=PROGRESS_INTERVAL)
        self.write(_event(response.result()))


def _event(message: Json) -> bytes:
    return b"event: message\ndata: " + encode(message) + b"\n"


def _progress_token(message: Json) -> Any:
    match message:
        case {"params": {"_meta": {"progressToken": token}}}:
            return token
    return None
