"""Shows a seat's turn as a part of its round."""

from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from .. import serving
from ..chat.request import Question
from ..chat.sender import Sender
from ..errand import Errand
from ..job import Job
from ..journal.turn import Turn
from ..rpc import Json

if TYPE_CHECKING:
    from .round import Round


class Relay:
    """The audience of a seat's turn, which passes all of it on to the round, under the seat's name."""

    def __init__(self, round: "Round", name: str, *, is_silent: bool = False) -> None:
        self.round, self._name, self._is_silent = round, name, is_silent
        self.turn: Turn | None = None
        self.open_speech = ""  # the key of what it has said since its last tool call
        self._prefix = round.new_key()
        self._calls: set[str] = set()

    @property
    def can_ask(self) -> bool:
        return self.round.audience.can_ask

    @property
    def sender(self) -> Sender | None:
        return self.round.audience.sender

    def begin(self, turn: Turn) -> None:
        self.turn = turn

    def tell(self, event: Json) -> None:
        kind, round = event["type"], self.round
        event = {name: value for name, value in event.items() if name not in ("turn", "at", "memories")}
        if kind == "text" and self.turn and not self._is_silent:
            by = {} if self.open_speech else {"by": f"{self.turn.engine} {self.turn.model or ''}".strip()}
            self.open_speech = self.open_speech or round.new_key()
            round.record({"type": "speech", "key": self.open_speech, "sender": self._name, "text": event["text"], **by})
        elif kind == "tool":
            self.open_speech = self.open_speech if event["id"] in self._calls else ""
            self._calls.add(event["id"])
            title = {"title": f"{self._name}: {event['title']}"} if event.get("title") else {}
            round.record({**event, **title, "id": f"{self._prefix}-{event['id']}"})
        elif kind in ("status", "notice", "attached"):
            round.record({**event, "text": f"{self._name}: {event.get('text', 'working')}"})
        elif kind == "image":
            round.record(event)

    def ask(self, question: Question) -> None:
        question.title = f"{question.title} ({self._name})"
        self.round.put(question)

    def run(self, job: Job[object]) -> None:
        """As the room's work, whichever chat has started the round, so that code which asks the room is refused."""
        outer: Job[object] = Job(lambda _: serving.run_for(self.round.room, job), anywhere=job.anywhere)
        for one, other in ((job, outer), (outer, job)):
            one.outcome.add_done_callback(partial(_cancel_too, other))
        self.round.audience.run(outer)

    def sequel(self, *, text: bool = True) -> Errand:
        return self.round.audience.sequel(text=text)


def _cancel_too(job: Job[object], outcome: Future[object]) -> None:
    if outcome.cancelled():
        job.outcome.cancel()
