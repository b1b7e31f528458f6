"""An identity's memory, as one project sees it. Synchronous, and safe from any thread."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from itertools import product
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from ..errors import MemoryConflict, UsageError
from ..masking import current_masker
from . import checks, forgetting, relevance, search
from .corrections import latest
from .hindsight import Hindsight
from .ledger import Ledger
from .moving import Mover
from .options import MemoryOptions
from .past import Past
from .projects import project_name
from .record import Found, Hit, Hits, PastTurn, Record, change, is_meant_as_id, new_id
from .spool import Spool, spool_folder
from .vectors import Vectors

__all__ = ["Hit", "Hits", "Memory", "MemoryOptions", "PastTurn", "Record"]

_LOCAL = MemoryOptions()


class Memory:
    def __init__(
        self, folder: Path, project: Path, options: MemoryOptions = _LOCAL, mask: Callable[[str], str] | None = None
    ) -> None:
        """`folder` is the identity's. No file is touched until it is needed."""
        folder, self._project = Path(folder).absolute(), project_name(project)
        self._mask = mask or (lambda text: current_masker().data(text))
        self.watchers: list[Callable[[str, str], object]] = []  # each gets what has changed, and the id

        home, name = folder / "memory", xxh3_64_hexdigest(self._project.encode())
        ledger = self._bare = Ledger(home, home / "index" / f"records-{name}.sqlite", self._project)
        self._vectors = Vectors(home / "index" / "vectors.sqlite", options.embeddings, ledger.read)
        self._hindsight = None
        if options.backend == "hindsight":
            self._hindsight = Hindsight(options, Spool(spool_folder(home, self._project)), folder.name, self._project)
        history = home / "index" / f"history-{name}.sqlite"
        self._past = Past(folder, history, self._project, ledger, self._hindsight)
        self.moves = Mover(self._project, ledger, self._hindsight)

    @property
    def _ledger(self) -> Ledger:
        """With what the project kept under an earlier path."""
        self.moves.arrive()
        return self._bare

    def retain(
        self,
        text: str,
        tags: Iterable[str] = (),
        when: datetime | None = None,
        thread: str | int | None = None,
        *,
        source: str = "python",
        corrects: str | None = None,
        once: bool = False,
    ) -> str:
        """Remember a text, and return its id. Records of one `thread` are neighbours in the order retained.

        With `once`, a record that already says the same is not repeated, and its id is returned.
        """
        record = self._new(text, tags, when, thread, source)
        with self._ledger.exclusively():
            old = None if corrects is None else self._latest(self.get(corrects))
            for same in self._ledger.saying(record.text) if once else ():
                if old in (None, same) and {*record.tags} <= {*same.tags}:
                    return same.id
            if old:
                record = replace(record, corrects=old.id, promoted=old.promoted, tags=record.tags or old.tags)
            self._write(record, *([replace(old, promoted=False)] if old and old.promoted else ()))
        return record.id

    def recall(self, query: str, limit: int = 10, *, tags: Iterable[str] = ()) -> Hits:
        """The best matches among this project's memories and the promoted ones. Each has all of `tags`."""
        query, limit, wanted = self._mask(checks.query(query)), checks.whole_number(limit, "limit"), checks.tags(tags)
        if not (query or wanted) or not limit:
            return Hits()
        with self._ledger.failures():
            remote = self._hindsight.recall(query) if self._hindsight else Found[Record]()
        if not (remote or self._ledger.stamp()):
            return Hits((), remote.notice)
        likeness, notice = self._vectors.likeness(query)
        hits = self._ledger.read(lambda index: search.recall(index, query, limit, wanted, likeness, remote))
        if self._hindsight:
            self._hindsight.strangers |= {hit.id: hit for hit in hits if hit.source == "hindsight"}
        return Hits(hits, remote.notice, notice, hits.notice)

    def relevant(self, message: str, limit: int = 8) -> Hits:
        """What to add to a turn unasked. It waits for neither a model nor the network."""
        message, limit = checks.string(message, "A message"), checks.whole_number(limit, "limit")
        hits = self._ledger.read_or(Hits(), lambda index: search.relevant(index, message, limit))
        return Hits(hits, self._hindsight.trouble() if self._hindsight else "", hits.notice)

    def promote(self, id_or_text: str, *, source: str = "python") -> str:
        """Make a memory, or a new text, one that every project always sees."""
        if isinstance(id_or_text, str) and (is_meant_as_id(id_or_text) or self._ledger.find(id_or_text)):
            with self._ledger.holding(id_or_text) as record:
                if (newest := self._latest(record)) != record:
                    raise UsageError(f"The memory {record.id} was corrected by {newest.id}. Promote that one.")
                return self._set_promoted(record, True)
        new = self._new(id_or_text, (), None, None, source)
        with self._ledger.exclusively():
            return self._set_promoted(next(iter(self._ledger.saying(new.text)), new), True)

    def demote(self, id: str) -> None:
        """Give a promoted memory back to the project in which it was made."""
        with self._ledger.holding(id) as record:
            self._set_promoted(record, False)

    def promoted(self) -> list[Record]:
        """Oldest first."""
        return self._ledger.promoted()

    def promoted_for(self, message: str) -> list[str]:
        """The ids of the promoted facts: those that match the message best, then the newest."""
        return self._ledger.read_or([], lambda index: relevance.promoted_for(index, message))

    def get(self, id: str) -> Record:
        return self._ledger.get(id)

    def peek(self, id: str) -> Record:
        """Like `get`, but also for a hit that only Hindsight holds, which can be forgotten and not changed."""
        return self._ledger.find(id) or (self._hindsight and self._hindsight.strangers.get(id)) or self.get(id)

    def has_all(self, ids: set[str]) -> bool:
        """Whether `peek` would find each."""
        unseen = ids.difference(self._hindsight.strangers if self._hindsight else ())
        return len(unseen) == self._ledger.read_or(0, lambda index: len(index.places_of(unseen)))

    def stamp(self) -> str:
        """Changes whenever any kernel changes the store, and is empty while there is none."""
        return self._bare.stamp()

    def recent(self, limit: int = 50) -> list[Record]:
        """The last retained first."""
        return self._ledger.records("1 ORDER BY serial DESC LIMIT ?", checks.whole_number(limit, "limit"))

    def __len__(self) -> int:
        return self._ledger.read_or(0, lambda index: index.size)

    def edit(self, id: str, text: str, revision: int) -> Record:
        """Replace the text, unless someone else has since `revision` was read."""
        text, revision = self._mask(checks.text(text)), checks.whole_number(revision, "revision")
        with self._ledger.holding(id) as record:
            if record.revision != revision:
                raise MemoryConflict(
                    f"The memory {record.id} has changed: it is at revision {record.revision}, and this edit started "
                    f"from {revision}. Nothing was saved. Read it again, then edit that text."
                )
            self._write(record := replace(record, text=text, revision=revision + 1))
        return record

    def forget(self, id: str) -> Found[Path]:
        """Remove every revision from all that memory keeps. Returns the files beyond it that still hold the text."""
        record = self.peek(id)
        holders = forgetting.forget(record, self._ledger, self._past, self._vectors, self._hindsight)
        if self._hindsight:
            self._hindsight.strangers.pop(record.id, None)
        self._announce([("forgotten", record.id)])
        return holders

    def note_turn(self, chat: str, session: int, turn: int, prompt: str, final_segment: str) -> None:
        """Queue a finished turn for Hindsight. The local backend needs nothing but the journal."""
        texts = (self._mask(checks.string(text, "A turn's text")) for text in (prompt, final_segment))
        self._past.note(chat, session, turn, *texts)

    def forgotten_turns(self, chat: str) -> set[int]:
        """Those of this chat in which a memory was said that has been forgotten."""
        return {turn for name, turn in self._past.forgotten.turns() if name == chat}

    def history(self, query: str, limit: int = 10) -> Found[PastTurn]:
        """Search the dialogue of this identity's chats in this project."""
        self.moves.arrive()
        return self._past.search(self._mask(checks.query(query)), checks.whole_number(limit, "limit"))

    def close(self) -> None:
        """Release files and connections. Using the memory again opens them again."""
        if self._hindsight:
            self._hindsight.close()
        with self._bare.lock:
            for part in (self._bare, self._past, self._vectors.database):
                part.close()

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

    def _latest(self, record: Record) -> Record:
        return self._ledger.read(lambda index: latest(index, record))

    def _set_promoted(self, record: Record, promoted: bool) -> str:
        if record.promoted != promoted:
            self._write(replace(record, promoted=promoted))
        return record.id

    def _write(self, *records: Record) -> None:
        """The caller has the ledger exclusively."""
        changes = [(change(self._ledger.find(each.id), each), each.id) for each in records] if self.watchers else []
        self._ledger.append(*records)
        self._announce(changes)
        if self._hindsight:
            for record in records:
                self._hindsight.retain(record)

    def _announce(self, changes: list[tuple[str, str]]) -> None:
        for each, watcher in product(changes, self.watchers):
            watcher(*each)
