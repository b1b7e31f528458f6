"""Where an identity's projects are and have been, so that memories and dialogue follow a folder that is moved."""

import os
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..rpc import Json
from . import checks
from .files import read_list, write_list

_FORMAT = "diploid-projects"


def project_name(folder: str | Path) -> str:
    return checks.string(os.path.realpath(folder), "project")


def mark_of(folder: str) -> str:
    """The same after a rename, and no other folder's, not even a copy's. Empty where the file system cannot say."""
    try:
        status = os.stat(folder)
    except OSError:
        return ""
    born = getattr(status, "st_birthtime", None) or _birth_on_linux(folder)  # an inode's number alone is soon reused
    return f"{status.st_ino} {born}" if born else ""


def find_beside(folder: str, mark: str) -> str:
    """The folder with that mark, if it has the same parent."""
    with suppress(OSError), os.scandir(os.path.dirname(folder)) as entries:
        for entry in entries:
            if mark.startswith(f"{entry.inode()} ") and mark_of(entry.path) == mark:
                return project_name(entry.path)
    return ""


def _birth_on_linux(folder: str) -> int:
    """`os.stat` leaves it out. The numbers are those of statx(2)."""
    import ctypes

    here, birth_time, answer = -100, 0x800, ctypes.create_string_buffer(256)
    statx = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    if not statx or statx(here, os.fsencode(folder), 0, birth_time, answer):
        return 0
    given, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)
    return int(seconds * 10**9 + nanoseconds) if given & birth_time else 0


class Projects:
    """The file has a line with the mark of each project, and one for each move. Changes need the store's lock."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "projects.jsonl"

    def marks(self) -> dict[str, str]:
        return {str(line.get("project")): str(line["mark"]) for line in self._lines() if "mark" in line}

    def moves(self) -> list[tuple[str, str, float]]:
        """From where, to where and when, oldest first."""
        lines = (line for line in self._lines() if isinstance(line.get("at"), int | float))
        return [(str(line.get("project")), str(line.get("to")), line["at"]) for line in lines]

    def note_mark(self, project: str, mark: str) -> None:
        self._replace_mark(project, {"mark": mark})

    def note_move(self, old: str, new: str) -> None:
        self._replace_mark(old, {"to": new, "at": time.time()})

    def _replace_mark(self, project: str, news: Json) -> None:
        kept = (line for line in self._lines() if "mark" not in line or line.get("project") != project)
        write_list(self._path, _FORMAT, [*kept, {"project": project, **news}])

    def _lines(self) -> list[Json]:
        return read_list(self._path, _FORMAT)


def owner(project: str, at: float, moves: list[tuple[str, str, float]]) -> str:
    """Where what was said in a folder at some time belongs now. A later folder at that path keeps its own."""
    for old, new, moved_at in moves:
        if old == project and at <= moved_at:
            project = new
    return project
