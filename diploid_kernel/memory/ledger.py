"""The store and its index as one thing, read and written under the locks of threads and of other kernels."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ..errors import MemoryStoreError, UsageError
from . import checks
from .database import delete
from .index import Index
from .record import Record
from .store import Store

T = TypeVar("T")

_INDEX_EVERY = 500  # writes, so that the search after a long import has little left to do


class Ledger:
    def __init__(self, folder: Path, index: Path, project: str) -> None:
        self.lock = threading.RLock()
        self.store = Store(folder)
        self._index = Index(index, self.store, project)
        self._writes = 0
        self._promoted: tuple[str, list[Record]] = "", []

    def stamp(self) -> str:
        """Empty while there is no store."""
        with self.failures():
            return self.store.stamp()

    def read(self, work: Callable[[Index], T]) -> T:
        with self.lock, self.failures():
            return self._index.using(lambda: work(self._index))

    def read_or(self, nothing: T, work: Callable[[Index], T]) -> T:
        """Makes no file while there is no store."""
        return self.read(work) if self._index.size or self.stamp() else nothing

    def records(self, where: str, *values: object) -> list[Record]:
        return self.read_or([], lambda index: index.records(where, *values))

    def find(self, id: str) -> Record | None:
        id = checks.string(id, "An id").strip().strip("`")
        return next(iter(self.records("id IN (?, ?)", id, id.lower())), None)

    def get(self, id: str) -> Record:
        if record := self.find(id):
            return record
        raise UsageError(f"There is no memory {id[:40]!r} in this project. /memory lists them, with their ids.")

    def saying(self, text: str) -> list[Record]:
        return self.read_or([], lambda index: index.saying(text))

    def promoted(self) -> list[Record]:
        with self.lock:
            if (stamp := self.stamp()) != self._promoted[0]:
                self._promoted = stamp, self.records("promoted ORDER BY serial")
            return list(self._promoted[1])

    def append(self, *records: Record) -> None:
        """Only within `exclusively`."""
        self.store.append(*records)
        self._writes += 1
        if self._writes % _INDEX_EVERY == 0:
            with suppress(MemoryStoreError):  # the record is safe, and the next search reports this
                self.read(lambda index: None)

    def erase(self, id: str) -> None:
        """Only within `exclusively`."""
        self.drop_other_indexes()
        if self.stamp():
            self._index.erase(id)

    def drop_other_indexes(self) -> None:
        """Only within `exclusively`. Other projects' indexes, and those of dialogue, are built again when needed."""
        ours = self._index.database.path
        for path in ours.parent.glob("*-*.sqlite"):
            if path != ours:
                delete(path)

    def close(self) -> None:
        with self.lock:
            self.store.sync()
            self._index.database.close()

    @contextmanager
    def holding(self, id: str) -> Iterator[Record]:
        """A record that no other thread or kernel can change meanwhile."""
        self.get(id)  # a wrong id makes no folder
        with self.exclusively():
            yield self.get(id)

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        with self.lock, self.failures(), self.store.lock():
            yield

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            advice = "Free some space, or point DIPLOID_HOME at a folder that you can write to."
            if isinstance(error, TimeoutError):
                advice = "Another kernel is holding it: interrupt that one, or try again."
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise MemoryStoreError(f"Cannot use the memory in {self.store.path.parent}: {cause}. {advice}") from None
