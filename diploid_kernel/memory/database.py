"""A SQLite file that is derived from other files, so one that is missing, damaged or outdated is just made again."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from ..home import open_private, private_folder

T = TypeVar("T")

_BUSY_SECONDS = 120
_NOT_DAMAGE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_INTERRUPT")


class Database:
    def __init__(self, path: Path, schema: str) -> None:
        self.path = path
        self._schema = schema
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    @property
    def sql(self) -> sqlite3.Connection:
        self._connection = self._connection or self._open()
        return self._connection

    def attempt(self, work: Callable[[], T]) -> T:
        """Do the work, which must begin by bringing the database up to date; after damage, do it again."""
        self.follow()
        for _ in range(2):  # twice, since another kernel may be mending the same damage
            try:
                return work()
            except (sqlite3.DatabaseError, ValueError, LookupError, TypeError) as error:  # rows can be damaged too
                if getattr(error, "sqlite_errorname", "") in _NOT_DAMAGE:
                    raise
                self.close()
                delete(self.path)
        return work()

    def follow(self) -> None:
        """Let go of a file that has been deleted or replaced."""
        if self._connection and not self._is_in_place():
            self.close()

    def rows(self, query: str, *values: object) -> list[Any]:
        """A list or a set among the values becomes JSON, for `json_each`."""
        bound = [json.dumps(list(value)) if isinstance(value, list | set) else value for value in values]
        return self.sql.execute(query, bound).fetchall()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.sql as sql:
            sql.execute("BEGIN IMMEDIATE")
            yield sql

    @contextmanager
    def reading(self) -> Iterator[None]:
        """All queries see one state, and the file is locked and checked for changes once."""
        with self.sql as sql:
            sql.execute("BEGIN")
            yield

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _is_in_place(self) -> bool:
        try:
            return os.stat(self.path).st_ino == self._inode
        except FileNotFoundError:
            return False

    def _open(self) -> sqlite3.Connection:
        private_folder(self.path.parent)
        if not self.path.exists():  # closing a file would drop the locks of this process's other connections
            open(self.path, "ab", opener=open_private).close()
        self._inode = os.stat(self.path).st_ino
        sql = self._connection = sqlite3.connect(
            self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        # No WAL: it does not work on NFS, and it would keep what was forgotten.
        sql.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; PRAGMA cache_size = -32000")
        version = crc32(self._schema.encode()) >> 1
        if sql.execute("PRAGMA user_version").fetchone() != (version,):
            with self.writing():
                if (found := sql.execute("PRAGMA user_version").fetchone()[0]) == 0:
                    for statement in (*self._schema.split(";"), f"PRAGMA user_version = {version}"):
                        sql.execute(statement)
                elif found != version:
                    raise sqlite3.DatabaseError("it was made by another release")
        return sql


def delete(path: Path) -> None:
    for file in (path, path.with_name(f"{path.name}-journal")):
        file.unlink(missing_ok=True)
