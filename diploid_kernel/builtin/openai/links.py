"""The two ways to reach an MCP server: streamable HTTP, and a child process."""

import asyncio
import os
import shutil
from abc import ABC, abstractmethod
from contextlib import suppress
from subprocess import PIPE
from typing import Self

import httpx

from ...rpc import INTERNAL_ERROR, Json, Peer, RpcError, decode, encode
from .web import cause, client_for, complaint, payloads

_GOODBYE_SECONDS = 1
_MAX_LINE = 2**30


class Link(ABC):
    def __init__(self) -> None:
        self.peer = Peer(self._send, requests={"ping": _pong})
        self.version: str | None = None

    @abstractmethod
    def _send(self, message: Json) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...


class HttpLink(Link):
    def __init__(self, config: Json) -> None:
        super().__init__()
        self._url: str = config["url"]
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        self._http = client_for(self._url, headers | _mapping(config.get("headers")))
        self._posts: dict[asyncio.Task[None], Json] = {}
        self._order = asyncio.Lock()

    def _send(self, message: Json) -> None:
        is_request = "method" in message and "id" in message
        post = asyncio.create_task(self._request(message) if is_request else self._tell(message))
        self._posts[post] = message
        post.add_done_callback(self._posts.pop)

    async def close(self) -> None:
        with suppress(TimeoutError, httpx.HTTPError):
            async with asyncio.timeout(_GOODBYE_SECONDS), self._order:
                if "Mcp-Session-Id" in self._http.headers:
                    await self._http.delete(self._url)
        for post in self._posts:
            post.cancel()
        await self._http.aclose()

    async def _request(self, request: Json) -> None:
        async with self._order:  # never overtake a notification
            pass
        try:
            failure = await self._post(request)
        except httpx.HTTPError as error:
            failure = cause(error)
        # The peer ignores this if the real response has come.
        self.peer.receive({"id": request["id"], "error": {"message": failure}})

    async def _tell(self, message: Json) -> None:
        async with self._order:
            with suppress(httpx.HTTPError):
                await self._post(message)
        if message.get("method") == "notifications/cancelled":  # no response will come, so hang up
            for post, sent in self._posts.items():
                if "method" in sent and sent.get("id") == message["params"]["requestId"]:
                    post.cancel()

    async def _post(self, message: Json) -> str:
        """Pass on what the server sends back, and return the reason to give if that held no response."""
        if self.version:
            self._http.headers["MCP-Protocol-Version"] = self.version
        async with self._http.stream("POST", self._url, content=encode(message)) as response:
            if not response.is_success:
                return f"HTTP {response.status_code}: {await complaint(response)}"
            if session := response.headers.get("Mcp-Session-Id"):
                self._http.headers["Mcp-Session-Id"] = session
            async for payload in payloads(response):
                if received := decode(payload):
                    self.peer.receive(received)
        return "the server sent no response"


class StdioLink(Link):
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        super().__init__()
        assert process.stdin and process.stdout
        self._process = process
        self._input = process.stdin
        self._reading = asyncio.create_task(self._read(process.stdout))

    @classmethod
    async def start(cls, config: Json, folder: str | None) -> Self:
        inherited = {name: value for name, value in os.environ.items() if name != "OPENAI_API_KEY"}
        env = inherited | _mapping(config.get("env"))
        program = shutil.which(config["command"], path=env.get("PATH")) or config["command"]  # finds .cmd too
        try:
            process = await asyncio.create_subprocess_exec(
                program,
                *config.get("args", []),
                stdin=PIPE,
                stdout=PIPE,
                env=env,
                cwd=folder,
                limit=_MAX_LINE,
            )
        except OSError as error:
            raise RpcError(INTERNAL_ERROR, f"{program} did not start: {error.strerror}") from error
        return cls(process)

    def _send(self, message: Json) -> None:
        self._input.write(encode(message))

    async def close(self) -> None:
        self._input.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _GOODBYE_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                self._process.kill()

    async def _read(self, output: asyncio.StreamReader) -> None:
        try:
            async for line in output:
                if message := decode(line):
                    self.peer.receive(message)
        finally:
            self.peer.close(RpcError(INTERNAL_ERROR, "the server has exited"))


async def _pong(params: Json) -> Json:
    return {}


def _mapping(pairs: list[Json] | None) -> dict[str, str]:
    return {pair["name"]: pair["value"] for pair in pairs or []}
