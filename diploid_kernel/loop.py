"""The one background event loop that does all I/O, apart from the kernel's own."""

import asyncio
import concurrent.futures
import math
import os
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process: a fork inherits the loop but not its thread
_starting = threading.RLock()  # a finalizer can run while it is held
_HURRIED = 1e-5  # seconds that a thread waits for the GIL before it asks for it
_intervals: list[float] = []  # the switch interval, as each hurry under way found it


def background_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if os.getpid() not in _loops:
            # Not from the event loop policy, which belongs to the kernel and its user.
            loop = asyncio.SelectorEventLoop()
            loop.set_task_factory(_native_task)
            threading.Thread(target=loop.run_forever, name="diploid", daemon=True).start()
            _loops[os.getpid()] = loop
        return _loops[os.getpid()]


def _native_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> "asyncio.Task[Any]":
    """nest-asyncio swaps in tasks that `current_task` does not know from Python 3.14 on, which breaks every timeout."""
    return _task_class(asyncio.Future)(work, loop=loop, **options)


@cache
def _task_class(future: type) -> "type[asyncio.Task[Any]]":
    """It swaps the class of futures too, and a tornado that is imported after that refuses any other."""
    import _asyncio  # imported before asyncio, it would leave Python 3.11's asyncio without it

    return _asyncio.Task if issubclass(_asyncio.Task, future) else type("Task", (_asyncio.Task, future), {})


@contextmanager
def hurried() -> Iterator[None]:
    """On the loop: get the GIL from a cell that computes. It is for the whole process, so only bridges do this.

    A thread asks for the GIL only after a whole switch interval in which nobody woke it. A cell that drops and retakes
    it more often than that, as one that parses a file does, wakes it each time and always gets there first.
    """
    _intervals.append(sys.getswitchinterval())
    if len(_intervals) == 1 and _intervals[0] > _HURRIED:
        sys.setswitchinterval(_HURRIED)
    with suppress(OSError):  # or Linux would let that interval run 50 µs over, in this thread and those that it starts
        Path(f"/proc/{threading.get_native_id()}/timerslack_ns").write_text("1000")
    try:
        yield
    finally:
        usual = _intervals.pop()
        if not _intervals and math.isclose(sys.getswitchinterval(), _HURRIED):  # or else the user has set another
            sys.setswitchinterval(usual + 1e-9)  # it rounds down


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
