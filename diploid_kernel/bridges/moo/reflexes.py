"""The persona's rules, applied to the world's lines in place of a chat's messages."""

import time
from collections.abc import Callable

from ...chat.chat import Chat
from ...plugins.builtin.reflexes import Reflexes

MOST_REPEATS = 5
REST = 60.0  # seconds


class WorldReflexes(Reflexes):
    """Lets the model propose a rule, a verb or a lesson."""

    def before_turn(self, message: str) -> None:
        """A prompt quotes lines that have had their reflex, and it is for the model."""


# Under this name it replaces the built-in plugin, if the user's settings have that.
reflexes, PLUGIN = WorldReflexes, f"{__name__}:reflexes"


class Habits(Reflexes):
    """Counts each reflex, since one may set itself off, or be set off by another player's."""

    def __init__(self, chat: Chat, note: Callable[[str], None]) -> None:
        super().__init__()
        self._chat, self._note = chat, note
        self._runs: dict[str, tuple[int, float]] = {}  # command → how often in a row, and when last

    def notice(self, text: str) -> None:
        self._note(text)

    def run_of(self, command: str, *, is_own_doing: bool) -> int:
        """A run ends once nothing has set the reflex off for a while."""
        times, last = self._runs.get(command, (0, 0))
        times = times + 1 if is_own_doing or time.monotonic() - last < REST else 1
        self._runs[command] = times, time.monotonic()
        return times

    def meaning(self, intent: str) -> str | None:
        return next((command for known, command in self.persona.verbs if known.lower() == intent.lower()), None)
