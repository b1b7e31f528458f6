"""An engine's session as a chat holds it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..acp.session import EngineSession
from ..journal.journal import Journal
from ..journal.turn import Turn
from .budget.table import Told


@dataclass(frozen=True)
class SystemPrompt:
    text: str = ""
    digest: str = ""
    notices: Sequence[str] = ()


@dataclass
class Attachment:
    """An engine's session that is ready for one of ours, and how it came to be."""

    live: EngineSession
    how: str  # new, resumed, loaded, forked or rebuilt
    system: SystemPrompt
    seconds: float = 0
    knows: Turn | None = None
    mode: str | None = None  # the last that we asked for
    journalled: bool = False  # not before its first prompt, since agents cannot load an empty session
    told: Told | None = None  # if we know
    shrinks: int = 0  # its gauge's count when it was told them

    def journal(self, journal: Journal, *, is_first: bool) -> str:
        """Journal the link, and return how it was made."""
        live, connection = self.live, self.live.connection
        anew = journal.state.session.retired.get(connection.engine.key, "rebuilt")
        how = anew if self.how == "new" and not is_first else self.how
        journal.append(
            {
                "type": "link",
                "session": journal.state.session.number,
                "link": connection.engine.key,
                "id": live.id,
                "cwd": str(connection.cwd),
                "how": how,
                "seconds": self.seconds,
                "knows": self.knows.number if self.knows else 0,
                "default_model": live.initial_model,
                "fixed_model": None if live.can_switch_model else connection.launch_model or "",
                "system": self.system.digest,
            }
        )
        self.journalled = True
        return how
