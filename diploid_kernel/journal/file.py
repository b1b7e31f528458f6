"""The journal on disk: versioned JSON Lines with one writer."""

import json
import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from filelock import FileLock, Timeout
from xxhash import xxh3_128

from ..errors import ChatBusy, JournalError
from ..home import open_private, private_folder
from ..rpc import Json
from .shapes import is_sound

FORMAT, VERSION = "diploid-journal", 1
HEADER = {"format": FORMAT, "version": VERSION}

Mark = tuple[int, str]  # a file's size and digest

_PIECE = 1 << 20
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().decode


def encode(event: Json) -> bytes:
    # A lone surrogate has no UTF-8 form; its backslash form is JSON's own escape.
    return _to_json(event).encode(errors="backslashreplace") + b"\n"


def parse(line: bytes) -> Json | None:
    try:
        event = _from_json(line.removeprefix(BOM_UTF8).decode())
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def read(path: Path, content: bytes | None = None) -> Iterator[Json | None]:
    """The events of a journal, with None for each damaged line. Needs no lock."""
    lines = (path.read_bytes() if content is None else content).splitlines()
    header = parse(lines[0]) if lines else None
    if header is None and len(lines) <= 1:
        return iter(())  # cut off within its first line
    if header is None or header.get("format") != FORMAT:
        raise JournalError(f"{path} is not a diploid journal. Move it away, or use another chat.")
    if header.get("version") != VERSION:
        raise JournalError(
            f"{path} has journal version {header.get('version')}, and this diploid-kernel reads version "
            f"{VERSION}. The file is untouched: upgrade diploid-kernel, or use another chat."
        )
    events = (parse(line) for line in lines[1:] if line.strip())
    return (event if event and is_sound(event) else None for event in events)


class JournalFile:
    """Holds the lock from creation until `close`. Events that the disk refuses wait for the next flush."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unwritten: list[bytes] = []
        self._size, self._digest = 0, xxh3_128()
        self._is_behind = False
        self._file: FileIO | None = None  # a chat in which nothing is written leaves no journal
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False, mode=0o600)
        try:
            private_folder(path.parent)
            self._lock.acquire(timeout=0)
        except Timeout:
            advice = "Close it there, or use another chat."
            raise ChatBusy(f"The chat {path.stem} is open in another kernel or Agent. {advice}") from None
        except OSError as error:
            self._lock.release()
            raise self._failure(error) from None

    @property
    def mark(self) -> Mark | None:
        """None while an event has not been written."""
        return None if self._unwritten else (self._size, self._digest.hexdigest())

    def skip_to(self, mark: Mark) -> bool:
        """If the file still starts with what it held then, `load` gives only the rest."""
        size, digest = mark[0], xxh3_128()
        with suppress(OSError), open(self.path, "rb") as file:
            for start in range(0, size, _PIECE):
                digest.update(file.read(min(_PIECE, size - start)))
        if is_same := digest.hexdigest() == mark[1]:
            self._size, self._digest = size, digest
        return is_same

    def load(self) -> Iterator[Json | None]:
        """Read the events so far, and make the file ready for more."""
        try:
            content = b""
            with suppress(FileNotFoundError), open(self.path, "rb") as file:
                file.seek(self._size)
                content = file.read()
            last_line = content[content.rfind(b"\n") + 1 :]
            torn = last_line if parse(last_line) is None else b""
            content = content[: len(content) - len(torn)]
            events = read(self.path, encode(HEADER) + content if self._size else content)
            self._note(content)
            if torn:
                with open(self.path.with_suffix(".torn"), "ab", opener=open_private) as aside:
                    aside.write(torn + b"\n")
                os.truncate(self.path, self._size)
            elif last_line:
                self._unwritten.append(b"\n")
        except OSError as error:
            raise self._failure(error) from None
        if not self._size:
            self.append(HEADER)
        return events

    def append(self, event: Json) -> None:
        self._unwritten.append(encode(event))

    def flush(self) -> None:
        data = b"".join(self._unwritten)
        self._is_behind = True
        try:
            self._file = self._file or FileIO(self.path, "a", opener=open_private)
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            with suppress(OSError):
                os.truncate(self.path, self._size)
            raise self._failure(error) from None
        self._note(data)
        self._unwritten.clear()
        self._is_behind = False

    def sync(self) -> None:
        """A flush survives the kernel's death; this also survives the machine's."""
        if self._file and not self._file.closed:
            with suppress(OSError):
                os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._is_behind:
            with suppress(JournalError):
                self.flush()
        self.sync()
        if self._file:
            self._file.close()
        self._lock.release()

    def _note(self, data: bytes) -> None:
        self._size += len(data)
        self._digest.update(data)

    def _failure(self, error: OSError) -> JournalError:
        advice = "Free some space, or point DIPLOID_HOME at a folder that you can write to."
        return JournalError(f"Cannot write the journal {self.path}: {error.strerror}. {advice}")
