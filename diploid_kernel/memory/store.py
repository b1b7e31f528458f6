"""The durable file: versioned JSON Lines, where each line is a whole record and the last line of an id counts."""

import json
import os
import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock
from xxhash import xxh3_64_hexdigest

from ..errors import MemoryStoreError, UsageError
from ..home import open_private, private_folder, write_private
from ..journal.file import encode, parse
from ..rpc import Json
from . import checks
from .record import Record

FORMAT, VERSION = "diploid-memory", 1
_HEADER = encode({"format": FORMAT, "version": VERSION})
_LOCK_SECONDS = 120


@dataclass(frozen=True)
class Cursor:
    """How much of the file has been read."""

    stamp: str = ""
    size: int = 0
    digest: str = xxh3_64_hexdigest(b"")

    def is_start_of(self, content: bytes) -> bool:
        return xxh3_64_hexdigest(memoryview(content)[: self.size]) == self.digest


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "records.jsonl"
        self._lock: FileLock | None = None
        self._synced_at = 0.0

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
        status = os.fstat(descriptor)
        os.close(descriptor)
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"

    def read(self) -> tuple[bytes, Cursor]:
        stamp = self.stamp()
        content = self.path.read_bytes() if stamp else b""
        self._check(content[:4096])
        return content, Cursor(stamp, len(content), xxh3_64_hexdigest(content))

    def append(self, *records: Record) -> None:
        data = b"".join(map(line_of, records))
        with self.lock(), open(self.path, "a+b", buffering=0, opener=open_private) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            if not self._check(file.read(4096)):
                data = _HEADER + data
            if size and file.seek(-1, os.SEEK_END) is not None and file.read(1) != b"\n":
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

    def remove(self, id: str) -> list[str]:
        """Rewrite the file without a record, and return the text of each of its revisions. Needs the lock."""
        kept, texts = [], []
        for line in self.read()[0].splitlines(keepends=True):
            record = record_of(line) if id.encode() in line or b'"id"' not in line else None
            if record and record.id == id:
                texts.append(record.text)
            elif record or id.encode() not in line:  # a damaged line of this record goes too
                kept.append(line)
        write_private(self.path, b"".join(kept))
        self.sync()
        return list(dict.fromkeys(texts))

    def sync(self) -> None:
        with suppress(OSError), open(self.path, "rb") as file:
            os.fsync(file.fileno())

    def _check(self, start: bytes) -> bool:
        """Whether the file has begun. Refuses one of another format or version."""
        if not (start := start.removeprefix(BOM_UTF8).lstrip()):
            return False
        header = parse(start.splitlines()[0]) or {}
        if header.get("format") != FORMAT:
            advice = f"Its first line must be {_HEADER.decode().strip()}, in UTF-8. Mend it, or move it away."
            raise MemoryStoreError(f"{self.path} is not a diploid memory file. {advice}")
        if header.get("version") != VERSION:
            raise MemoryStoreError(
                f"{self.path} has memory version {header.get('version')}, and this diploid-kernel reads version "
                f"{VERSION}. The file is untouched: upgrade diploid-kernel, or use another identity."
            )
        return True


def records_in(content: bytes, start: int) -> Iterator[Record | int]:
    """The records from an offset on, and in place of each damaged line its number."""
    first = content.count(b"\n", 0, start) + 1
    for number, line in enumerate(content[start:].splitlines(), first):
        if record := record_of(line):
            yield record
        elif line.removeprefix(BOM_UTF8).strip() and "format" not in (parse(line) or {}):
            yield number


def line_of(record: Record) -> bytes:
    fields = vars(record) | {"when": record.when.isoformat()}
    return encode({name: value for name, value in fields.items() if value and (name, value) != ("revision", 1)})


def record_of(line: bytes) -> Record | None:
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
    return fields | {"when": datetime.fromisoformat(fields["when"]), "tags": tuple(fields.get("tags", ()))}
