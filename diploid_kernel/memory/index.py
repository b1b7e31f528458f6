"""The records that one project sees, in SQLite FTS5. It follows the store, reading only what is new."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .database import Database
from .record import Record
from .store import Cursor, Store, fields_of, line_of, records_in
from .terms import match, terms

T = TypeVar("T")

# A record's place is its thread's number followed by its position there, so neighbours differ by one.
THREAD_BITS = 24
_POSTINGS = 8000  # how many matches one search may score

_SCHEMA = """
CREATE TABLE records (
    place INTEGER PRIMARY KEY, id TEXT UNIQUE, serial INTEGER, at REAL, promoted INTEGER, corrects TEXT,
    day TEXT, asks INTEGER, terms TEXT, line BLOB
);
CREATE INDEX by_serial ON records (serial);
CREATE INDEX promoted ON records (serial) WHERE promoted;
CREATE INDEX corrections ON records (corrects) WHERE corrects IS NOT NULL;
CREATE INDEX by_day ON records (day);
CREATE TABLE tags (tag TEXT, place INTEGER, PRIMARY KEY (tag, place)) WITHOUT ROWID;
CREATE TABLE threads (name TEXT PRIMARY KEY, last INTEGER) WITHOUT ROWID;
CREATE TABLE counts (term TEXT PRIMARY KEY, records INTEGER) WITHOUT ROWID;
CREATE VIRTUAL TABLE search USING fts5(terms, content='', tokenize="ascii tokenchars '_'");
CREATE TABLE damaged (line INTEGER);
CREATE TABLE state (stamp TEXT, size INTEGER, digest TEXT, records INTEGER, terms INTEGER, serial INTEGER)
"""


class Entry(NamedTuple):
    """What ranking needs of a record."""

    place: int
    terms: str  # with a space on both sides of each
    day: str
    asks: bool


class Index:
    def __init__(self, path: Path, store: Store, project: str) -> None:
        self.database = Database(path, _SCHEMA)
        self._store = store
        self._project = project
        self._cursor = Cursor()
        self.size = self.total_terms = self._serial = 0

    def using(self, work: Callable[[], T]) -> T:
        """Every use goes through here, so that it sees what any kernel or editor has written."""

        def attempt() -> T:
            self._load()
            if self._cursor.stamp != self._store.stamp():
                with self._store.lock():
                    self._catch_up()
            return work()

        return self.database.attempt(attempt)

    def records(self, where: str, *values: object) -> list[Record]:
        return [Record(**fields_of(line)) for (line,) in self._rows(f"SELECT line FROM records WHERE {where}", *values)]

    def at(self, places: Iterable[int]) -> dict[int, Record]:
        rows = self._rows("SELECT place, line FROM json_each(?) JOIN records ON place = value", _json(places))
        return {place: Record(**fields_of(line)) for place, line in rows}

    def entries(self, places: Iterable[int]) -> list[Entry]:
        query = "SELECT place, terms, day, asks FROM json_each(?) JOIN records ON place = value"
        return list(map(Entry._make, self._rows(query, _json(places))))

    def counts(self, words: list[str]) -> dict[str, int]:
        """How many records hold each term, for those that any does."""
        return dict(self._rows("SELECT term, records FROM json_each(?) JOIN counts ON term = value", _json(words)))

    def matches(self, counts: dict[str, int], limit: int, tags: tuple[str, ...] = ()) -> list[int]:
        """The best places by BM25. To bound the time, the commonest terms count only where all terms meet."""
        words = sorted(counts, key=counts.__getitem__)
        rare, postings = words[:1], 0
        for word in words[1:]:
            if (postings := postings + counts[word]) + counts[words[0]] <= _POSTINGS or tags:
                rare.append(word)
        tagged = " AND +rowid IN (SELECT place FROM tags WHERE tag = ?)" * len(tags)
        newest = f"SELECT rowid, rank FROM search WHERE search MATCH ?{tagged} ORDER BY rowid DESC LIMIT {_POSTINGS}"
        best = f"SELECT rowid FROM ({newest}) ORDER BY rank, rowid DESC LIMIT ?"
        queries = [match(rare), match(words, "AND")][: 1 + (rare != words)] if words else []
        return [place for query in queries for (place,) in self._rows(best, query, *tags, limit)]

    def places(self, where: str, *values: object) -> list[int]:
        return [place for (place,) in self._rows(f"SELECT place FROM records WHERE {where}", *values)]

    def damaged_lines(self) -> list[int]:
        return [line for (line,) in self._rows("SELECT line FROM damaged")]

    def erase(self, id: str) -> None:
        """Follow the store's removal of a record, and leave none of its bytes. Needs the store's lock."""
        with self.database.writing() as sql:
            changes: Counter[str] = Counter()
            self._remove(id, changes)
            self._save(Cursor() if self.damaged_lines() else self._store.read()[1], changes)
            if self._cursor == Cursor():  # the numbers of the damaged lines have moved
                self._clear()
            sql.execute("INSERT INTO search (search) VALUES ('optimize')")  # until merged, a deletion is only a mark
        sql.execute("VACUUM")

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self.database.sql.execute(query, values).fetchall()

    def _load(self) -> None:
        ((*cursor, self.size, self.total_terms, self._serial),) = self._rows("SELECT * FROM state") or [(0, 0, 0)]
        self._cursor = Cursor(*cursor)

    def _catch_up(self) -> None:
        with self.database.writing() as sql:
            self._load()
            content, end = self._store.read()
            start = self._cursor.size
            if not self._cursor.is_start_of(content):
                self._clear()
                start = 0
            newest: dict[str, Record] = {}
            for record in records_in(content, start):
                if isinstance(record, int):
                    sql.execute("INSERT INTO damaged VALUES (?)", (record,))
                else:
                    newest[record.id] = record
            changes: Counter[str] = Counter()
            slots = {id: self._remove(id, changes) for id in newest} if self.size else {}
            seen = [record for record in newest.values() if record.promoted or record.project in (self._project, "")]
            self._add([(slots.get(record.id) or self._new_slot(record), record) for record in seen], changes)
            self._save(end, changes)

    def _new_slot(self, record: Record) -> tuple[int, int]:
        self._serial += 1
        place = self._serial << THREAD_BITS
        if record.thread:
            name = f"{record.project}\n{record.thread}"
            self._rows("INSERT INTO threads VALUES (?, ?) ON CONFLICT DO UPDATE SET last = last + 1", name, place)
            ((place,),) = self._rows("SELECT last FROM threads WHERE name = ?", name)
        return place, self._serial

    def _add(self, records: list[tuple[tuple[int, int], Record]], changes: Counter[str]) -> None:
        sql, searchable = self.database.sql, []
        for (place, serial), record in records:
            words = terms(" ".join((record.text, *record.tags)))
            changes.update(set(words))
            self.size, self.total_terms = self.size + 1, self.total_terms + len(words)
            searchable.append((place, spaced := f" {' '.join(words)} "))
            facts = record.when.timestamp(), record.promoted, record.corrects, record.when.date().isoformat()
            row = place, record.id, serial, *facts, "?" in record.text, spaced, line_of(record)
            sql.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            sql.executemany("INSERT INTO tags VALUES (?, ?)", [(tag, place) for tag in record.tags])
        sql.executemany("INSERT INTO search (rowid, terms) VALUES (?, ?)", sorted(searchable))  # FTS5 likes order

    def _remove(self, id: str, changes: Counter[str]) -> tuple[int, int] | None:
        """Returns the record's place and serial number, which its next revision keeps."""
        for place, serial, spaced, line in self._rows("SELECT place, serial, terms, line FROM records WHERE id=?", id):
            self._rows("INSERT INTO search (search, rowid, terms) VALUES ('delete', ?, ?)", place, spaced)
            self._rows("DELETE FROM records WHERE place = ?", place)
            for tag in fields_of(line)["tags"]:
                self._rows("DELETE FROM tags WHERE tag = ? AND place = ?", tag, place)
            changes.subtract(set(words := spaced.split()))
            self.size, self.total_terms = self.size - 1, self.total_terms - len(words)
            return place, serial
        return None

    def _clear(self) -> None:
        for table in ("records", "tags", "threads", "counts", "damaged", "state"):
            self._rows(f"DELETE FROM {table}")
        self._rows("INSERT INTO search (search) VALUES ('delete-all')")
        self._load()

    def _save(self, cursor: Cursor, changes: Counter[str]) -> None:
        sql, self._cursor = self.database.sql, cursor
        add = "INSERT INTO counts VALUES (?, ?) ON CONFLICT DO UPDATE SET records = records + excluded.records"
        sql.executemany(add, changes.items())
        fewer = [(term,) for term, change in changes.items() if change <= 0]
        sql.executemany("DELETE FROM counts WHERE term = ? AND records <= 0", fewer)
        sql.execute("DELETE FROM state")
        state = *astuple(cursor), self.size, self.total_terms, self._serial
        sql.execute("INSERT INTO state VALUES (?, ?, ?, ?, ?, ?)", state)


def _json(values: Iterable[object]) -> str:
    return json.dumps(list(values))
