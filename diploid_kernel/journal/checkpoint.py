"""A long chat's state, saved beside its journal so that it need not be folded again or held in memory.

It is derived. One that does not match the journal, or that other code made, is thrown away.
"""

import json
import pickle
import sqlite3
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from ..errors import JournalError
from .turn import Turn

Key = int | str

_LIBRARY = {("builtins", "list"), ("collections", "defaultdict"), ("collections", "Counter"), ("json", "loads")}
_FOLDS = {
    *("Session", "Link", "Gauge", "Calibration", "Spending", "Totals", "Work", "Trail"),
    *("Passage", "ToolCall", "Image", "Plan", "Usage", "Summary", "Speech", "Act", "Hold"),
}

CODE = xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


class Checkpoint:
    """Values by key. A turn inside one is saved as its number, and comes back through `find`."""

    def __init__(self, path: Path, find: Callable[[int], Turn]) -> None:
        self.path, self._find = path, find
        self._database: sqlite3.Connection | None = None
        self._reading = threading.Lock()  # from Python 3.12, two threads with one query can get each other's rows

    def open(self) -> None:
        # The journal's lock covers it, and SQLite's own do not hold on every NFS.
        address = f"{self.path.absolute().as_uri()}?nolock=1"
        self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        self._database.execute("PRAGMA cache_size = 32")  # pages; the system has a cache too

    def get(self, key: Key) -> Any:
        found = self._select("SELECT value FROM saved WHERE key = ?", key)
        try:
            return _Unpickler(found[0], self._find).load() if found else None
        except Exception as error:  # a damaged pickle can raise anything
            raise self._damage(error) from None

    def numbers(self) -> list[int]:
        return self._select("SELECT key FROM saved WHERE typeof(key) = 'integer'")

    def put(self, values: Mapping[Key, Any]) -> bool:
        """All of them, or none."""
        is_new = not self._database
        with suppress(sqlite3.Error, OSError, RecursionError):
            if is_new:
                self.path.touch(0o600)
                self.open()
            assert self._database
            with self._database as database:
                database.execute("CREATE TABLE IF NOT EXISTS saved(key PRIMARY KEY, value)")
                rows = ((key, _pickled(value)) for key, value in values.items())
                database.executemany("REPLACE INTO saved VALUES (?, ?)", rows)
            return True
        if is_new:
            self.discard()
        return False

    def discard(self) -> None:
        self.close()
        self._database = None
        with suppress(OSError):
            self.path.unlink()

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _select(self, query: str, *arguments: Key) -> list[Any]:
        try:
            with self._reading:
                return [row[0] for row in self._database.execute(query, arguments)] if self._database else []
        except sqlite3.Error as error:
            raise self._damage(error) from None

    def _damage(self, error: Exception) -> JournalError:
        if isinstance(error, sqlite3.ProgrammingError):
            return JournalError(f"The chat {self.path.stem} has been closed.")
        with suppress(OSError):
            self.path.unlink()
        advice = "Nothing is lost: restart the kernel, and it is made again from the journal."
        return JournalError(f"Cannot read {self.path}: {error}. {advice}")


def _is_plain(module: str, name: str) -> bool:
    return (module.startswith(f"{__package__}.") and name in _FOLDS) or (module, name) in _LIBRARY


@cache
def _plain_class(module: str, name: str) -> Any:
    if not _is_plain(module, name):
        raise pickle.UnpicklingError(f"it names {module}.{name}")
    return getattr(import_module(module), name)


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> int | None:
        return value.number if type(value) is Turn else None

    def reducer_override(self, value: Any) -> Any:
        """What only passes for JSON, such as one of numpy's floats, comes back as it would from the journal."""
        if callable(value) or _is_plain(type(value).__module__, type(value).__name__):
            return NotImplemented
        return json.loads, (json.dumps(value),)


class _Unpickler(pickle.Unpickler):
    """It makes only data, so a file from someone else's home runs nothing."""

    find_class = staticmethod(_plain_class)

    def __init__(self, pickled: bytes, find: Callable[[int], Turn]) -> None:
        super().__init__(BytesIO(pickled))
        self._find = find

    def persistent_load(self, number: int) -> Turn:
        return self._find(number)


def _pickled(value: Any) -> bytes:
    _Pickler(out := BytesIO(), 5).dump(value)
    return out.getvalue()
