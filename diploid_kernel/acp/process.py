"""An engine's process. Threads serve its pipes, so spawning needs nothing of any event loop."""

import asyncio
import os
import select
import signal
import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, cast

from ..rpc import Json, decode, encode
from . import watchdog

LINE_LIMIT = 256 * 2**20
_EXIT_GRACE = 1.0
_CATCH_UP_TRIES = 100

# Outside the kernel's process group, or an interrupt would kill the engine.
_DETACHED: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    _DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}

_lifelines: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


class EngineProcess:
    def __init__(self, argv: list[str], env: dict[str, str], cwd: Path, receive: Callable[[list[Json]], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._receive = receive
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._is_reading = False
        self.log: deque[str] = deque(maxlen=12)
        self.exited: asyncio.Future[str] = self._loop.create_future()

        owner = self._owner = os.urandom(12).hex()
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        guard = [sys.executable, "-P", watchdog.__file__, owner]
        self._watchdog = subprocess.Popen(guard, 0, None, pipe, nowhere, nowhere, **_DETACHED)
        self._lifeline = cast(IO[bytes], self._watchdog.stdin)
        try:
            env = {**env, watchdog.MARKER: owner}
            self._child = subprocess.Popen(argv, 0, None, pipe, pipe, pipe, cwd=cwd, env=env, **_DETACHED)
        except OSError:
            self._watchdog.communicate()
            raise
        self._lifeline.write(str(self._child.pid).encode())
        _lifelines.update((self._lifeline, cast(IO[bytes], self._child.stdin)))

        self._readers = [_thread(self._read, self._child.stdout), _thread(self._listen, self._child.stderr)]
        _thread(self._write, self._child.stdin)
        _thread(self._supervise)

    @property
    def running(self) -> bool:
        return self._child.returncode is None

    def send(self, message: Json) -> None:
        self._outbox.put(encode(message))

    async def catch_up(self) -> None:
        """Return once all that it has written so far has been received, or soon if it never pauses."""
        for _ in range(_CATCH_UP_TRIES):
            if not self.running or not (_is_readable(self._child.stdout, 0) or self._is_reading):
                break
            await asyncio.sleep(0.0002)
        await asyncio.sleep(0)

    async def stop(self) -> None:
        """Close its input, wait a moment, then let the watchdog end whatever is left."""
        self._outbox.put(None)
        self._loop.call_later(_EXIT_GRACE, self._lifeline.close)
        await asyncio.wait([self.exited])

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            while line := self._outbox.get():
                rest = memoryview(line)
                while rest:
                    rest = rest[pipe.write(rest) :]

    def _read(self, pipe: IO[bytes]) -> None:
        for lines in self._batches(pipe):
            messages = []
            for line in lines:
                if message := decode(line):
                    messages.append(message)
                else:
                    self._remember(line)
            self._loop.call_soon_threadsafe(self._receive, messages)
        self._loop.call_soon_threadsafe(self._loop.call_later, _EXIT_GRACE, self._lifeline.close)

    def _listen(self, pipe: IO[bytes]) -> None:
        for lines in self._batches(pipe):
            for line in lines:
                self._remember(line)

    def _remember(self, line: bytes) -> None:
        if line.strip():
            self.log.append(line[:4096].decode(errors="replace").rstrip())

    def _batches(self, pipe: IO[bytes]) -> Iterator[list[bytes]]:
        """All the whole lines that have arrived, together, so that a burst wakes the loop once."""
        pending = bytearray()
        with pipe:
            while data := self._next_bytes(pipe):
                whole, newline, rest = data.rpartition(b"\n")
                if newline:
                    yield b"".join((pending, whole)).split(b"\n")
                    pending.clear()
                pending += rest
                if len(pending) > LINE_LIMIT:
                    self.log.append(f"(stopped: it sent a line of over {LINE_LIMIT >> 20} MB)")
                    return
        yield [bytes(pending)]

    def _next_bytes(self, pipe: IO[bytes]) -> bytes:
        if pipe is self._child.stdout:
            self._is_reading = False
            self._is_reading = _is_readable(pipe, None)
        return pipe.read(2**16)

    def _supervise(self) -> None:
        # The pid, not the end of output: a grandchild can hold the pipes open.
        status = self._child.wait()
        self._outbox.put(None)
        watchdog.sweep(self._owner, self._child.pid)  # here, since the watchdog would first have to import psutil
        self._watchdog.kill()
        self._lifeline.close()
        self._watchdog.wait()
        for reader in self._readers:
            reader.join(timeout=2)
        ending = f"exited with status {status}"
        if status < 0:
            ending = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        self._loop.call_soon_threadsafe(self.exited.set_result, ending)


def _is_readable(pipe: IO[bytes] | None, milliseconds: int | None) -> bool:
    if sys.platform == "win32" or not pipe or pipe.closed:  # Windows cannot poll a pipe
        return False
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    return bool(poll.poll(milliseconds))


def _thread(target: Callable[..., None], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=target, args=args, name="diploid-engine", daemon=True)
    thread.start()
    return thread


def _drop_lifelines() -> None:
    """A forked worker must not keep engines alive after the kernel has died."""
    for pipe in list(_lifelines):
        pipe.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_lifelines)
