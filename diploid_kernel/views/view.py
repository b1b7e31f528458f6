"""What a front end implements to show one request. All of it is called on one thread."""

import time

from ..chat.report import Report
from ..chat.request import Question
from ..chat.sender import Sender
from ..journal.turn import Turn
from ..rpc import Json
from .plain import status_line


class View:
    """By itself it shows nothing, and has nobody to ask."""

    can_ask = False
    sender: Sender | None = None

    def __init__(self) -> None:
        self.turn: Turn | None = None
        self.thoughts = False
        self._status: Json = {}
        self._started = self._heard = time.monotonic()

    @property
    def status(self) -> str:
        now = time.monotonic()
        return status_line(self._status, now - self._started, now - self._heard)

    @property
    def is_downloading(self) -> bool:
        return "done" in self._status

    def begin(self, turn: Turn, *, thoughts: bool) -> None:
        self.turn, self.thoughts, self._status = turn, thoughts, {}
        self._started = self._heard = time.monotonic()

    def sequel(self, *, text: bool) -> "View":
        """A view in the same place for background work, which the background loop drives."""
        return View()

    def show(self, event: Json) -> None:
        if event != self._status:
            self._heard = time.monotonic()
        if event["type"] == "status":
            self._status = event
        else:
            self._status = {"text": "thinking"} if event["type"] == "thought" else {}

    def ask(self, question: Question) -> None:
        """Put the question to the person. The answer may come later."""

    def tick(self) -> None:
        """Called often, and whenever the events so far have been shown."""

    def finish(self, report: Report | None) -> None:
        """The request is over, however it ended."""
