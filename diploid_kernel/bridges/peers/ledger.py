"""What has passed between us and other agents, kept so that a restart loses no message and repeats none."""

import uuid
from collections import Counter, defaultdict, deque
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...errors import JournalError, Unavailable
from ...journal.file import JournalFile
from ...rpc import Json

_MOST_RECENT = 100
_MOST_UNTOLD = 10


@dataclass
class Message:
    peer: str
    id: str
    text: str
    wants_answer: bool = False
    details: Json = field(default_factory=dict)  # what its format needs for an answer
    is_answered: bool = False

    def answer_id(self, own_name: str) -> str:
        """The same in every attempt, so that the peer knows a repeat."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{own_name}/{self.peer}/{self.id}"))


class Ledger:
    """It has one writer: a second gets ChatBusy."""

    def __init__(self, path: Path) -> None:
        self.seen: set[tuple[str, str]] = set()  # by peer and id
        self.waiting: defaultdict[str, dict[str, Message]] = defaultdict(dict)  # by peer and id, with no turn yet
        self.running: dict[str, Message] = {}  # by peer
        self.owed: defaultdict[str, deque[tuple[Message, str]]] = defaultdict(deque)  # by peer, each with its answer
        self.turns: Counter[str] = Counter()  # that each peer has started since the user last took part
        self.recent: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MOST_RECENT))
        self.untold: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MOST_UNTOLD))  # to its chat
        self.facts: Json = {}
        self._file, self._is_closed = JournalFile(path), False
        try:
            for event in self._file.load():
                with suppress(LookupError, TypeError):
                    self._apply(event or {})
        except BaseException:
            self.close()
            raise

    def received(self, message: Message) -> None:
        self._write("received", message.peer, message=asdict(message))

    def saw(self, peer: str, id: str) -> None:
        """For what starts no turn."""
        self._write("saw", peer, id=id)

    def begun(self, message: Message) -> None:
        self._write("begun", message.peer, id=message.id)

    def ended(self, message: Message, answer: str) -> None:
        """An answer is owed until it is settled."""
        self._note("ended", message.peer, answer=answer)

    def settled(self, peer: str) -> None:
        self._note("settled", peer)

    def attended(self, peer: str) -> None:
        self._write("attended", peer)

    def remark(self, peer: str, text: str, *, is_news: bool = True) -> None:
        """News is for the next turn in the peer's chat too."""
        self._write("remark", peer, text=text, is_news=is_news)

    def keep(self, name: str, value: Any) -> None:
        if self.facts.get(name) != value:
            self._write("fact", "", name=name, value=value)

    def close(self) -> None:
        self._is_closed = True
        self._file.close()

    def _write(self, kind: str, peer: str, **fields: Any) -> None:
        event = self._append(kind, peer, fields)
        self._file.flush()
        self._apply(event)

    def _note(self, kind: str, peer: str, **fields: Any) -> None:
        """For what has happened already. If the disk refuses it, it goes there with the next event."""
        self._apply(self._append(kind, peer, fields))
        with suppress(JournalError):
            self._file.flush()

    def _append(self, kind: str, peer: str, fields: Json) -> Json:
        if self._is_closed:
            raise Unavailable("The bridge has been stopped.")
        self._file.append(event := {"type": kind, "peer": peer, **fields})
        return event

    def _apply(self, event: Json) -> None:
        peer = event["peer"]
        match event["type"]:
            case "received":
                message = Message(**event["message"])
                self.seen.add((peer, message.id))
                self.waiting[peer][message.id] = message
                self.recent[peer].append(f"From {peer}: {message.text}")
            case "saw":
                self.seen.add((peer, event["id"]))
            case "begun":
                self.running[peer] = self.waiting[peer].pop(event["id"])
                self.untold[peer].clear()
                self.turns[peer] += 1
            case "ended":
                message = self.running.pop(peer)
                if answer := event["answer"]:
                    self.owed[peer].append((message, answer))
                    self.recent[peer].append(f"To {peer}: {answer}")
            case "settled":
                self.owed[peer].popleft()
            case "attended":
                self.turns[peer] = 0
            case "remark":
                self.recent[peer].append(event["text"])
                self.untold[peer].extend([event["text"]] * event["is_news"])
            case "fact":
                self.facts[event["name"]] = event["value"]
