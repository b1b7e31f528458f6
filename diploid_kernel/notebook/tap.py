"""Takes our own messages from the kernel's channels, and passes on the rest untouched.

A blocked kernel would queue a widget's messages. A handler on the control channel would have the kernel
announce that it is idle, in the middle of a cell.
"""

import json
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import zmq

MESSAGE_TYPE = "diploid"

Listener = Callable[[Any], object]

_widgets: dict[str, Listener] = {}


def listen(kernel: Any, comm_id: str, listener: Listener) -> None:
    """The listener gets the content of each custom message, on any thread."""
    _widgets[comm_id] = listener
    if _has_own_thread(kernel):
        _tap_shell(kernel)


def forget(comm_id: str) -> None:
    _widgets.pop(comm_id, None)


def deliver(kernel: Any) -> None:
    """ipykernel 6 reads its shell channel on the main thread, so whoever blocks that thread must read it."""
    if not _has_own_thread(kernel) and threading.current_thread() is threading.main_thread():
        _tap_shell(kernel)
        kernel.shell_stream.flush(zmq.POLLIN)


def listen_to_control(kernel: Any, listener: Listener) -> None:
    """The listener gets the content of each message of our type, on the control thread."""

    def find(parts: list[Any]) -> tuple[Listener, Any] | None:
        is_ours = json.loads(parts[1].bytes)["msg_type"] == MESSAGE_TYPE
        return (listener, json.loads(parts[4].bytes)) if is_ours else None

    _tap(kernel, kernel.control_stream, find)


def _has_own_thread(kernel: Any) -> bool:
    return getattr(kernel, "shell_channel_thread", None) is not None


@cache
def _tap_shell(kernel: Any) -> None:
    def find(parts: list[Any]) -> tuple[Listener, Any] | None:
        content = json.loads(parts[4].bytes) if _widgets else {}
        listener = _widgets.get(content.get("comm_id", ""))
        return (listener, content["data"]["content"]) if listener and content["data"]["method"] == "custom" else None

    _tap(kernel, kernel.shell_stream, find)


def _tap(kernel: Any, stream: Any, find: Callable[[list[Any]], tuple[Listener, Any] | None]) -> None:
    pass_on = stream._recv_callback

    def receive(frames: list[Any]) -> Any:
        try:
            _, parts = kernel.session.feed_identities(frames, copy=False)
            if found := find(parts):
                kernel.session.deserialize(parts, content=False, copy=False)  # checks the signature
        except (ValueError, LookupError, TypeError, AttributeError):
            found = None
        if not found:
            return pass_on(frames)
        listener, content = found
        listener(content)
        return None

    # Not by `on_recv`, which must wait for the stream's own thread: a message could slip past meanwhile.
    stream._recv_callback = receive
