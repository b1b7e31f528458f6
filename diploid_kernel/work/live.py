"""What a piece of work has in this process, beyond what the journal says of it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..chat.request import Audience, Request
from ..errand import Errand
from ..journal.journal import Journal
from ..journal.turn import Turn
from ..journal.work import Work

if TYPE_CHECKING:
    from .task import Task


@dataclass
class Live:
    work: Work
    journal: Journal
    origin: Audience  # where it was started, and so where it shows
    request: Request  # unmasked
    check: tuple[str, str] = ("", "")
    running: "asyncio.Task[None] | None" = None
    task: "Task | None" = None  # until what it has spent is in the journal
    shown_by: Errand | None = None
    # For a `--background` cell, whose turn joins the conversation in place of a report on it.
    join: Callable[[Turn], Awaitable[None]] | None = None
    watched: object = None  # a dispatch's future, thread, process or function
    owner: object = None  # an Agent, which would close if it were collected

    def __post_init__(self) -> None:
        self.request.is_relayed |= self.work.by != "user"

    def move_to(self, origin: Audience) -> None:
        """Its cell has been run again, which has wiped what it showed there."""
        self.origin = origin
        if self.running and self.shown_by:
            self.shown_by.move_to(origin.sequel(text=bool(self.join)))
        else:
            self.shown_by = None
