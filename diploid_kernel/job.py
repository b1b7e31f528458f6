"""Work that the background loop hands to the thread that waits for it, which in a kernel is the main one."""

import concurrent.futures
import ctypes
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Job(Generic[T]):
    def __init__(self, work: Callable[["Job[T]"], T], *, anywhere: bool = False) -> None:
        self.anywhere = anywhere  # it touches none of the user's objects, so any thread will do
        self.outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
        self.stop_reason = ""
        self.progress = ""
        self._work = work
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None  # set only while an interrupt is welcome
        self._signal_is_ours = False
        self._user_interrupted = False

    def run(self) -> None:
        try:
            with interrupts_deferred():
                if not self.outcome.set_running_or_notify_cancel():
                    return
            self._settle(self.outcome.set_result, self._work(self))
        except Exception as error:
            self._settle(self.outcome.set_exception, error)
        except BaseException:
            self._settle(self.outcome.set_exception, concurrent.futures.CancelledError())
            raise
        if self._user_interrupted:  # it has stopped the work; now it stops the turn
            signal.raise_signal(signal.SIGINT)

    def _settle(self, how: Callable[[Any], None], value: object) -> None:
        with interrupts_deferred():  # or the future could be left locked, or done with nobody told
            if not self.outcome.done():
                how(value)

    def interrupt(self, reason: str) -> None:
        """From any thread: raise KeyboardInterrupt in the work, and in nothing that comes after it."""
        self.stop_reason = self.stop_reason or reason
        with self._lock:
            if self._thread is threading.main_thread():
                self._signal_is_ours = True
                if sys.platform == "win32":
                    signal.raise_signal(signal.SIGINT)
                else:
                    signal.pthread_kill(self._thread.ident or 0, signal.SIGINT)  # which also ends a sleep
            elif self._thread:
                target = ctypes.c_ulong(self._thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(target, ctypes.py_object(KeyboardInterrupt))

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        thread = threading.current_thread()
        previous: Any = signal.signal(signal.SIGINT, self._on_signal) if thread is threading.main_thread() else None
        try:
            try:
                self._thread = thread
                yield
            finally:
                self._thread = None
        finally:
            with self._lock:  # a signal that is under way must still find our handler
                deadline = time.monotonic() + 1
                while self._signal_is_ours and time.monotonic() < deadline:
                    time.sleep(0.001)
            if previous is not None:
                signal.signal(signal.SIGINT, previous)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._signal_is_ours:
            self._user_interrupted, self.stop_reason = True, "The user interrupted it."
        self._signal_is_ours = False
        if self._thread:
            raise KeyboardInterrupt


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """An interrupt in the middle of sending a message would send half of it, or have it sent twice."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if received:
            signal.raise_signal(signal.SIGINT)
