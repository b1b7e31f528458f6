"""What Hindsight has yet to be told: a file for each write or deletion, kept until the server has taken it."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from ..home import private_folder, write_private
from ..journal.file import encode, parse
from ..rpc import Json
from .dialogue import holds
from .files import VERSION

_FORMAT = "diploid-spool"


def spool_folder(home: Path, project: str) -> Path:
    """Each project has its own, since each may have its own server."""
    return home / "spool" / xxh3_64_hexdigest(project.encode())


class Parcel(NamedTuple):
    path: Path
    document: str
    item: Json | None  # None deletes the document


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._last = 0

    def add(self, kind: str, document: str, item: Json | None = None) -> None:
        """`kind` is "memory", "turn" or "delete"."""
        self._last = max(time.time_ns(), self._last + 1)
        content = encode({"format": _FORMAT, "version": VERSION, "document": document, "item": item})
        write_private(self.folder / f"{self._last}-{id(self):x}.{kind}.json", content)

    def waiting(self, kind: str = "*") -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob(f"*.{kind}.json"))

    def read(self, paths: list[Path]) -> list[Parcel]:
        parcels = []
        for path in paths:
            with suppress(FileNotFoundError):  # sent or forgotten meanwhile
                match parse(path.read_bytes()):
                    case {"version": 1, "document": str(document), "item": dict() | None as item}:
                        parcels.append(Parcel(path, document, item))
                    case _:
                        self.set_aside(path)
        return parcels

    def set_aside(self, path: Path) -> None:
        """For what can never be sent, and would hold up the rest."""
        with suppress(FileNotFoundError):
            path.rename(private_folder(self.folder / "rejected") / path.name)

    def rejected(self) -> list[Path]:
        return list(self.folder.glob("rejected/*.json"))

    def hand_over(self, folder: Path) -> None:
        """For a project that has moved, whose spool nobody would send."""
        for path in self.waiting():
            with suppress(FileNotFoundError):
                path.rename(private_folder(folder) / path.name)

    def erase(self, documents: set[str], texts: list[str]) -> None:
        """Drop the writes of these documents and of turns that hold the texts, and queue the deletions."""
        doomed = set(documents)
        for path, document, item in self.read(self.waiting() + self.rejected()):
            if item and (document in documents or (".turn." in path.name and holds(str(item.get("content")), texts))):
                doomed.add(document)  # it may be on its way
                path.unlink(missing_ok=True)
        for document in doomed:
            self.add("delete", document)
