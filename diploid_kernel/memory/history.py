"""A search index over the dialogue of one project. It follows the journals, reading only what is new."""

import os
import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from pathlib import Path
from zlib import crc32

from ..errors import JournalError
from ..journal.file import read
from . import checks
from .database import Database
from .dialogue import Forgotten, Said, read_turns
from .projects import Projects, owner, project_name
from .record import Found, PastTurn
from .terms import keywords, match, spaced_terms, terms

_EXCERPT = 600
_MOST_TERMS = 64
_SEAM = 256  # bytes before the offset, which tell a journal that has grown from one that was replaced
_SCHEMA = """
CREATE TABLE journals (chat TEXT PRIMARY KEY, stamp TEXT, offset INTEGER, seam INTEGER, cwd TEXT);
CREATE TABLE turns (
    row INTEGER PRIMARY KEY, chat TEXT, session INTEGER, turn INTEGER, at REAL, prompt TEXT, reply TEXT
);
CREATE INDEX by_chat ON turns (chat);
CREATE VIRTUAL TABLE search USING fts5(terms, content='', tokenize="ascii tokenchars '_'");
INSERT INTO search (search, rank) VALUES ('automerge', 16)
"""
_BY_WORDS = """
SELECT chat, session, turn, at, prompt, reply FROM search JOIN turns ON row = search.rowid
WHERE search MATCH ? ORDER BY rank, at DESC LIMIT ?
"""
_BY_SIGNS = """
SELECT chat, session, turn, at, prompt, reply FROM turns WHERE instr(prompt || reply, ?) ORDER BY at DESC LIMIT ?
"""

Filter = Callable[[str, Said], bool]  # it gets the chat's name too


class History:
    def __init__(self, path: Path, project: str, forgotten: Forgotten, projects: Projects) -> None:
        self.database = Database(path, _SCHEMA)
        self._project, self._forgotten, self._projects = project, forgotten, projects

    def search(self, journals: list[Path], query: str, limit: int) -> Found[PastTurn]:
        """Needs the store's lock, so that nothing is forgotten meanwhile."""
        words = (keywords(query) or terms(query))[:_MOST_TERMS]
        select = _BY_WORDS if words else _BY_SIGNS

        def work() -> Found[PastTurn]:
            notice = self._catch_up(journals)
            found = (
                PastTurn(chat, session, turn, datetime.fromtimestamp(at).astimezone(), prompt, excerpt(reply, words))
                for chat, session, turn, at, prompt, reply in self.database.rows(select, match(words) or query, limit)
            )
            return Found(found, notice)

        return self.database.attempt(work)

    def _catch_up(self, journals: list[Path]) -> str:
        problems, is_wanted = [], self._filter()
        with self.database.writing():
            known = {chat: state for chat, *state in self.database.rows("SELECT * FROM journals")}
            for chat in known.keys() - {path.stem for path in journals}:
                self._drop(chat)
            for path in journals:
                try:
                    self._follow(path, is_wanted, *known.get(path.stem, ()))
                except (JournalError, OSError) as error:
                    problems.append(f"Not searched: {error}")
        return " ".join(problems)

    def _filter(self) -> Filter:
        forgotten, moves, named = self._forgotten.turns(), self._projects.moves(), cache(project_name)
        return lambda chat, said: (
            owner(named(said.cwd), said.at, moves) == self._project and (chat, said.turn) not in forgotten
        )

    def _follow(
        self, path: Path, is_wanted: Filter, old_stamp: str = "", offset: int = 0, seam: int = 0, cwd: str = ""
    ) -> None:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if (stamp := f"{status.st_size} {status.st_mtime_ns}") == old_stamp:
                return

            def seam_at(end: int) -> int:
                file.seek(max(end - _SEAM, 0))
                return crc32(file.read(min(end, _SEAM)))

            read(path, file.readline() + file.readline())  # refuses another format or version
            if seam_at(offset) != seam:
                self._drop(path.stem)
                offset, cwd = 0, ""
            start, chat = file.seek(offset), path.stem
            for said in read_turns(file, cwd):
                if said.end and said.cwd:  # one that goes on, or whose project is not known yet, is read again
                    offset, cwd = max(offset, start + said.end), said.cwd
                    if said.sent and is_wanted(chat, said):
                        self._add(chat, said)
            state = chat, stamp, offset, seam_at(offset), checks.string(cwd, "cwd")
        self.database.rows("INSERT OR REPLACE INTO journals VALUES (?, ?, ?, ?, ?)", *state)

    def _add(self, chat: str, said: Said) -> None:
        prompt, reply = checks.string(said.asked, "prompt"), checks.string(said.reply.strip(), "reply")
        sql, turn = self.database.sql, (chat, said.session, said.turn, said.at, prompt, reply)
        row = sql.execute("INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?, ?)", turn).lastrowid
        sql.execute("INSERT INTO search (rowid, terms) VALUES (?, ?)", (row, spaced_terms(f"{prompt}\n{reply}")))

    def _drop(self, chat: str) -> None:
        unsay = "INSERT INTO search (search, rowid, terms) VALUES ('delete', ?, ?)"
        for row, prompt, reply in self.database.rows("SELECT row, prompt, reply FROM turns WHERE chat = ?", chat):
            self.database.rows(unsay, row, spaced_terms(f"{prompt}\n{reply}"))
        for table in ("turns", "journals"):
            self.database.rows(f"DELETE FROM {table} WHERE chat = ?", chat)


def excerpt(text: str, words: list[str]) -> str:
    """The stretch of the text that holds most of the terms."""
    if len(text) <= _EXCERPT:
        return text
    starts = [
        piece.start() for piece in re.finditer(rf"(?s)\S.{{0,{_EXCERPT // 2}}}(?!\S)|\S{{{_EXCERPT // 2}}}", text)
    ]
    start = max(starts, key=lambda start: len(set(words).intersection(terms(text[start : start + _EXCERPT]))))
    return "…" * (start > 0) + text[start : start + _EXCERPT] + "…" * (start + _EXCERPT < len(text))
