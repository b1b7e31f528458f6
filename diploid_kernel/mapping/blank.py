"""The parts of a chat, as a row has them: nothing on disk, no memory, and the prompt taken literally."""

from collections.abc import Iterator
from pathlib import Path

from ..chat.briefing import Briefing
from ..journal.file import JournalFile
from ..journal.turn import Turn
from ..rpc import Json


class NoFile(JournalFile):
    """A row's journal stays in memory, so that no search, export or total ever meets it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def mark(self) -> None:
        return None

    def load(self) -> Iterator[Json | None]:
        return iter(())

    def append(self, event: Json) -> None: ...

    def flush(self) -> None: ...

    def sync(self) -> None: ...

    def close(self) -> None: ...


class LiteralBriefing(Briefing):
    """A row is made from data, in which `@.env` must not attach a file, nor `/logout` be the agent's command."""

    def attach_mentions(self) -> None: ...

    def _kernel_news(self, earlier: Turn | None) -> Iterator[str]:
        if self._request.text.lstrip().startswith("/"):
            yield "The message is not a command."
