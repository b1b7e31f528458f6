"""Delivers messages for our own widgets while a cell blocks the kernel, which would otherwise queue them.

It peeks at the shell channel, takes only what is addressed to us, and passes on the rest untouched.
"""

import json
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import zmq

from ..rpc import Json

_listeners: dict[str, Callable[[Json], object]] = {}


def listen(kernel: Any, comm_id: str, listener: Callable[[Json], object]) -> None:
    """The listener gets the content of each custom message, on any thread."""
    _listeners[comm_id] = listener
    _install(kernel)


def forget(comm_id: str) -> None:
    _listeners.pop(comm_id, None)


def deliver(kernel: Any) -> None:
    """ipykernel 6 reads its shell channel on the main thread, so whoever blocks that thread must read it."""
    if not _has_own_thread(kernel) and threading.current_thread() is threading.main_thread():
        kernel.shell_stream.flush(zmq.POLLIN)


def _has_own_thread(kernel: Any) -> bool:
    return getattr(kernel, "shell_channel_thread", None) is not None


@cache
def _install(kernel: Any) -> None:
    stream = kernel.shell_stream
    pass_on = stream._recv_callback

    def tap(frames: list[Any]) -> Any:
        return None if _listeners and _take(kernel.session, frames) else pass_on(frames)

    if _has_own_thread(kernel):
        stream.io_loop.add_callback(stream.on_recv, tap, copy=False)
    else:
        stream.on_recv(tap, copy=False)


def _take(session: Any, frames: list[Any]) -> bool:
    try:
        _, parts = session.feed_identities(frames, copy=False)
        content = json.loads(parts[4].bytes)
        listener = _listeners.get(content.get("comm_id"))
        if not listener or content["data"]["method"] != "custom":
            return False
        session.deserialize(parts, copy=False)  # checks the signature
    except (ValueError, LookupError, TypeError, AttributeError):
        return False
    listener(content["data"]["content"])
    return True
