"""An identity's past turns in one project, searched in its journals and in Hindsight as one."""

from pathlib import Path

from ..journal.journal import journal_path
from .dialogue import Forgotten
from .fusion import fuse
from .hindsight import Hindsight
from .history import History
from .ledger import Ledger
from .projects import Projects
from .record import Found, PastTurn


class Past:
    def __init__(self, folder: Path, index: Path, project: str, ledger: Ledger, hindsight: Hindsight | None) -> None:
        """`folder` is the identity's."""
        self.folder, self._ledger, self._hindsight = folder, ledger, hindsight
        self.forgotten = Forgotten(ledger.store.path.parent)
        self._history = History(index, project, self.forgotten, Projects(ledger.store.path.parent))

    def journals(self) -> list[Path]:
        return sorted(self.folder.glob("chats/*.jsonl"))

    def note(self, chat: str, session: int, turn: int, prompt: str, reply: str) -> None:
        name = journal_path(self.folder.name, chat).stem
        with self._ledger.failures():
            if self._hindsight and (name, turn) not in self.forgotten.turns():
                self._hindsight.note_turn(name, session, turn, prompt, reply)

    def search(self, query: str, limit: int) -> Found[PastTurn]:
        local, remote = Found[PastTurn](), Found[PastTurn]()
        with self._ledger.failures():
            if query and self._hindsight:
                remote = self._hindsight.history(query)
            if query and (journals := self.journals()):
                with self._ledger.exclusively():
                    local = self._history.search(journals, query, limit)
            forgotten = self.forgotten.turns()
        turns = {(turn.chat, turn.turn): turn for turn in (*remote, *local)}
        order = fuse(*([(turn.chat, turn.turn) for turn in found] for found in (local, remote)))
        return Found([turns[key] for key in order if key not in forgotten][:limit], remote.notice, local.notice)

    def close(self) -> None:
        self._history.database.close()
