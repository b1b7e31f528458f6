"""What a front end hands to a chat, and how the chat talks back."""

import concurrent.futures
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ..job import Job
from ..journal.act import Act
from ..journal.turn import Turn
from ..rpc import Json
from ..workspace.evidence import Evidence
from .sender import Sender
from .typed import OutputType

if TYPE_CHECKING:
    from ..errand import Errand
    from .turn import RunningTurn

Decision = Literal["allow", "always", "deny"]


@dataclass
class Question:
    """Something that needs a yes. It is withdrawn by cancelling `decision`."""

    title: str
    kind: str
    detail: str  # exactly what would run
    tool: str = ""
    always: str = ""  # what "Always allow" would cover; empty when it is not offered
    decision: concurrent.futures.Future[Decision] = field(default_factory=concurrent.futures.Future, repr=False)

    def answer(self, decision: Decision) -> None:
        """From any thread. The first answer counts."""
        with suppress(concurrent.futures.InvalidStateError):
            self.decision.set_result(decision)

    def put_to(self, approve: "Approve") -> None:
        """Only True allows: a coroutine or the word "no" is truthy too."""
        answer = None
        try:
            answer = approve(self)
        finally:
            self.answer("allow" if answer is True else "deny")


Approve = Callable[[Question], Any]


class Audience(Protocol):
    """Whoever waits for a request. These are called on the background loop, and must not block."""

    @property
    def can_ask(self) -> bool: ...

    @property
    def sender(self) -> Sender | None:
        """Who asks, if it is not the user."""

    def begin(self, turn: Turn) -> None: ...

    def tell(self, event: Json) -> None:
        """An event of the turn, or a passing `status`, which is not journalled."""

    def ask(self, question: Question) -> None: ...

    def run(self, job: Job[Any]) -> None:
        """Have the waiting thread run a job."""

    def sequel(self, *, text: bool = True) -> "Errand":
        """An audience in the same place, for what follows when this request is over."""


@dataclass
class Request:
    text: str
    is_command: bool = False
    engine: str | None = None
    model: str | None = None
    output: OutputType | None = None
    dry_run: bool = False
    is_relayed: bool = False  # the text is not the user's, so an `@` in it attaches nothing
    begun_by: str = ""  # the sender of the turn that it continues
    fresh: bool = False
    pin: bool = False
    settles: bool = False  # the process will not stay, so it waits for the background work too
    options: Json = field(default_factory=dict)  # the cell's, as typed, for an export
    images: list[Json] = field(default_factory=list)  # each {"mime": …, "data": base64}
    message: str = ""  # the panel's id for it
    work: str = ""  # the id of the background work that makes it
    context: list[str] = field(default_factory=list)  # what else the model is to know
    background: Callable[[Turn], None] | None = None  # for `--background`: called with the turn once it is done
    act: Act | None = None  # for a room
    within: "RunningTurn | None" = None  # a room's turn, which this is a part of

    # From the replayer, when it has no recording that holds.
    slot: str = ""
    reason: str = ""
    replayed: Evidence | None = None  # steps of a recording ran before it turned out to be stale
