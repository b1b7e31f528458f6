"""Top-level `await` on a thread whose own event loop is stuck, waiting for us."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from functools import cache
from typing import Any


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all calls, so that a client made in one still works in the next."""
    return asyncio.SelectorEventLoop()


def wait_for(awaitable: Awaitable[Any]) -> Any:
    """Steps out of the running loop for the while, and patches nothing."""
    outer = asyncio._get_running_loop()
    outer_task = asyncio.current_task(outer) if outer else None
    if outer and outer_task:
        asyncio.tasks._leave_task(outer, outer_task)
    asyncio._set_running_loop(None)
    task = asyncio.ensure_future(awaitable, loop=_loop())
    try:
        return _loop().run_until_complete(task)
    finally:
        if task.cancel():
            with suppress(asyncio.CancelledError):
                _loop().run_until_complete(task)
        elif not task.cancelled():
            task.exception()  # it has been raised here, so asyncio need not log it
        asyncio._set_running_loop(outer)
        if outer and outer_task:
            asyncio.tasks._enter_task(outer, outer_task)
