"""Recordings in a file that the user names, by the place that each belongs to."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import ReplayError
from ..home import open_private, private_folder
from .store import json_lines, parsed

_HEADER = {"format": "diploid-recordings", "version": 1}


class RecordFile:
    """It remembers where each place's lines start, and reads them when they are wanted."""

    def __init__(self, path: Path, *, is_private: bool = False) -> None:
        self.path, self.is_private = path, is_private
        self.is_damaged = False
        self._stamp: tuple[int, int] | None = None  # the file's, when `_starts` was last complete
        self._has_header = False
        self._starts: dict[str, list[int]] = {}

    def by_place(self) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for place, recording in self._scan():
            found.setdefault(place, []).append(recording)
        return found

    def recordings(self, place: str) -> list[Any]:
        self._refresh()
        if place not in self._starts:
            return []
        with self._reading(), open(self.path, "rb") as file:
            lines = [file.readline() for start in self._starts[place] if file.seek(start)]
        return [entry.get("recording") for entry in parsed(lines) if isinstance(entry, dict)]

    def keep(self, place: str, recording: Any) -> None:
        if recording not in self.recordings(place):
            self.append(place, recording)

    def prepare(self) -> None:
        """Raises now if it could not be added to later."""
        self._refresh()
        self._write([])

    def append(self, place: str, recording: Any) -> None:
        """Reads nothing, so it stays cheap while another process writes too."""
        self._write([{"place": place, "recording": recording}])

    def _write(self, entries: list[Any]) -> None:
        try:
            if self.is_private:
                private_folder(self.path.parent)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(self.path, "ab", opener=open_private if self.is_private else None) as file:
                header, lines = json_lines([_HEADER] * (not self._has_header or not file.tell())), json_lines(entries)
                file.write(header + lines)
            stamp = self._stamp_now()
        except OSError as error:
            raise ReplayError(f"Cannot write {self.path}: {error.strerror}. Set record to another file.") from None
        self._has_header = True
        if self._stamp and stamp[0] == self._stamp[0] + len(header + lines):  # nobody else has written
            self._stamp = stamp
            for entry in entries:
                self._starts.setdefault(entry["place"], []).append(stamp[0] - len(lines) + 1)

    def _refresh(self) -> None:
        with self._reading():
            if self._stamp_now() != self._stamp:
                self.by_place()

    def _scan(self) -> Iterator[tuple[str, Any]]:
        with self._reading():
            stamp, whole = self._stamp_now(), self.path.read_bytes() if self.path.is_file() else b""
        content = whole.removeprefix(BOM_UTF8)
        is_cut_within_header = json_lines([_HEADER]).strip().startswith(content.strip())
        self._stamp, self._starts, self._has_header, self.is_damaged = None, {}, False, False
        for line in re.finditer(rb"\S.*", content.rjust(len(whole))):
            if not (values := parsed([line[0]])):
                self.is_damaged |= self._has_header
            elif (entry := values[0]) == _HEADER:
                self._has_header = True
            elif not self._has_header:
                break
            elif isinstance(entry, dict):
                self._starts.setdefault(place := str(entry.get("place")), []).append(line.start())
                yield place, entry.get("recording")
        if not self._has_header and not is_cut_within_header:
            advice = "Set record to another file, or upgrade diploid-kernel if a newer one wrote it."
            raise ReplayError(f"{self.path} is not a file of recordings, version {_HEADER['version']}. {advice}")
        self._stamp = stamp

    def _stamp_now(self) -> tuple[int, int]:
        status = self.path.stat() if self.path.is_file() else None
        return (status.st_size, status.st_mtime_ns) if status else (0, 0)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ReplayError(f"Cannot read {self.path}: {error.strerror}. Set record to another file.") from None
