"""What searches ask of the index."""

import json
from collections.abc import Callable, Iterable
from itertools import accumulate
from operator import itemgetter
from typing import TypeVar

from xxhash import xxh3_64_hexdigest

from .indexer import Entry, Indexer
from .record import Record
from .store import fields_of
from .terms import match

_POSTINGS = 6000  # the most matches that FTS5 scores for one query
_REMEMBERED = 500  # answers of each kind; a conversation keeps using the same words, and so the same records
_ENTRIES = f"{', '.join(Entry._fields)} FROM json_each(?) JOIN records ON place = value"

K = TypeVar("K")
V = TypeVar("V")


class Index(Indexer):
    def records(self, where: str, *values: object) -> list[Record]:
        return [Record(**fields_of(line)) for (line,) in self.rows(f"SELECT line FROM records WHERE {where}", *values)]

    def saying(self, text: str) -> list[Record]:
        """The records that say exactly this and have not been corrected, promoted ones first."""
        stands = "NOT EXISTS (SELECT 1 FROM records AS later WHERE later.corrects = records.id)"
        found = self.records(f"digest = ? AND {stands} ORDER BY promoted DESC", xxh3_64_hexdigest(text.encode()))
        return [record for record in found if record.text == text]

    def other_projects(self) -> dict[str, int]:
        """How many records each keeps to itself."""
        return dict(self.rows("SELECT project, count(*) FROM elsewhere GROUP BY 1"))

    def at(self, places: list[int]) -> dict[int, tuple[Entry, Record]]:
        """For a few places; `entries` is for many."""

        def fetch(places: list[int]) -> dict[int, tuple[Entry, Record]]:
            rows = self.rows(f"SELECT line, {_ENTRIES}", places)
            return {entry[0]: (Entry(*entry), Record(**fields_of(line))) for line, *entry in rows}

        return self._recalled("records", places, fetch)

    def places(self, where: str, *values: object) -> list[int]:
        return [place for (place,) in self.rows(f"SELECT place FROM records WHERE {where}", *values)]

    def places_of(self, ids: Iterable[str]) -> dict[str, int]:
        return dict(
            self.rows("SELECT records.id, place FROM json_each(?) JOIN records ON records.id = value", list(ids))
        )

    def entries(self, places: Iterable[int]) -> list[Entry]:
        return list(map(Entry._make, self.rows(f"SELECT {_ENTRIES}", list(places))))

    def counts(self, words: list[str]) -> dict[str, int]:
        """How many records hold each term, for those that any does, rarest first."""
        query = "SELECT term, records FROM json_each(?) JOIN counts ON term = value"
        found = self._recalled("counts", words, lambda words: dict(self.rows(query, words)))
        return dict(sorted(found.items(), key=itemgetter(1)))

    def completions(self, start: str) -> list[str]:
        query = "SELECT term FROM counts WHERE term > ?1 AND term < ?1 || char(1114111) LIMIT 3"
        return [term for (term,) in self.rows(query, start)]

    def holders(self, word: str, limit: int) -> list[int]:
        """The newest places that hold a term."""

        def fetch(_: object) -> dict[str, list[int]]:
            newest = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?"
            ((places,),) = self.rows(f"SELECT json_group_array(rowid) FROM ({newest})", match([word]), limit)
            return {word: json.loads(places)}  # several times faster than a row for each

        return self._recalled(("holders", limit), [word], fetch)[word]

    def matches(self, counts: dict[str, int], limit: int, tags: tuple[str, ...]) -> list[int]:
        """The best places by BM25, in bounded time.

        Terms with too many matches count only where all terms meet, and not at all if most records hold them.
        """
        fitting = max(sum(total <= _POSTINGS for total in accumulate(counts.values())), 1)
        words = [word for n, word in enumerate(counts) if n < fitting or 2 * counts[word] < self.size]
        rare = words if tags else words[:fitting]
        queries = [match(rare), match(words, "AND")][: bool(words) + (rare != words)]
        newest = f"SELECT rowid, rank FROM search WHERE search MATCH ? {tagged('search.rowid', tags)}"
        best = f"SELECT rowid FROM ({newest} ORDER BY rowid DESC LIMIT ?) ORDER BY rank, rowid DESC LIMIT ?"
        return [place for query in queries for (place,) in self.rows(best, query, *tags, max(_POSTINGS, limit), limit)]

    def _recalled(self, kind: object, keys: list[K], fetch: Callable[[list[K]], dict[K, V]]) -> dict[K, V]:
        """Fetches only what has not been asked since the store last changed."""
        if len(known := self._memo.setdefault(kind, {})) > _REMEMBERED:
            known.clear()
        if missing := [key for key in keys if key not in known]:
            known |= dict.fromkeys(missing) | fetch(missing)
        return {key: known[key] for key in keys if known[key] is not None}


def tagged(column: str, tags: tuple[str, ...]) -> str:
    """A condition to append, which takes the tags as values."""
    return f"AND EXISTS (SELECT 1 FROM tags WHERE tag = ? AND tags.place = {column}) " * len(tags)
