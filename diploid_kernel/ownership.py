"""A chat closes with the object that owns it."""

import asyncio
import concurrent.futures
import os
import threading
import weakref

from .chat.chat import Chat
from .loop import background_loop, submit

_PATIENCE = 10  # seconds

_closing: dict[concurrent.futures.Future[None], str] = {}  # each with its chat's name


def close_with(owner: object, chat: Chat, name: str = "") -> None:
    """Close the chat when its owner is collected, or when Python exits."""
    pid = os.getpid()

    def close() -> None:
        if os.getpid() == pid:
            _closing[closing := submit(chat.close())] = name
            closing.add_done_callback(_closing.pop)
            if not threading.main_thread().is_alive():  # at exit: let the engine save its session
                closing.result(timeout=_PATIENCE)

    weakref.finalize(owner, close)


def wait_for_release(name: str) -> None:
    """An Agent that has just been replaced may still hold its chat, since a finalizer cannot wait."""
    closings = [closing for closing, its_name in _closing.copy().items() if its_name == name]
    if closings and asyncio._get_running_loop() is not background_loop():
        concurrent.futures.wait(closings, _PATIENCE)
