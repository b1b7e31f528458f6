"""An identity's memory, as one project sees it. Synchronous, and safe from any thread."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import TypeVar

from xxhash import xxh3_64_hexdigest

from ..errors import MemoryConflict, MemoryStoreError, UsageError
from ..journal.journal import journal_path
from ..masking import current_masker
from . import checks, dialogue, search
from .corrections import latest
from .database import delete
from .fusion import fuse
from .hindsight import Hindsight, turn_document
from .hindsight_api import Api
from .history import History, project_name
from .index import Index
from .options import MemoryOptions
from .record import ID, Found, Hit, Hits, PastTurn, Record, new_id
from .spool import Spool
from .store import Store
from .vectors import DEFAULT_MODEL, Vectors

__all__ = ["Hit", "Hits", "Memory", "MemoryOptions", "PastTurn", "Record"]

T = TypeVar("T")

_LOCAL = MemoryOptions()
_INDEX_EVERY = 500  # writes, so that the search after a long import has little left to do


def _mask(text: str) -> str:
    return current_masker().data(text)


def _change(old: Record | None, new: Record) -> str:
    if new.promoted != bool(old and old.promoted):
        return "promoted" if new.promoted else "demoted"
    return "edited" if old else "retained"


class Memory:
    def __init__(
        self,
        folder: Path,
        project: Path,
        options: MemoryOptions = _LOCAL,
        mask: Callable[[str], str] = _mask,
    ) -> None:
        """`folder` is the identity's. No file is touched until it is needed."""
        self._folder, self._project, self._mask = Path(folder).absolute(), project_name(project), mask
        self._lock = threading.RLock()
        self._writes = 0
        self.watchers: list[Callable[[str, str], object]] = []  # each gets what has changed, and the id
        self._promoted: tuple[str, list[Record]] = "", []

        home, name = self._folder / "memory", xxh3_64_hexdigest(self._project.encode())
        self._store, self._spool, self._forgotten = Store(home), Spool(home / "spool"), dialogue.Forgotten(home)
        self._index = Index(home / "index" / f"records-{name}.sqlite", self._store, self._project)
        self._history = History(home / "index" / f"history-{name}.sqlite", self._project, self._forgotten)
        self._uses_vectors = bool(options.embeddings)
        model = options.embeddings if isinstance(options.embeddings, str) else DEFAULT_MODEL
        self._vectors = Vectors(home / "index" / "vectors.sqlite", model, self._read)
        self._hindsight = None
        if options.backend == "hindsight":
            identity = self._folder.name
            api = Api(options.url or "http://localhost:8888", options.bank or identity, options.key.strip())
            self._hindsight = Hindsight(api, self._spool, identity, self._project)

    def retain(
        self,
        text: str,
        tags: Iterable[str] = (),
        when: datetime | None = None,
        thread: str | int | None = None,
        *,
        source: str = "python",
        corrects: str | None = None,
    ) -> str:
        """Remember a text, and return its id. Records of one `thread` are neighbours in the order retained."""
        record = self._new(text, tags, when, thread, source)
        if corrects is None:
            self._write(record)
            return record.id
        with self._exclusively():
            named = self.get(corrects)
            old = self._read(lambda index: latest(index, named))
            record = replace(record, corrects=old.id, promoted=old.promoted, tags=record.tags or old.tags)
            self._write(record, *[replace(old, promoted=False)] * old.promoted)
        return record.id

    def recall(self, query: str, limit: int = 10, *, tags: Iterable[str] = ()) -> Hits:
        """The best matches among this project's memories and the promoted ones. Each has all of `tags`."""
        query, limit, wanted = self._query(query), checks.whole_number(limit, "limit"), checks.tags(tags)
        if not (query or wanted) or not limit:
            return Hits()
        with self._failures():
            remote = self._hindsight.recall(query) if self._hindsight else Found[Record]()
        if not (remote or self._store_exists()):
            return Hits(notice=remote.notice)
        likeness, notice = self._vectors.likeness(query) if self._uses_vectors and query else (None, "")
        hits = self._read(lambda index: search.recall(index, query, limit, wanted, likeness, remote))
        if self._hindsight:
            self._hindsight.strangers |= {hit.id: hit for hit in hits if hit.source == "hindsight"}
        return Hits(hits, _joined(remote.notice, notice, self._read(self._damage)))

    def relevant(self, message: str, limit: int = 8) -> Hits:
        """What to add to a turn unasked. It waits for neither a model nor the network."""
        message, limit = checks.string(message, "A message"), checks.whole_number(limit, "limit")
        trouble = self._hindsight.trouble() if self._hindsight else ""
        if not self._store_exists():
            return Hits(notice=trouble)
        return self._read(
            lambda index: Hits(search.relevant(index, message, limit), _joined(trouble, self._damage(index)))
        )

    def promote(self, id_or_text: str, *, source: str = "python") -> str:
        """Make a memory, or a new text, one that every project always sees."""
        if isinstance(id_or_text, str) and (ID.fullmatch(id_or_text.strip()) or self._find(id_or_text)):
            with self._holding(id_or_text) as record:
                if (newest := self._read(lambda index: latest(index, record))) != record:
                    raise UsageError(f"The memory {record.id} was corrected by {newest.id}. Promote that one.")
                if not record.promoted:
                    self._write(replace(record, promoted=True))
            return record.id
        new = self._new(id_or_text, (), None, None, source)
        with self._exclusively():
            same = self._read(lambda index: index.with_text(new.text)) if self._store_exists() else None
            if not (same and same.promoted):
                self._write(replace(same or new, promoted=True))
        return (same or new).id

    def demote(self, id: str) -> None:
        """Give a promoted memory back to the project in which it was made."""
        with self._holding(id) as record:
            if record.promoted:
                self._write(replace(record, promoted=False))

    def promoted(self) -> list[Record]:
        """Oldest first."""
        with self._lock, self._failures():
            if (stamp := self._store.stamp()) != self._promoted[0]:
                self._promoted = stamp, self._records("promoted ORDER BY serial")
            return list(self._promoted[1])

    def get(self, id: str) -> Record:
        if record := self._find(id):
            return record
        raise UsageError(f"There is no memory {id[:40]!r} in this project. /memory lists them, with their ids.")

    def peek(self, id: str) -> Record:
        """Like `get`, but also for a hit that only Hindsight holds, which can be forgotten and not changed."""
        return self._find(id) or (self._hindsight and self._hindsight.strangers.get(id)) or self.get(id)

    def stamp(self) -> str:
        """Changes whenever any kernel changes the store."""
        with self._failures():
            return self._store.stamp()

    def recent(self, limit: int = 50) -> list[Record]:
        """The last retained first."""
        return self._records("1 ORDER BY serial DESC LIMIT ?", checks.whole_number(limit, "limit"))

    def __len__(self) -> int:
        return self._read(lambda index: index.size) if self._store_exists() else 0

    def edit(self, id: str, text: str, revision: int) -> Record:
        """Replace the text, unless someone else has since `revision` was read."""
        text, revision = self._mask(checks.text(text)), checks.whole_number(revision, "revision")
        with self._holding(id) as record:
            if record.revision != revision:
                raise MemoryConflict(
                    f"The memory {record.id} has changed: it is at revision {record.revision}, and this edit started "
                    f"from {revision}. Nothing was saved. Read it again, then edit that text."
                )
            self._write(record := replace(record, text=text, revision=revision + 1))
        return record

    def forget(self, id: str) -> Found[Path]:
        """Remove every revision from all that memory keeps. Returns the journals that still hold the text."""
        stranger = self._hindsight.strangers.pop(checks.string(id, "An id"), None) if self._hindsight else None
        record = self._find(id) or stranger or self.get(id)
        with self._failures():
            documents = self._hindsight.turns_holding([record.text]) if self._hindsight else set()
        with self._exclusively():
            texts = (self._store.revisions(record.id) if self._store_exists() else []) or [record.text]
            journals, turns = dialogue.find(self._journals(), texts)
            self._forgotten.add(turns)
            if self._hindsight or self._spool.folder.exists():  # it may have been the backend before
                documents |= {record.id, *(turn_document(self._folder.name, *turn) for turn in turns)}
                self._spool.erase(documents, texts)
            self._erase(record.id)
            self._announce([("forgotten", record.id)])
        return Found(journals, self._hindsight.finish_forgetting() if self._hindsight else "")

    def note_turn(self, chat: str, session: int, turn: int, prompt: str, final_segment: str) -> None:
        """Queue a finished turn for Hindsight. The local backend needs nothing but the journal."""
        if self._hindsight:
            name = journal_path(self._folder.name, chat).stem
            texts = [self._mask(checks.string(text, "A turn's text")) for text in (prompt, final_segment)]
            with self._failures():
                if (name, turn) not in self._forgotten.turns():
                    self._hindsight.note_turn(name, session, turn, *texts)

    def history(self, query: str, limit: int = 10) -> Found[PastTurn]:
        """Search the dialogue of this identity's chats in this project."""
        query, limit = self._query(query), checks.whole_number(limit, "limit")
        local, remote = Found[PastTurn](), Found[PastTurn]()
        with self._failures():
            if query and self._hindsight:
                remote = self._hindsight.history(query)
            if query and (journals := self._journals()):
                with self._exclusively():
                    local = self._history.search(journals, query, limit)
            forgotten = self._forgotten.turns()
        turns = {(turn.chat, turn.turn): turn for turn in (*remote, *local)}
        order = fuse(*([(turn.chat, turn.turn) for turn in found] for found in (local, remote)))
        return Found(
            [turns[key] for key in order if key not in forgotten][:limit], _joined(remote.notice, local.notice)
        )

    def close(self) -> None:
        """Release files and connections. Using the memory again opens them again."""
        if self._hindsight:
            self._hindsight.close()
        with self._lock:
            self._store.sync()
            for part in (self._index, self._history, self._vectors):
                part.database.close()

    def _new(self, text: str, tags: object, when: object, thread: object, source: str) -> Record:
        return Record(
            id=new_id(),
            text=self._mask(checks.text(text)),
            when=checks.when(when),
            tags=checks.tags(map(self._mask, checks.tags(tags))),
            thread=None if thread in (None, "") else self._mask(checks.label(thread, "thread")),
            source=self._mask(checks.label(source, "source")),
            project=self._project,
        )

    def _query(self, query: str) -> str:
        return self._mask(checks.query(query))

    def _write(self, *records: Record) -> None:
        with self._exclusively():
            changes = [(_change(self._find(each.id), each), each.id) for each in records] if self.watchers else []
            self._store.append(*records)
            self._announce(changes)
            if self._hindsight:
                for record in records:
                    self._hindsight.retain(record)
            self._writes += 1
            if self._writes % _INDEX_EVERY == 0:
                with suppress(MemoryStoreError):  # the record is safe, and the next search reports this
                    len(self)

    def _announce(self, changes: list[tuple[str, str]]) -> None:
        for change, watcher in product(changes, self.watchers):
            watcher(*change)

    def _erase(self, id: str) -> None:
        """The record's lines go last but for this index, so that a forget cut short can be asked for again."""
        self._vectors.erase(id)
        self._history.database.close()
        ours = self._index.database.path
        for path in ours.parent.glob("*-*.sqlite"):
            if path != ours:
                delete(path)
        if self._store_exists():
            self._index.erase(id)

    def _find(self, id: str) -> Record | None:
        return next(iter(self._records("id = ?", checks.string(id, "An id").strip())), None)

    def _records(self, where: str, *values: object) -> list[Record]:
        return self._read(lambda index: index.records(where, *values)) if self._store_exists() else []

    def _journals(self) -> list[Path]:
        return sorted(self._folder.glob("chats/*.jsonl"))

    def _damage(self, index: Index) -> str:
        return search.damage(index, self._store.path)

    def _store_exists(self) -> bool:
        with self._failures():
            return bool(self._store.stamp())

    def _read(self, work: Callable[[Index], T]) -> T:
        with self._lock, self._failures():
            return self._index.using(lambda: work(self._index))

    @contextmanager
    def _holding(self, id: str) -> Iterator[Record]:
        """A record that no other thread or kernel can change meanwhile."""
        self.get(id)  # a wrong id makes no folder
        with self._exclusively():
            yield self.get(id)

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        with self._lock, self._failures(), self._store.lock():
            yield

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            advice = "Free some space, or point DIPLOID_HOME at a folder that you can write to."
            if isinstance(error, TimeoutError):
                advice = "Another kernel is holding it: interrupt that one, or try again."
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise MemoryStoreError(f"Cannot use the memory in {self._store.path.parent}: {cause}. {advice}") from None


def _joined(*notices: str) -> str:
    return " ".join(filter(None, notices))
