"""Run the agent on standard input and output, until the input ends."""

import asyncio
import os
import threading
from contextlib import suppress
from typing import BinaryIO, NoReturn

from ..rpc import Json, decode, encode
from .agent import Agent
from .session import Session


async def serve(session_type: type[Session]) -> NoReturn:
    source, sink = _claim_streams()
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:  # on a thread, because an event loop on Windows cannot watch standard input
        with suppress(OSError):
            for line in source:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")

    def send(message: Json) -> None:
        with suppress(OSError):  # the client is gone, so the input is about to end
            sink.write(encode(message))
            sink.flush()

    agent = Agent(session_type, send)
    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if message := decode(line):
            agent.peer.receive(message)
            await asyncio.sleep(0)  # start a prompt before reading the cancel that follows it
    await agent.close()
    await asyncio.sleep(0)  # let the last responses out
    os._exit(0)  # an ordinary exit would wait for a model that is still computing


def _claim_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep the pipes to ourselves, so that no library or child process reads from them or prints to them."""
    streams = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return streams
