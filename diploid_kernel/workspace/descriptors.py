"""Catches what subprocesses and compiled code write, which goes past `sys.stdout`."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache


@contextmanager
def descriptors_diverted(write: Callable[[str], None]) -> Iterator[Callable[[], None]]:
    """Yields a function that passes on what has been written so far, to keep it in order with prints."""
    # Only in a kernel: elsewhere our own view and other threads write to these descriptors too.
    if sys.platform == "win32" or not hasattr(sys.stdout, "pub_thread"):
        yield lambda: None
        return
    drain = _drain(os.getpid())
    saved = [os.dup(number) for number in (1, 2)]
    outer, drain.write = drain.write, write
    for number in (1, 2):
        os.dup2(drain.inlet, number)
    try:
        yield drain.collect
    finally:
        for number, original in zip((1, 2), saved, strict=True):
            os.dup2(original, number)
            os.close(original)
        drain.collect()
        drain.write = outer


class _Drain:
    """One pipe for the kernel's life, since a process that the code has started may outlive the call."""

    def __init__(self) -> None:
        import select

        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        self.write: Callable[[str], object] = lambda text: None
        self._lock = threading.Lock()
        self._ready, waiting = select.poll(), select.poll()
        for poll in (self._ready, waiting):
            poll.register(self._outlet, select.POLLIN)

        def keep_empty() -> None:
            while waiting.poll():
                self.collect()

        threading.Thread(target=keep_empty, name="diploid-output", daemon=True).start()

    def collect(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if self._ready.poll(0):
                self.write(os.read(self._outlet, 2**20).decode(errors="replace"))


@cache
def _drain(pid: int) -> _Drain:
    return _Drain()
