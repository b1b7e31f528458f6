"""What every bridge is. All of it runs on the background loop."""

import asyncio
import time
from collections import deque
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..chat.chat import Chat
from ..chat.commands.table import Call
from ..chat.report import Report, Verbatim
from ..chat.sender import Sender
from ..errors import DiploidError, SettingsError, UsageError
from ..home import private_folder
from ..journal.journal import identity_folder
from ..rpc import Json
from ..settings import values
from ..settings.schema import APPROVALS
from ..tools.tool import Tool
from ..views.escape import printable
from ..wording import one_line

if TYPE_CHECKING:
    from .hub import Hub

_COMMON = {"approve": values.one_of(APPROVALS), "allow": values.rules}
_NOTES = 30


class Bridge:
    name: ClassVar[str]  # in settings and commands
    title: ClassVar[str]
    OPTIONS: ClassVar[Mapping[str, values.Parser]] = {}

    def __init__(self, hub: "Hub", given: Json) -> None:
        self.hub, self.options = hub, self.parsed(given)
        self.notes: deque[str] = deque(maxlen=_NOTES)
        self._tasks: set[asyncio.Task[Any]] = set()

    @classmethod
    def parsed(cls, given: Json) -> Json:
        try:
            return values.fields({**cls.OPTIONS, **_COMMON}, given)
        except ValueError as error:
            raise SettingsError(f"bridges > {cls.name} {error}") from None

    @property
    def folder(self) -> Path:
        """For what must outlive the process. It is the identity's, and private."""
        return private_folder(identity_folder(self.hub.main.settings.identity) / "bridges" / self.name)

    async def start(self) -> None:
        """Return once it is ready, or raise. `stop` is called either way."""

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def status(self) -> str:
        return "running"

    def board(self) -> Report:
        """For the panel, and for `/bridge NAME`. It is never saved in a notebook."""
        return Report(unsaved=[Verbatim("\n".join(self.notes)) if self.notes else "Nothing has happened yet."])

    async def command(self, call: Call) -> Report:
        """For `/bridge NAME WORDS`; the words are the call's argument."""
        raise UsageError(f"/bridge {self.name} takes nothing after it.")

    def tools(self, chat: Chat) -> list[Tool]:
        """What the agent gets while the bridge runs."""
        return []

    def mirror(self, text: str) -> None:
        """Pass on to the user what another bridge has sent in their name, if this one reaches them."""

    def restarted(self, place: str, text: str) -> None:
        """Tell a place that was in use before `diploid serve` restarted; see `Hub.heard_from`."""

    def sender(self, name: str, **more: Any) -> Sender:
        return Sender(name, self.name, self.options.get("approve", "ask"), self.options.get("allow", ()), **more)

    def note(self, text: str) -> None:
        """A line for the board and the log."""
        line = one_line(printable(self.hub.main.masker().data(text)), 400)
        self.notes.append(f"{time.strftime('%H:%M:%S')} {line}")
        self.hub.log(f"{self.name}: {line}")
        self.hub.main.boards.changed()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        """It is cancelled when the bridge stops, and its failure is noted."""

        def ended(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.note(str(error) if isinstance(error, DiploidError) else f"failed: {error!r}")

        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(ended)
        return task
