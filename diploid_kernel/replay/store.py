"""Where recordings are kept: in a notebook's outputs, and in the local store.

It is used as the extension loads, so it treats recordings as plain JSON and imports little.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..home import home, open_private, private_folder

MIME = "application/vnd.diploid.recording+json"

canonical = json.JSONEncoder(sort_keys=True).encode


def short_digest(*parts: object) -> str:
    return hashlib.sha256(canonical(parts).encode()).hexdigest()[:16]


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

    def recordings(self, holding: str = "", last: int = 0) -> list[Any]:
        """Those that hold this digest, or the `last` few of them. A cell that is a chat box has thousands."""
        with suppress(OSError), open(self._path, "rb") as file:
            return parsed([line for line in file if holding.encode() in line][-last:])
        return []

    def keep(self, recordings: list[Any], holding: str = "") -> None:
        known = self.recordings(holding)
        if new := [recording for recording in recordings if recording not in known]:
            with suppress(OSError):  # the output holds them too, and a full disk is the journal's to report
                private_folder(self._path.parent)
                with open(self._path, "ab", opener=open_private) as file:
                    file.write(json_lines(new))


def json_lines(values: list[Any]) -> bytes:
    # Each starts a line of its own, even after a writer that died in the middle of one.
    return "".join(f"\n{json.dumps(value, separators=(',', ':'))}" for value in values).encode()


def parsed(lines: Iterable[bytes]) -> list[Any]:
    values = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            values.append(json.loads(line))
    return values
