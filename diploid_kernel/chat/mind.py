"""All that one identity brings to a chat, each part opened when it is first used."""

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import DiploidError
from ..identity.identity import Identity
from ..journal.journal import Journal
from ..journal.session import Link
from ..loop import aside, submit

if TYPE_CHECKING:
    from ..memory.memory import Memory

T = TypeVar("T")

KEY_VARIABLE = "HINDSIGHT_API_KEY"


class Mind:
    def __init__(
        self, name: str, open_journal: Callable[[str], Journal], project: Path, mask: Callable[[str], str]
    ) -> None:
        self.identity = Identity(name)
        self.opened: Journal | None = None
        self.chosen_here: dict[str, Any] = {}  # what commands chose in this process, unmasked
        self.called_skills: dict[int, set[str]] = {}  # by session
        self._open_journal, self._project, self._mask = open_journal, project, mask
        self._memory: Memory | None = None
        self._options: dict[str, Any] = {}
        self._opening = threading.Lock()
        self._found_clean: object = None
        self.stamp: str | None = None  # the store's, when it was last consulted
        self.heeded: str | None = ""  # and when forgotten turns were last looked for

    @property
    def journal(self) -> Journal:
        if self.opened is None:
            self.opened = self._open_journal(self.identity.name)
            self.identity.register()
        return self.opened

    def memory(self, settings: Mapping[str, Any]) -> "Memory":
        """From any thread. `settings` are those under `memory`."""
        options = dict(settings)
        if options.get("backend") == "hindsight":
            options["key"] = os.environ.get(KEY_VARIABLE, "")
        with self._opening:
            if self._memory is None or options != self._options:
                from ..memory.memory import Memory, MemoryOptions

                old = self._memory
                self._memory = Memory(self.identity.folder, self._project, MemoryOptions(**options), self._mask)
                self._options = options
                if old is None:
                    self.identity.register()
                else:
                    submit(aside(old.close))
            return self._memory

    async def consult(self, search: Callable[[], T]) -> T:
        """In a thread, unless it needs no server, no model and no indexing: a thread would take longer than that."""
        indexed, self.stamp = self.stamp, None
        with suppress(DiploidError):  # which the search reports
            self.stamp = self._memory.stamp() if self._memory is not None else ""
        is_plain = self._options.get("backend") != "hindsight" and not self._options.get("embeddings")
        return search() if is_plain and self.stamp == indexed is not None else await aside(search)

    def holds_forgotten(self, link: Link | None) -> bool:
        """Whether an engine's session has a memory that is now gone, from whichever kernel. Within `consult`."""
        if not link or not link.memories or (memory := self._memory) is None:
            return False
        with suppress(DiploidError):  # which the turn's recall reports
            if (now := (link.id, self.stamp)) != self._found_clean:
                if not memory.has_all(link.memories):
                    return True
                self._found_clean = now
        return False

    def leave_for(self, other: "Mind") -> None:
        """Who answers, and what is shown, are the user's choices, and go along. Nothing else does."""
        if not self.opened:
            return
        theirs = other.journal.state.choices
        for key, choice in self.opened.state.choices.items():
            is_news = key in self.chosen_here or key not in theirs
            if is_news and not key.startswith("skill ") and {**theirs.get(key, {}), "at": choice["at"]} != choice:
                other.journal.append(dict(choice))
        other.chosen_here |= {key: value for key, value in self.chosen_here.items() if not key.startswith("skill ")}
        self.opened.watchers.clear()

    async def close(self) -> None:
        if self.opened:
            self.opened.close()
            self.opened = None
        if self._memory is not None:
            await aside(self._memory.close)
