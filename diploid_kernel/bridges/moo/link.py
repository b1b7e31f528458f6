"""The connection to the world. It comes back after a drop."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import asyncssh

from ...errors import DiploidError, Unavailable
from ...loop import within
from .login import Session, log_in
from .options import Options
from .terminal import Terminal

FIRST_RETRY, _LONGEST_RETRY = 1.0, 60
_PROMPT_PATIENCE = 10
_QUIET = 0.5
_CHUNK, _BREATH = 1024, 0.01  # a flood must leave the loop time for the notebook


@dataclass
class Link:
    options: Options
    folder: Path
    hear: Callable[[str], None]
    dropped: Callable[[], None]
    note: Callable[[str], None]
    problem: str = ""  # why it has given up
    session: Session | None = None
    sent_at: float = 0
    is_answering: bool = False  # the server has not prompted since the last command

    @property
    def is_ready(self) -> bool:
        """DjangoMOO loses a command that it reads together with the one before."""
        return bool(self.session) and (not self.is_answering or time.monotonic() - self.sent_at > _PROMPT_PATIENCE)

    async def open(self) -> None:
        self.session = await log_in(self.options, self.folder)
        self.sent_at, self.is_answering = time.monotonic(), True

    def send(self, command: str) -> None:
        assert self.session
        self.sent_at, self.is_answering = time.monotonic(), True
        with suppress(OSError):  # the reader reports the drop
            self.session[1].stdin.write(f"{command}\n".encode())

    def close(self) -> None:
        if self.session:
            self.session[0].close()
        self.session = None

    async def keep_open(self) -> None:
        pause = FIRST_RETRY
        while True:
            if self.session:
                opened = time.monotonic()
                with suppress(OSError, asyncssh.Error):
                    await self._read(self.session[1].stdout)
                self.close()
                self.note("The connection has dropped.")
                self.dropped()
                pause = FIRST_RETRY if time.monotonic() - opened > _LONGEST_RETRY else pause
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_RETRY)
            try:
                await self.open()
                self.note("Connected again.")
            except Unavailable as error:
                self.note(str(error))
            except DiploidError as error:
                self.problem = f"{error} Then stop the bridge and start it again."
                self.note(self.problem)
                return

    async def _read(self, output: "asyncssh.SSHReader[bytes]") -> None:
        terminal = Terminal()
        while not output.at_eof():
            try:
                lines = list(terminal.feed(await within(_QUIET, output.read(_CHUNK))))
            except TimeoutError:
                lines = [*unended, None] if (unended := list(terminal.flush())) else []
            for line in lines:
                if line is None:
                    self.is_answering = False
                else:
                    self.hear(line)
            await asyncio.sleep(_BREATH)
