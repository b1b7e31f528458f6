"""Where rows are answered. This one has engines on this machine."""

import asyncio
from typing import NoReturn, Protocol

from ..chat.chat import Chat
from ..chat.request import Question
from ..chat.typed import OutputType
from ..errors import UsageError
from ..job import Job
from ..journal.turn import Turn
from ..rpc import Json
from .brief import Brief
from .row import STOPPED, Row
from .seat import Seat


class Caller(Protocol):
    """What rows need of whoever waits for them."""

    @property
    def can_ask(self) -> bool: ...

    def tell(self, event: Json) -> None: ...

    def ask(self, question: Question) -> None: ...


class Pool(Protocol):
    async def size(self) -> int:
        """How many rows it should have at a time."""

    async def answer(self, prompt: str, caller: Caller) -> Row: ...

    async def close(self) -> None:
        """Stop the rows that it has, and end its engines."""


class LocalPool:
    """It starts an engine whenever a row finds none free."""

    def __init__(self, brief: Brief, output: OutputType | None, workers: int, parent: Chat | None = None) -> None:
        self._brief, self._output, self._workers, self._parent = brief, output, workers, parent
        self._free: list[Seat] = []
        self._latest: dict[Seat, asyncio.Task[Row]] = {}
        self._is_closed = False

    async def size(self) -> int:
        return self._workers

    async def answer(self, prompt: str, caller: Caller) -> Row:
        if self._is_closed:
            return STOPPED
        seat = self._free.pop() if self._free else Seat(self._brief, self._output, self._parent)
        answering = self._latest[seat] = asyncio.ensure_future(self._answer(seat, prompt, caller))
        return await answering

    async def close(self) -> None:
        self._is_closed = True
        await asyncio.gather(*map(self._close, self._latest))

    async def _answer(self, seat: Seat, prompt: str, caller: Caller) -> Row:
        try:
            return await seat.answer(prompt, _Backstage(caller))
        finally:
            self._free.append(seat)

    async def _close(self, seat: Seat) -> None:
        seat.stop()
        await asyncio.wait([self._latest[seat]])
        await seat.close()


class _Backstage:
    """A row's audience. The caller hears nothing of what the row says."""

    sender = None

    def __init__(self, caller: Caller) -> None:
        self._caller, self.can_ask = caller, caller.can_ask

    def begin(self, turn: Turn) -> None: ...

    def tell(self, event: Json) -> None:
        if event["type"] == "status":
            self._caller.tell(event)

    def ask(self, question: Question) -> None:
        self._caller.ask(question)

    def sequel(self, *, text: bool = True) -> NoReturn:
        raise UsageError("A row cannot start background work.")

    def run(self, job: Job[object]) -> None:
        """Not on the caller's thread, where a reply that is paid for could wait behind a question, and be lost."""
        asyncio.get_running_loop().run_in_executor(None, job.run)
