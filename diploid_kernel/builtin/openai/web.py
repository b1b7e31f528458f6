"""What the model's API and MCP servers share: an HTTP client, server-sent events and error messages."""

from collections.abc import AsyncIterator
from typing import Any

import httpx

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def client_for(url: str, headers: dict[str, str]) -> httpx.AsyncClient:
    """Only connecting is timed, since a model may think, and a tool may run, for as long as it needs."""
    # Naming a transport bypasses the environment's proxy, which cannot reach this machine's loopback.
    transport = httpx.AsyncHTTPTransport() if httpx.URL(url).host in _LOOPBACK else None
    return httpx.AsyncClient(headers=headers, transport=transport, timeout=httpx.Timeout(None, connect=10))


async def payloads(response: httpx.Response) -> AsyncIterator[bytes]:
    """The data of each server-sent event, or the whole body of any other response."""
    if not response.headers.get("content-type", "").startswith("text/event-stream"):
        yield await response.aread()
        return
    data: list[bytes] = []
    async for line in _lines(response):
        if line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:").strip())
        elif not line:
            if any(data):
                yield b"\n".join(data)
            data = []


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """`aiter_lines` also splits at Unicode line separators, which JSON strings may hold."""
    line = bytearray()
    async for chunk in response.aiter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(line + end).rstrip(b"\r")
            line.clear()
        line += rest
    yield bytes(line)
    yield b""  # ends an event that the server left open


async def complaint(response: httpx.Response) -> str:
    """The server's own words in an error response."""
    await response.aread()
    try:
        return message_in(response.json())
    except ValueError:
        return message_in(response.text or response.reason_phrase)


def message_in(error: Any) -> str:
    if isinstance(error, dict):
        for key in ("error", "message", "detail"):
            if error.get(key):
                return message_in(error[key])
    return " ".join(str(error).split())[:400]


def cause(error: Exception) -> str:
    return str(error) or type(error).__name__
