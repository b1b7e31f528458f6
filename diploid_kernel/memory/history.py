"""A search index over the dialogue of one project. It follows the journals, reading only what is new."""

import os
import re
from datetime import datetime
from pathlib import Path
from zlib import crc32

from ..errors import JournalError
from ..journal.file import read
from . import checks
from .database import Database
from .dialogue import Forgotten, Said, read_turns
from .record import Found, PastTurn
from .terms import keywords, match, terms

_EXCERPT = 600
_MOST_TERMS = 64
_SEAM = 256  # bytes before the offset, which tell a journal that has grown from one that was replaced
_SCHEMA = """
CREATE TABLE journals (chat TEXT PRIMARY KEY, stamp TEXT, offset INTEGER, seam INTEGER, cwd TEXT);
CREATE VIRTUAL TABLE turns USING fts5(
    terms, chat UNINDEXED, session UNINDEXED, turn UNINDEXED, at UNINDEXED, prompt UNINDEXED, reply UNINDEXED,
    tokenize="ascii tokenchars '_'"
)
"""


class History:
    def __init__(self, path: Path, project: str, forgotten: Forgotten) -> None:
        self.database = Database(path, _SCHEMA)
        self._project = project
        self._forgotten = forgotten

    def search(self, journals: list[Path], query: str, limit: int) -> Found[PastTurn]:
        """Needs the store's lock, so that nothing is forgotten meanwhile."""
        words = (keywords(query) or terms(query))[:_MOST_TERMS]
        where = "turns MATCH ? ORDER BY rank," if words else "instr(prompt || reply, ?) ORDER BY"
        select = f"SELECT chat, session, turn, at, prompt, reply FROM turns WHERE {where} at DESC LIMIT ?"

        def work() -> Found[PastTurn]:
            notice = self._catch_up(journals)
            found = (
                PastTurn(chat, session, turn, datetime.fromtimestamp(at).astimezone(), prompt, excerpt(reply, words))
                for chat, session, turn, at, prompt, reply in self.database.rows(select, match(words) or query, limit)
            )
            return Found(found, notice)

        return self.database.attempt(work)

    def _catch_up(self, journals: list[Path]) -> str:
        problems = []
        with self.database.writing():
            known = {chat: state for chat, *state in self.database.rows("SELECT * FROM journals")}
            for chat in known.keys() - {path.stem for path in journals}:
                self._drop(chat)
            for path in journals:
                try:
                    self._follow(path, *known.get(path.stem, ()))
                except (JournalError, OSError) as error:
                    problems.append(f"Not searched: {error}")
        return " ".join(problems)

    def _follow(self, path: Path, old_stamp: str = "", offset: int = 0, seam: int = 0, cwd: str = "") -> None:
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
            file.seek(offset)
            # A turn that goes on, or whose project is not known yet, is read again next time.
            if turns := [said for said in read_turns(file.read(), cwd) if said.end and said.cwd]:
                self._add(path.stem, turns)
                offset, cwd = offset + turns[-1].end, turns[-1].cwd
            state = path.stem, stamp, offset, seam_at(offset), checks.string(cwd, "cwd")
        self.database.rows("INSERT OR REPLACE INTO journals VALUES (?, ?, ?, ?, ?)", *state)

    def _add(self, chat: str, turns: list[Said]) -> None:
        forgotten = self._forgotten.turns()
        ours = {cwd for cwd in {said.cwd for said in turns} if project_name(cwd) == self._project}
        for said in turns:
            if said.cwd in ours and (chat, said.turn) not in forgotten:
                prompt, reply = checks.string(said.prompt, "prompt"), checks.string(said.reply.strip(), "reply")
                row = " ".join(terms(f"{prompt}\n{reply}")), chat, said.session, said.turn, said.at, prompt, reply
                self.database.rows("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?)", *row)

    def _drop(self, chat: str) -> None:
        for table in ("turns", "journals"):
            self.database.rows(f"DELETE FROM {table} WHERE chat = ?", chat)


def project_name(folder: str | Path) -> str:
    return checks.string(os.path.realpath(folder), "project")


def excerpt(text: str, words: list[str]) -> str:
    """The stretch of the text that holds most of the terms."""
    if len(text) <= _EXCERPT:
        return text
    starts = [
        piece.start() for piece in re.finditer(rf"(?s)\S.{{0,{_EXCERPT // 2}}}(?!\S)|\S{{{_EXCERPT // 2}}}", text)
    ]
    start = max(starts, key=lambda start: len(set(words).intersection(terms(text[start : start + _EXCERPT]))))
    return "…" * (start > 0) + text[start : start + _EXCERPT] + "…" * (start + _EXCERPT < len(text))
