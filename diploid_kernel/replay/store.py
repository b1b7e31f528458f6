"""Where recordings are kept: in a notebook's outputs, in the local store, and in a file that the user names.

It is used as the extension loads, so it treats recordings as plain JSON and imports little.
"""

import hashlib
import json
import os
from codecs import BOM_UTF8
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import ReplayError
from ..home import home, open_private, private_folder

MIME = "application/vnd.diploid.recording+json"
_HEADER = {"format": "diploid-recordings", "version": 1}


def short_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def source_place(source: str, rank: int) -> str:
    """Stands for a cell where ids do not last: its text, and how many cells before it have the same."""
    return f"{short_digest(source)}:{rank}"


@dataclass
class SavedCell:
    id: str
    source: str
    place: str
    recordings: list[Any]


@dataclass
class SavedNotebook:
    path: Path
    cells: list[SavedCell]
    modified: float

    @classmethod
    def read(cls, path: Path) -> "SavedNotebook | None":
        cells: list[SavedCell] = []
        ranks: Counter[str] = Counter()
        try:
            modified = path.stat().st_mtime
            for cell in json.loads(path.read_bytes())["cells"]:
                if cell["cell_type"] == "code":
                    source = "".join(cell["source"]).strip()
                    place = source_place(source, ranks[source])
                    bundles = (output.get("data", ()) for output in cell.get("outputs", ()))
                    recordings = [bundle[MIME] for bundle in bundles if MIME in bundle]
                    cells.append(SavedCell(str(cell.get("id") or place), source, place, recordings))
                    ranks[source] += 1
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        return cls(path, cells, modified)

    @cached_property
    def by_id(self) -> dict[str, SavedCell]:
        return {cell.id: cell for cell in self.cells}

    def again(self, path: Path) -> "SavedNotebook":
        """As it is on disk now, if it is still there."""
        with suppress(OSError):
            if path.stat().st_mtime != self.modified and (newer := self.read(path)):
                return newer
        return self

    def add(self, seen: list[dict[str, Any]]) -> None:
        """Cells as a browser saw them. They count where the file has nothing."""
        has_other_ids = any(cell.id == cell.place for cell in self.cells)
        ranks = Counter(cell.source for cell in self.cells)
        for cell in seen:
            if known := self.by_id.get(cell["id"]):
                known.recordings = known.recordings or cell["recordings"]
            elif not has_other_ids:
                source = cell["source"].strip()
                new = SavedCell(cell["id"], source, source_place(source, ranks[source]), cell["recordings"])
                self.by_id[new.id] = new
                self.cells.append(new)
                ranks[source] += 1

    def keep_recordings(self, folder: Path) -> None:
        for cell in self.cells:
            if cell.recordings:
                LocalStore(folder, cell.id).keep(cell.recordings)


class LocalStore:
    """Every recording that a cell has had. A save in the middle of Run All cannot empty it."""

    def __init__(self, folder: Path, cell: str) -> None:
        self._path = home() / "recordings" / f"{short_digest(str(folder), cell)}.jsonl"

    def recordings(self) -> list[Any]:
        with suppress(OSError):
            return _parsed(self._path.read_bytes())
        return []

    def keep(self, recordings: list[Any]) -> None:
        known = self.recordings()
        if new := [recording for recording in recordings if recording not in known]:
            with suppress(OSError):  # the output holds them too, and a full disk is the journal's to report
                private_folder(self._path.parent)
                with open(self._path, "ab", opener=open_private) as file:
                    file.write(_lines(new))


class RecordFile:
    def __init__(self, path: Path, *, is_private: bool = False) -> None:
        self.path, self.is_private = path, is_private
        self.is_damaged = False
        self._size = -1
        self._has_header = False
        self._by_place: dict[str, list[Any]] = {}

    def by_place(self) -> dict[str, list[Any]]:
        self._refresh()
        return self._by_place

    def recordings(self, place: str) -> list[Any]:
        return self.by_place().get(place, [])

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
        self._by_place.setdefault(place, []).append(recording)

    def _write(self, entries: list[Any]) -> None:
        try:
            if self.is_private:
                private_folder(self.path.parent)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with open(self.path, "ab", opener=open_private if self.is_private else None) as file:
                self._size += file.write(_lines([_HEADER] * (not self._has_header or not file.tell()) + entries))
        except OSError as error:
            raise ReplayError(f"Cannot write {self.path}: {error.strerror}. Set record to another file.") from None
        self._has_header = True

    def _refresh(self) -> None:
        try:
            if (os.path.getsize(self.path) if self.path.is_file() else 0) == self._size:
                return
            whole = self.path.read_bytes() if self.path.is_file() else b""
        except OSError as error:
            raise ReplayError(f"Cannot read {self.path}: {error.strerror}. Set record to another file.") from None
        content = whole.removeprefix(BOM_UTF8)
        header, *entries = _parsed(content) or [None]
        is_cut_within_header = _lines([_HEADER]).strip().startswith(content.strip())
        if header != _HEADER and not is_cut_within_header:
            advice = "Set record to another file, or upgrade diploid-kernel if a newer one wrote it."
            raise ReplayError(f"{self.path} is not a file of recordings, version {_HEADER['version']}. {advice}")
        self._size, self._by_place, self._has_header = len(whole), {}, header == _HEADER
        self.is_damaged = sum(bool(line.strip()) for line in content.splitlines()) > len(entries) + 1
        for entry in entries:
            if isinstance(entry, dict) and entry != _HEADER:
                self._by_place.setdefault(str(entry.get("place")), []).append(entry.get("recording"))


def _lines(values: list[Any]) -> bytes:
    # Each starts a line of its own, even after a writer that died in the middle of one.
    return "".join(f"\n{json.dumps(value, separators=(',', ':'))}" for value in values).encode()


def _parsed(content: bytes) -> list[Any]:
    values = []
    for line in content.splitlines():
        with suppress(ValueError, RecursionError):
            values.append(json.loads(line))
    return values
