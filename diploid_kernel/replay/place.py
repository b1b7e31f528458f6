"""Where a request stands: which cell, and which of the requests that the cell makes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from .store import SavedNotebook, short_digest


@dataclass
class Place:
    cell: str  # its id; empty in a script, which has no local store
    source: str  # see `source_place`
    index: int = 0
    nth: int = 0  # among the cell's requests with this same key
    saved: list[Any] = field(default_factory=list)  # the recordings in its outputs, as the notebook was saved
    saved_at: float = 0

    @cached_property
    def slot(self) -> str:
        return slot_of(self.cell or self.source, self.index)


def slot_of(cell: str, index: int) -> str:
    return short_digest(cell, index)[:8]


class Places(Protocol):
    @property
    def opened(self) -> SavedNotebook | None:
        """The notebook, as it was when the extension loaded."""

    def locate(self, key: str) -> Place | None:
        """The place of the request that is being made now, if it can have a recording."""

    def answered(self, answer: str) -> None: ...


class ScriptPlaces:
    """A script's prompt is known by all that was said before it."""

    opened = None

    def __init__(self) -> None:
        self._so_far = ""

    def locate(self, key: str) -> Place:
        return Place("", short_digest(self._so_far, key))

    def answered(self, answer: str) -> None:
        self._so_far = short_digest(self._so_far, answer)
