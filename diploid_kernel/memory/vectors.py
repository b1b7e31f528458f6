"""Each record's embedding, kept by the digest of its text so that rebuilding an index does not compute it again."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..wording import count, one_line
from .database import Database
from .index import Index
from .ranking import Likeness, without_labels
from .store import Cursor

if TYPE_CHECKING:
    from .encoder import Encoder

DEFAULT_MODEL = "intfloat/e5-small-v2"
_AT_ONCE = 2000  # the most records that one search embeds
_BATCH = 128
_NEAREST = 50
_CONTEXT = 400  # characters of the record before
_SCHEMA = """
CREATE TABLE vectors (model TEXT, key TEXT, id TEXT, previous TEXT, vector BLOB, PRIMARY KEY (model, key, id))
"""
_PASSAGES = """
SELECT own.place, own.digest || coalesce(before.digest, ''), own.id, before.id
FROM records AS own LEFT JOIN records AS before ON before.place = own.place - 1 ORDER BY own.serial DESC
"""

# Runs some work on the up-to-date index under the memory's lock, which is not held while the model runs.
WithIndex = Callable[[Callable[[Index], Any]], Any]


class Passage(NamedTuple):
    place: int
    key: str
    id: str
    previous: str | None


class Vectors:
    def __init__(self, path: Path, model: bool | str, with_index: WithIndex) -> None:
        """`model` is a name, True for the default, or False for none."""
        self.database = Database(path, _SCHEMA)
        self._model = DEFAULT_MODEL if model is True else model or ""
        self._with_index = with_index
        self._lock = threading.Lock()
        self._encoder: Encoder | None = None
        self._failure = ""
        self._cursor: Cursor | None = None  # the state of the index for which the matrix is complete
        self._rows: dict[int, int] = {}
        self._places: list[int] = []
        self._matrix: Any = None

    def likeness(self, query: str) -> tuple[Likeness | None, str]:
        """Also returns a notice, if the model could not do all of its part."""
        if not (self._model and query):
            return None, ""
        with self._lock:
            if not (encoder := self._load()):
                return None, self._failure
            waiting = self._catch_up(encoder)
            if not self._places:
                return None, ""
            query = self._with_index(lambda index: without_labels(index, query))
            cosines = self._matrix @ encoder.encode([query], "query")[0]
            scores, rows = (cosines - cosines.mean()) / (cosines.std() + 1e-3), self._rows
            nearest = [self._places[row] for row in (-scores).argpartition(min(_NEAREST, len(rows) - 1))[:_NEAREST]]
        notice = f"{count(waiting, 'older record')} will be embedded over the next searches." if waiting else ""
        return Likeness(nearest, lambda place: float(scores[rows[place]]) if place in rows else 0), notice

    def erase(self, id: str) -> None:
        """The vector of the next record in the thread was made from this one's text too."""
        if self.database.path.exists():
            self.database.attempt(lambda: self.database.rows("DELETE FROM vectors WHERE ? IN (id, previous)", id))

    def _load(self) -> "Encoder | None":
        if not (self._encoder or self._failure):
            try:
                from .encoder import Encoder

                self._encoder = Encoder(self._model)
            except ImportError:
                self._failure = "Embeddings need the `local` extra, so this search is by words."
            except Exception as error:  # the hub and the converter have many kinds
                cause = one_line(str(error).strip().partition("\n")[0] or type(error).__name__, 200)
                self._failure = f"The embedding model {self._model} did not load, so this search is by words: {cause}"
        return self._encoder

    def _catch_up(self, encoder: "Encoder") -> int:
        """Returns how many records are left with no vector."""
        import numpy as np

        if self._with_index(lambda index: index.cursor) == self._cursor:
            return 0
        cursor, rows = self._with_index(lambda index: (index.cursor, index.rows(_PASSAGES)))
        passages, query = list(map(Passage._make, rows)), "SELECT key, id, vector FROM vectors WHERE model = ?"
        stored = self._with_index(lambda _: self.database.attempt(lambda: self.database.rows(query, self._model)))
        known = {(key, id): vector for key, id, vector in stored if len(vector) == 4 * encoder.width}
        missing = [passage for passage in passages if (passage.key, passage.id) not in known][:_AT_ONCE]
        for start in range(0, len(missing), _BATCH):
            known |= self._embed(encoder, missing[start : start + _BATCH])
        ready = [passage for passage in passages if (passage.key, passage.id) in known]
        vectors = b"".join(known[passage.key, passage.id] for passage in ready)
        self._matrix = np.frombuffer(vectors, np.float32).reshape(-1, encoder.width)
        self._places = [passage.place for passage in ready]
        self._rows = {place: row for row, place in enumerate(self._places)}
        self._cursor = cursor if len(ready) == len(passages) else None
        return len(passages) - len(ready)

    def _embed(self, encoder: "Encoder", passages: list[Passage]) -> dict[tuple[str, str], bytes]:
        def texts(index: Index) -> dict[str | None, str]:
            ids = [id for passage in passages for id in (passage.id, passage.previous)]
            return {record.id: record.text for record in index.records("id IN (SELECT value FROM json_each(?))", ids)}

        def save(index: Index) -> None:
            if texts(index) == before:  # nothing was edited or forgotten meanwhile
                rows = [(self._model, *passage[1:], made[passage.key, passage.id]) for passage in passages]
                self.database.attempt(lambda: self._insert(rows))

        before = self._with_index(texts)
        joined = [f"{before.get(p.previous, '')[-_CONTEXT:]}\n{before.get(p.id, '')}".strip() for p in passages]
        vectors = encoder.encode(joined, "passage")
        made = {(passage.key, passage.id): vector.tobytes() for passage, vector in zip(passages, vectors, strict=True)}
        self._with_index(save)
        return made

    def _insert(self, rows: list[Any]) -> None:
        with self.database.writing() as sql:
            sql.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)", rows)
