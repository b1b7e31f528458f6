"""Keeps the records that one project sees in SQLite FTS5. It follows the store, reading only what is new."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from xxhash import xxh3_64_hexdigest

from .database import Database
from .english import says_correction
from .record import Record
from .store import Cursor, Store, fields_of, line_of
from .terms import terms

T = TypeVar("T")

# A record's place is its thread's number followed by its position there, so neighbours differ by one.
THREAD_BITS = 24
_LABEL = re.compile(r"\[?([^\W\d][\w.'-]{0,30}(?: [\w.'-]{1,30}){0,2})\]?(?::\s|：)")

_SCHEMA = """
CREATE TABLE records (
    place INTEGER PRIMARY KEY, at REAL, serial INTEGER, day TEXT, label TEXT, asks INTEGER, revises INTEGER,
    in_thread INTEGER, terms TEXT, id TEXT UNIQUE, promoted INTEGER, corrects TEXT, digest TEXT, line BLOB
);
CREATE INDEX by_serial ON records (serial);
CREATE INDEX by_label ON records (label) WHERE label != '';
CREATE INDEX promoted ON records (serial) WHERE promoted;
CREATE INDEX corrections ON records (corrects) WHERE corrects IS NOT NULL;
CREATE INDEX by_digest ON records (digest);
CREATE INDEX by_day ON records (day);
CREATE TABLE tags (tag TEXT, place INTEGER, PRIMARY KEY (tag, place)) WITHOUT ROWID;
CREATE TABLE threads (name TEXT PRIMARY KEY, first INTEGER, last INTEGER) WITHOUT ROWID;
CREATE TABLE counts (term TEXT PRIMARY KEY, records INTEGER) WITHOUT ROWID;
CREATE VIRTUAL TABLE search USING fts5(terms, content='', tokenize="ascii tokenchars '_'");
CREATE TABLE elsewhere (id TEXT PRIMARY KEY, project TEXT) WITHOUT ROWID;
CREATE TABLE damaged (line INTEGER);
CREATE TABLE state (stamp TEXT, size INTEGER, checksum INTEGER, records INTEGER, terms INTEGER, serial INTEGER)
"""
_STATE = """
SELECT *, (SELECT group_concat(line, ' ') FROM damaged), EXISTS (SELECT 1 FROM records WHERE corrects IS NOT NULL)
FROM state
"""


class Entry(NamedTuple):
    """What ranking needs of a record."""

    place: int
    at: float
    serial: int
    day: str
    label: str  # the terms of a speaker or a heading, as in "Ada: hello"
    asks: bool
    revises: bool  # it says that it is a correction
    in_thread: bool
    terms: str  # with a space on both sides of each


class Indexer:
    def __init__(self, path: Path, store: Store, project: str) -> None:
        self.database = Database(path, _SCHEMA)
        self.rows = self.database.rows
        self.store = store
        self._project = project
        self.cursor = Cursor()
        self.size = self.total_terms = self._serial = 0
        self.damaged_lines: str | None = None  # their numbers
        self.has_corrections = False
        self._loaded: object = None  # the store's stamp and the connection, while those fields are true of them
        self._memo: dict[object, Any] = {}  # answers that hold until the next `_load`

    def using(self, work: Callable[[], T]) -> T:
        """Every use goes through here, so that it sees what any kernel or editor has written."""

        def attempt() -> T:
            with self.database.reading():
                if self._loaded != (state := (self.store.stamp(), self.database.sql)):
                    self._load()
                if self.cursor.stamp == state[0]:
                    self._loaded = state
                    return work()
            with self.store.lock():
                self.database.follow()  # whoever had the lock may have forgotten something, which deletes this file
                self._catch_up()
                with self.database.reading():
                    self._load()
                    return work()

        return self.database.attempt(attempt)

    def erase(self, id: str) -> None:
        """Remove a record from the store, and every byte of it from here. Needs the store's lock."""
        self.database.attempt(lambda: self._erase(id))

    def _erase(self, id: str) -> None:
        self._catch_up()
        with self.database.writing() as sql:
            self._load()
            changes: Counter[str] = Counter()
            self._remove(id, changes)
            self._save(self.store.remove(id), changes)
            if self.damaged_lines:  # their numbers have moved
                self._clear()
            sql.execute(
                "DELETE FROM threads WHERE NOT EXISTS (SELECT 1 FROM records WHERE place BETWEEN first AND last)"
            )
            sql.execute("INSERT INTO search (search) VALUES ('optimize')")  # until merged, a deletion is only a mark
        sql.execute("VACUUM")

    def _load(self) -> None:
        state = self.rows(_STATE) or [(0, 0, 0, None, False)]
        ((*cursor, self.size, self.total_terms, self._serial, self.damaged_lines, self.has_corrections),) = state
        self.cursor, self._loaded, self._memo = Cursor(*cursor), None, {}

    def _catch_up(self) -> None:
        with self.database.writing() as sql:
            self._load()
            records, end, is_whole = self.store.since(self.cursor)
            if is_whole:
                self._clear()
            newest: dict[str, Record] = {}
            for record in records:
                if isinstance(record, int):
                    self.rows("INSERT INTO damaged VALUES (?)", record)
                else:
                    newest[record.id] = record
            changes: Counter[str] = Counter()
            slots = {id: self._remove(id, changes) for id in newest} if self.size else {}
            seen = [record for record in newest.values() if record.promoted or record.project in (self._project, "")]
            sql.executemany("DELETE FROM elsewhere WHERE id = ?", [(record.id,) for record in seen])
            unseen = [(id, newest[id].project) for id in newest.keys() - {record.id for record in seen}]
            sql.executemany("INSERT OR REPLACE INTO elsewhere VALUES (?, ?)", unseen)
            self._add([(slots.get(record.id) or self._new_slot(record), record) for record in seen], changes)
            self._save(end, changes)

    def _new_slot(self, record: Record) -> tuple[int, int]:
        self._serial += 1
        place = self._serial << THREAD_BITS
        if record.thread:
            name = f"{record.project}\n{record.thread}"
            extend = "INSERT INTO threads VALUES (?1, ?2, ?2) ON CONFLICT (name) DO UPDATE SET last = last + 1"
            self.rows(extend, name, place)
            ((place,),) = self.rows("SELECT last FROM threads WHERE name = ?", name)
        return place, self._serial

    def _add(self, records: list[tuple[tuple[int, int], Record]], changes: Counter[str]) -> None:
        sql, searchable = self.database.sql, []
        for (place, serial), record in records:
            words = terms(" ".join((record.text, *record.tags)))
            changes.update(set(words))
            self.size, self.total_terms = self.size + 1, self.total_terms + len(words)
            searchable.append((place, spaced := f" {' '.join(words)} "))
            label = " ".join(terms(found[1])) if (found := _LABEL.match(record.text)) else ""
            at, day = record.when.timestamp(), record.when.date().isoformat()
            asks, revises = "?" in record.text, says_correction(record.text)
            entry = Entry(place, at, serial, day, label, asks, revises, bool(record.thread), spaced)
            digest = xxh3_64_hexdigest(record.text.encode())
            row = *entry, record.id, record.promoted, record.corrects, digest, line_of(record)
            sql.execute(f"INSERT INTO records VALUES ({', '.join('?' * len(row))})", row)
            sql.executemany("INSERT INTO tags VALUES (?, ?)", [(tag, place) for tag in record.tags])
        sql.executemany("INSERT INTO search (rowid, terms) VALUES (?, ?)", sorted(searchable))  # FTS5 likes order

    def _remove(self, id: str, changes: Counter[str]) -> tuple[int, int] | None:
        """Returns the record's place and serial number, which its next revision keeps."""
        for place, serial, spaced, line in self.rows("SELECT place, serial, terms, line FROM records WHERE id=?", id):
            self.rows("INSERT INTO search (search, rowid, terms) VALUES ('delete', ?, ?)", place, spaced)
            self.rows("DELETE FROM records WHERE place = ?", place)
            for tag in fields_of(line)["tags"]:
                self.rows("DELETE FROM tags WHERE tag = ? AND place = ?", tag, place)
            changes.subtract(set(words := spaced.split()))
            self.size, self.total_terms = self.size - 1, self.total_terms - len(words)
            return place, serial
        return None

    def _clear(self) -> None:
        for table in ("records", "tags", "threads", "counts", "elsewhere", "damaged", "state"):
            self.rows(f"DELETE FROM {table}")
        self.rows("INSERT INTO search (search) VALUES ('delete-all')")
        self._load()

    def _save(self, cursor: Cursor, changes: Counter[str]) -> None:
        sql, self.cursor = self.database.sql, cursor
        add = "INSERT INTO counts VALUES (?, ?) ON CONFLICT (term) DO UPDATE SET records = records + excluded.records"
        sql.executemany(add, changes.items())
        fewer = [(term,) for term, change in changes.items() if change <= 0]
        sql.executemany("DELETE FROM counts WHERE term = ? AND records <= 0", fewer)
        sql.execute("DELETE FROM state")
        state = *cursor, self.size, self.total_terms, self._serial
        sql.execute("INSERT INTO state VALUES (?, ?, ?, ?, ?, ?)", state)
