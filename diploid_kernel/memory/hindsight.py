"""Memories and turns as Hindsight documents. The local store stays the record, and this is a copy to search."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime

from xxhash import xxh3_64_hexdigest

from ..errors import UsageError
from ..rpc import Json
from ..wording import clip, count, one_line
from . import checks
from .courier import BUNDLE, Courier
from .dialogue import holds
from .hindsight_api import Api, Unavailable
from .options import MemoryOptions
from .record import Found, PastTurn, Record
from .spool import Spool

_REST_SECONDS = 30  # after a timeout, searches do not wait for another
_WAIT_SECONDS = 3
_LONGEST_QUERY = 1500


def turn_document(identity: str, chat: str, turn: int) -> str:
    return f"turn-{identity}-{chat}-{turn}"


class Hindsight:
    def __init__(self, options: MemoryOptions, spool: Spool, identity: str, project: str) -> None:
        self._api = Api(options.url or "http://localhost:8888", options.bank or identity, options.key.strip())
        self.spool, self._identity, self._project = spool, identity, project
        self._courier = Courier(spool, self._api)
        self._turns = 0
        self._resting_until = 0.0
        self._is_started = False
        self.strangers: dict[str, Record] = {}  # recalled, but not in the local store

    def retain(self, record: Record) -> None:
        item = {
            "document_id": record.id,
            "content": record.text,
            "timestamp": record.when.isoformat(),
            "tags": [self._scope("memories", None if record.promoted else record.project), *map(_tag, record.tags)],
            "metadata": {"source": record.source},
        }
        self.spool.add("memory", record.id, item)
        self._send()

    def note_turn(self, chat: str, session: int, turn: int, prompt: str, reply: str) -> None:
        half = checks.LONGEST_TEXT // 2
        item = {
            "document_id": (document := turn_document(self._identity, chat, turn)),
            "content": f"User: {clip(prompt, half)}\n\nAssistant: {clip(reply, half)}",
            "timestamp": datetime.now(UTC).isoformat(),
            "tags": [self._scope("turns", self._project)],
            "metadata": {"chat": chat, "session": str(session), "turn": str(turn), "prompt": one_line(prompt, 200)},
        }
        self.spool.add("turn", document, item)
        self._turns += 1
        if self._turns >= BUNDLE:
            self._send()
        self._courier.start()

    def recall(self, query: str) -> Found[Record]:
        results = self._search(query, [self._scope("memories", self._project), self._scope("memories", None)])
        records = (
            Record(
                id=result["document_id"],
                text=result["text"],
                when=_when(result),
                tags=tuple(str(tag)[4:] for tag in result.get("tags") or () if str(tag).startswith("tag:")),
                source="hindsight",
            )
            for result in results
        )
        return Found(records, results.notice)

    def history(self, query: str) -> Found[PastTurn]:
        if self.spool.waiting("turn"):
            self._send(0 if self._courier.problem else _WAIT_SECONDS)
        results = self._search(query, [self._scope("turns", self._project)])
        turns = Found[PastTurn]((), results.notice)
        for result in results:
            with suppress(KeyError, TypeError, ValueError):
                facts = result["metadata"]
                place = str(facts["chat"]), int(facts["session"]), int(facts["turn"])
                turns.append(PastTurn(*place, _when(result), str(facts["prompt"]), result["text"]))
        return turns

    def turns_holding(self, texts: list[str]) -> set[str]:
        """Finds those whose journal is gone, as far as a search can."""
        results = self._search(texts[-1], [self._scope("turns", self._project)])
        return {result["document_id"] for result in results if holds(result["text"], texts)}

    def finish_forgetting(self) -> str:
        self._send(_WAIT_SECONDS)
        if not self.spool.waiting("delete"):
            return ""
        return f"Hindsight {self._courier.problem or 'is busy'}, so it will be told to forget as soon as it answers."

    def trouble(self) -> str:
        """What is known to be wrong, without asking the server."""
        if not self._is_started:
            self._send()  # what an earlier kernel left
        problem = self._courier.problem
        return f"Hindsight {problem}, so this is local recall. What it has missed is kept for it." if problem else ""

    def close(self) -> None:
        self._courier.close(0 if time.monotonic() < self._resting_until else _WAIT_SECONDS)
        self._api.close()

    def _send(self, wait: float = 0) -> None:
        self._turns, self._is_started = 0, True
        self._courier.send(wait)

    def _scope(self, kind: str, project: str | None) -> str:
        """One tag says whose a document is, what it is and where it is seen, so one strict match isolates it."""
        where = "promoted" if project is None else xxh3_64_hexdigest((project or self._project).encode())
        return f"diploid:{self._identity}:{kind}:{where}"

    def _search(self, query: str, scopes: list[str]) -> Found[Json]:
        """The best result of each document."""
        if not re.search(r"\w", query := query[:_LONGEST_QUERY]):  # the server refuses such a query
            return Found()
        deleted = {parcel.document for parcel in self.spool.read(self.spool.waiting("delete"))}
        try:
            if time.monotonic() < self._resting_until:
                raise Unavailable("cannot be reached")
            results = self._api.recall(query, scopes)
        except Unavailable as error:
            if error.is_slow:
                self._resting_until = time.monotonic() + _REST_SECONDS
            return Found((), f"Hindsight {error}, so this is local recall.")
        notice = self.trouble()
        if notice:
            self._send()
            notice = f"Hindsight has yet to take some writes: it {self._courier.problem or 'was away'}."
        if rejected := self.spool.rejected():
            notice += f" Hindsight rejected {count(len(rejected), 'item')}, kept in {rejected[0].parent}."
        best: dict[str, Json] = {}
        for result in results:
            match result:
                case {"document_id": str(document), "text": str()} if document not in deleted:
                    best.setdefault(document, result)
        return Found(best.values(), notice.strip())


def _tag(tag: str) -> str:
    """The prefix keeps a user's tag from posing as a scope."""
    return f"tag:{tag}"


def _when(result: Json) -> datetime:
    try:
        return checks.when(datetime.fromisoformat(result["mentioned_at"]))
    except (KeyError, TypeError, ValueError, UsageError):
        return checks.when(None)
