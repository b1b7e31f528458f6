"""The durable file: versioned JSON Lines, where each line is a whole record and the last line of an id counts."""

import json
import os
import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from filelock import FileLock
from xxhash import xxh3_64_hexdigest

from ..errors import UsageError
from ..home import open_private, private_folder
from ..journal.file import encode, parse
from ..rpc import Json
from . import checks
from .files import check_header, header, replace_durably
from .record import Record

_FORMAT = "diploid-memory"
_START = 4096  # bytes, in which the header must be
_LOCK_SECONDS = 120


class Cursor(NamedTuple):
    """How much of the file has been read."""

    stamp: str = ""
    size: int = 0
    checksum: int = 0


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "records.jsonl"
        self._lock: FileLock | None = None
        self._synced_at = 0.0
        self._appends = "", ""  # between these two stamps, nothing happened but our own appends

    def lock(self) -> FileLock:
        """Held for every write: on NFS, appends from two machines would overwrite each other."""
        private_folder(self.path.parent)
        self._lock = self._lock or FileLock(self.path.with_name("lock"), _LOCK_SECONDS, 0o600, thread_local=False)
        return self._lock

    def stamp(self) -> str:
        """Changes whenever the file does, and is empty while there is none."""
        try:
            descriptor = os.open(self.path, os.O_RDONLY)  # NFS answers a bare stat from its cache
        except FileNotFoundError:
            return ""
        try:
            return _stamp(descriptor)
        finally:
            os.close(descriptor)

    def since(self, cursor: Cursor) -> tuple[Iterator[Record | int], Cursor, bool]:
        """What is new, the next cursor, and whether that is the whole file again. Needs the lock."""
        if not self.path.exists():
            return iter(()), Cursor(), True
        with open(self.path, "rb") as file:
            stamp = _stamp(file.fileno())
            is_ours, self._appends = self._appends == (cursor.stamp, stamp), (stamp, stamp)
            file.seek(cursor.size if is_ours else 0)
            content = file.read()
        if is_ours:
            return _records(content), Cursor(stamp, cursor.size + len(content), crc32(content, cursor.checksum)), False
        check_header(self.path, content[:_START], _FORMAT)
        old, new = memoryview(content)[: cursor.size], content[cursor.size :]
        if crc32(old) == cursor.checksum and (not new or b"\n" in content[max(len(old) - 1, 0) : len(old) + 1]):
            end = Cursor(stamp, len(content), crc32(new, cursor.checksum))
            return _records(new, content.count(b"\n", 0, len(old))), end, False
        return _records(content), Cursor(stamp, len(content), crc32(content)), True

    def append(self, *records: Record) -> None:
        """Needs the lock."""
        data = b"".join(map(line_of, records))
        with open(self.path, "a+b", buffering=0, opener=open_private) as file:
            before, size = _stamp(file.fileno()), file.tell()
            file.seek(0)
            if not check_header(self.path, file.read(_START), _FORMAT):
                data = header(_FORMAT) + data
            file.seek(max(size - 1, 0))
            if file.read(1) not in (b"", b"\n"):  # left by an editor or a crash
                data = b"\n" + data
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise
            if time.monotonic() - self._synced_at > 1:  # a burst does not wait for the disk at every record
                os.fsync(file.fileno())
                self._synced_at = time.monotonic()
            first, last = self._appends
            self._appends = (first if last == before else before), _stamp(file.fileno())

    def records_of(self, project: str) -> list[Record]:
        """In the order retained. Needs the lock."""
        lines = _records(self.path.read_bytes()) if self.path.exists() else ()
        newest = {record.id: record for record in lines if isinstance(record, Record)}
        return [record for record in newest.values() if record.project == project]

    def revisions(self, id: str) -> list[str]:
        """Each text that a record has had."""
        return list(dict.fromkeys(record.text for _, record in self._lines_of(id) if record))

    def remove(self, id: str) -> Cursor:
        """Rewrite the file without a record's lines, and return its new end. Needs the lock."""
        doomed = {line for line, _ in self._lines_of(id)}
        content = b"".join(line for line in self.path.read_bytes().splitlines(True) if line not in doomed)
        replace_durably(self.path, content)
        return Cursor(self.stamp(), len(content), crc32(content))

    def sync(self) -> None:
        if self._synced_at:
            with suppress(OSError), open(self.path, "r+b") as file:
                os.fsync(file.fileno())

    def _lines_of(self, id: str) -> Iterator[tuple[bytes, Record | None]]:
        """Damaged lines count, if they name the id."""
        name = encode({"": id})[4:-2]
        for line in self.path.read_bytes().splitlines(True):
            if name in line or b'"id":"' not in line:
                record = _record_of(line)
                if record.id == id if record else name in line:
                    yield line, record


def _stamp(descriptor: int) -> str:
    status = os.fstat(descriptor)
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _records(content: bytes, lines_before: int = 0) -> Iterator[Record | int]:
    """In place of each damaged line comes its number."""
    for number, line in enumerate(content.splitlines(), lines_before + 1):
        if record := _record_of(line):
            yield record
        elif line.removeprefix(BOM_UTF8).strip() and "format" not in (parse(line) or {}):
            yield number


def line_of(record: Record) -> bytes:
    fields = vars(record) | {"when": record.when.isoformat()}
    return encode({name: value for name, value in fields.items() if value and (name, value) != ("revision", 1)})


def _record_of(line: bytes) -> Record | None:
    """A person may have written the line, so it is checked, and needs nothing but its text."""
    fields = parse(line) or {}
    with suppress(UsageError, ValueError, TypeError):
        text, promoted = checks.text(fields.get("text")), fields.get("promoted") or False
        optional = {name: checks.label(fields[name], name) for name in ("thread", "corrects") if fields.get(name)}
        if isinstance(promoted, bool):
            return Record(
                id=checks.label(fields.get("id") or f"0{xxh3_64_hexdigest(text.encode())[:9]}", "id"),
                text=text,
                when=checks.when(datetime.fromisoformat(fields.get("when") or "1970-01-01T00:00Z")),
                tags=checks.tags(fields.get("tags")),
                thread=optional.get("thread"),
                source=checks.string(fields.get("source") or "file", "source"),
                project=checks.string(fields.get("project") or "", "project"),
                promoted=promoted,
                revision=checks.whole_number(fields.get("revision") or 1, "revision"),
                corrects=optional.get("corrects"),
            )
    return None


def fields_of(line: bytes) -> Json:
    """For a line of our own making, which needs no checks."""
    fields: Json = json.loads(line.decode())
    fields["when"], fields["tags"] = datetime.fromisoformat(fields["when"]), tuple(fields.get("tags", ()))
    return fields
