"""What searches ask of the index."""

import json
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from .indexer import Entry, Indexer
from .record import Record
from .store import Store, fields_of
from .terms import match

_POSTINGS = 6000  # the most matches that FTS5 scores for one query
_REMEMBERED = 500  # terms


class Index(Indexer):
    def __init__(self, path: Path, store: Store, project: str) -> None:
        super().__init__(path, store, project)
        self._holders: dict[tuple[str, int], list[int]] = {}  # a conversation keeps using the same words
        self._holders_of: object = None

    def records(self, where: str, *values: object) -> list[Record]:
        return [Record(**fields_of(line)) for (line,) in self.rows(f"SELECT line FROM records WHERE {where}", *values)]

    def saying(self, text: str) -> list[Record]:
        """The records that say exactly this and have not been corrected, promoted ones first."""
        stands = "NOT EXISTS (SELECT 1 FROM records AS later WHERE later.corrects = records.id)"
        found = self.records(f"digest = ? AND {stands} ORDER BY promoted DESC", xxh3_64_hexdigest(text.encode()))
        return [record for record in found if record.text == text]

    def at(self, places: Iterable[int]) -> dict[int, Record]:
        rows = self.rows("SELECT place, line FROM json_each(?) JOIN records ON place = value", list(places))
        return {place: Record(**fields_of(line)) for place, line in rows}

    def places(self, where: str, *values: object) -> list[int]:
        return [place for (place,) in self.rows(f"SELECT place FROM records WHERE {where}", *values)]

    def entries(self, places: Iterable[int]) -> list[Entry]:
        query = f"SELECT {', '.join(Entry._fields)} FROM json_each(?) JOIN records ON place = value"
        return list(map(Entry._make, self.rows(query, list(places))))

    def counts(self, words: list[str]) -> dict[str, int]:
        """How many records hold each term, for those that any does, rarest first."""
        return dict(self.rows("SELECT term, records FROM json_each(?) JOIN counts ON term = value ORDER BY 2", words))

    def completions(self, start: str) -> list[str]:
        query = "SELECT term FROM counts WHERE term > ?1 AND term < ?1 || char(1114111) LIMIT 3"
        return [term for (term,) in self.rows(query, start)]

    def holders(self, word: str, limit: int) -> list[int]:
        """The newest places that hold a term."""
        if (state := (self.cursor, self.database.sql)) != self._holders_of or len(self._holders) > _REMEMBERED:
            self._holders, self._holders_of = {}, state
        if (word, limit) not in self._holders:
            newest = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?"
            ((places,),) = self.rows(f"SELECT json_group_array(rowid) FROM ({newest})", match([word]), limit)
            self._holders[word, limit] = json.loads(places)  # several times faster than a row for each
        return self._holders[word, limit]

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


def tagged(column: str, tags: tuple[str, ...]) -> str:
    """A condition to append, which takes the tags as values."""
    return f"AND EXISTS (SELECT 1 FROM tags WHERE tag = ? AND tags.place = {column}) " * len(tags)
