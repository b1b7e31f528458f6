"""An identity's memory, as one project sees it. Synchronous, and safe from any thread."""

import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeVar

from xxhash import xxh3_64_hexdigest

from ..errors import MemoryConflict, MemoryStoreError, UsageError
from ..masking import current_masker
from . import checks
from .database import delete
from .index import Index
from .record import ID, Found, Hit, Hits, PastTurn, Record, new_id
from .store import Store
from .terms import keywords, terms

T = TypeVar("T")


@dataclass(frozen=True)
class MemoryOptions:
    backend: Literal["local", "hindsight"] = "local"
    embeddings: bool | str = False  # a model's name, or True for the default
    url: str = ""
    bank: str = ""
    key: str = ""


def _mask(text: str) -> str:
    return current_masker().data(text)


class Memory:
    def __init__(
        self,
        folder: Path,
        project: Path,
        options: MemoryOptions = MemoryOptions(),  # noqa: B008 (it is frozen)
        mask: Callable[[str], str] = _mask,
    ) -> None:
        self._folder, self._project, self._mask = folder, str(project), mask
        self._lock = threading.RLock()
        self._store = Store(folder / "memory")
        name = xxh3_64_hexdigest(self._project.encode(errors="replace"))
        self._index = Index(folder / "memory" / "index" / f"{name}.sqlite", self._store, self._project)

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
        record = Record(
            id=new_id(),
            text=self._mask(checks.text(text)),
            when=checks.when(when),
            tags=checks.tags(tags),
            thread=None if thread is None else checks.label(thread, "thread"),
            source=source,
            project=self._project,
            corrects=corrects,
        )
        with self._guard():
            self._store.append(record)
        return record.id

    def recall(self, query: str, limit: int = 10, *, tags: Iterable[str] = ()) -> Hits:
        def search() -> list[Hit]:
            places = self._index.matches(self._index.counts(keywords(query) or terms(query)), limit, checks.tags(tags))
            records = self._index.at(places)
            return [Hit(**vars(records[place]), score=1 / rank) for rank, place in enumerate(places, 1)]

        return Hits(self._read(search, []))

    def relevant(self, message: str, limit: int = 8) -> Hits:
        words = set(keywords(message[:2000]))
        hits = self.recall(message[:2000], limit)
        return Hits(hit for hit in hits if not hit.promoted and len(words & set(terms(hit.text))) > 1)

    def promote(self, id_or_text: str, *, source: str = "python") -> str:
        id = id_or_text if ID.fullmatch(id_or_text) else self.retain(id_or_text, source=source)
        return self._change(id, lambda record: replace(record, promoted=True)).id

    def demote(self, id: str) -> None:
        self._change(id, lambda record: replace(record, promoted=False))

    def promoted(self) -> list[Record]:
        return self._read(lambda: self._index.records("promoted ORDER BY serial"), [])

    def get(self, id: str) -> Record:
        for record in self._read(lambda: self._index.records("id = ?", id), []):
            return record
        raise UsageError(f"There is no memory {id} in this project. /memory lists them.")

    def recent(self, limit: int = 50) -> list[Record]:
        return self._read(lambda: self._index.records("1 ORDER BY serial DESC LIMIT ?", limit), [])

    def __len__(self) -> int:
        return self._read(lambda: self._index.size, 0)

    def edit(self, id: str, text: str, revision: int) -> Record:
        def change(record: Record) -> Record:
            if record.revision != revision:
                raise MemoryConflict(f"The memory {id} is at revision {record.revision}, not {revision}.")
            return replace(record, text=self._mask(checks.text(text)), revision=revision + 1)

        return self._change(id, change)

    def forget(self, id: str) -> list[Path]:
        with self._guard(), self._store.lock():
            text = self.get(id).text
            self._store.remove(id)
            delete(self._index.database.path)
        return [path for path in self._folder.glob("chats/*.jsonl") if text.encode() in path.read_bytes()]

    def note_turn(self, chat: str, session: int, turn: int, prompt: str, final_segment: str) -> None:
        pass

    def history(self, query: str, limit: int = 10) -> Found[PastTurn]:
        return Found()

    def close(self) -> None:
        with self._lock:
            self._index.database.close()

    def _change(self, id: str, change: Callable[[Record], Record]) -> Record:
        with self._guard(), self._store.lock():
            self._store.append(record := change(self.get(id)))
        return record

    def _read(self, work: Callable[[], T], if_empty: T) -> T:
        with self._guard():
            return self._index.using(work) if self._store.stamp() else if_empty

    @contextmanager
    def _guard(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (OSError, sqlite3.Error) as error:
                raise MemoryStoreError(f"Cannot use the memory in {self._store.path.parent}: {error}.") from None
