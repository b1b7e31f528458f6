"""Finds a notebook's own chat again: by the cells that it has seen, never by the path alone."""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from ..errors import ChatBusy
from ..home import write_private
from ..journal import file as journal_file
from ..journal.journal import Journal, identity_folder, journal_path, new_chat_name
from .host import Notebook

_CELL_ID = re.compile(rb'"id":\s*"([\w-]{1,64})"')
_CHAT_NAME = re.compile(rb'"chat":\s*"([\w-]{1,64})"')


class ChatFinder:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._place = notebook.path or notebook.folder
        self._cells: set[str] = set()
        self._opened: Path | None = None

    def saw(self, cell: str | None) -> None:
        for new in {cell, self._notebook.loading_cell if cell else None} - self._cells:
            if new:
                self._cells.add(new)
                self._index(new)

    def open(self, identity: str) -> Journal:
        """A batch run has no cell ids, and so a chat of its own."""
        journal = self._earlier(identity) if self._cells else None
        journal = journal or Journal(journal_path(identity, new_chat_name()))
        self._opened = journal.file.path
        if self._cells:
            with suppress(OSError):  # a full disk is the journal's to report
                write_private(self._opened.with_suffix(".place"), os.fsencode(self._place))
        for cell in self._cells:
            self._index(cell)
        return journal

    def _earlier(self, identity: str) -> Journal | None:
        saved = _content(self._place)
        cells = self._cells | {cell.decode() for cell in _CELL_ID.findall(saved)}
        shown = {name.decode() for name in _CHAT_NAME.findall(saved)}
        index = identity_folder(identity) / "cells"
        names = shown.union(*(_content(index / _digest(cell)).decode().split() for cell in cells))
        paths = [path for name in names if (path := journal_path(identity, name)).exists()]
        paths.sort(key=lambda path: -path.stat().st_mtime)
        places = {path: Path(os.fsdecode(_content(path.with_suffix(".place")))) for path in paths}

        def has_moved(place: Path) -> bool:
            return not cells & {cell.decode() for cell in _CELL_ID.findall(_content(place))}

        own = [path for path in paths if places[path] == self._place]
        moved = (path for path in paths if places[path].name and has_moved(places[path]))
        if found := next(iter(own), None) or next(moved, None):
            try:
                return Journal(found)
            except ChatBusy:
                return _fork(found)
        # A copy of a notebook goes on from the replies that it shows, and from no others.
        return next((_fork(path) for path in paths if path.stem in shown and places[path].name), None)

    def _index(self, cell: str) -> None:
        if self._opened:
            entry = self._opened.parent.parent / "cells" / _digest(cell)
            if (name := self._opened.stem.encode()) not in (names := _content(entry).split()):
                with suppress(OSError):
                    write_private(entry, b"\n".join([*names, name]))


def _fork(original: Path) -> Journal:
    """The same conversation so far, without the links: two chats must not share an engine's session."""
    # Every event keeps its place, by which summaries name it.
    events = [each if each and each.get("type") != "link" else {"type": "gap"} for each in journal_file.read(original)]
    path = original.with_stem(new_chat_name())
    for belongings in (".skills", ".rooms"):
        with suppress(OSError):
            shutil.copytree(original.with_suffix(belongings), path.with_suffix(belongings))
    write_private(path, b"".join(map(journal_file.encode, (journal_file.HEADER, *events))))
    return Journal(path)


def _digest(cell: str) -> str:
    return hashlib.sha256(cell.encode()).hexdigest()[:32]


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
