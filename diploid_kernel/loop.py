"""The one background event loop that does all I/O, apart from the kernel's own."""

import _asyncio
import asyncio
import concurrent.futures
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process: a fork inherits the loop but not its thread
_starting = threading.RLock()  # a finalizer can run while it is held


def background_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if os.getpid() not in _loops:
            # Not from the event loop policy, which belongs to the kernel and its user.
            loop = asyncio.SelectorEventLoop()
            if "ipykernel" in sys.modules:  # a tornado that is imported after nest-asyncio would refuse such tasks
                loop.set_task_factory(_native_task)
            threading.Thread(target=loop.run_forever, name="diploid", daemon=True).start()
            _loops[os.getpid()] = loop
        return _loops[os.getpid()]


def _native_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> "asyncio.Task[Any]":
    """nest-asyncio swaps in tasks that `current_task` does not know from Python 3.14 on, which breaks every timeout."""
    return _asyncio.Task(work, loop=loop, **options)


def submit(work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
    return asyncio.run_coroutine_threadsafe(work, background_loop())


def on_loop(work: Callable[[], T]) -> T:
    """From another thread: wait for what may only be done on the loop."""

    async def do() -> T:
        return work()

    return submit(do()).result()


async def aside(work: Callable[[], T]) -> T:
    """Do in a thread what may block. Once the main thread has ended, Python lends none, and it is done here."""
    try:
        doing = asyncio.get_running_loop().run_in_executor(None, work)
    except RuntimeError:
        return work()
    return await doing


async def within(seconds: float, work: Awaitable[T]) -> T:
    """Like `asyncio.wait_for`, but it does not wait for work that is slow to be cancelled."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task], timeout=seconds)
        if not task.done():
            raise TimeoutError
        return task.result()
    finally:
        task.cancel()
