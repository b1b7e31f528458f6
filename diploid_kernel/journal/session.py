"""One line of a chat's conversation, and the engines' sessions that serve it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..rpc import Json
from .gauge import Gauge
from .totals import Totals
from .turn import Trail, Turn


@dataclass
class Link:
    """The session inside an engine that serves one of ours."""

    id: str
    cwd: str
    default_model: str | None
    fixed_model: str | None  # for an engine that cannot switch in place: the model at launch, or ""
    knows: Turn | None = None  # the engine is sure to remember this turn and all before it
    last_sent: Turn | None = None
    cost: float = 0  # engines report a running total
    how: str = "new"
    since: int = 0  # the turn for which it was made
    system: str = ""  # a digest of its persona, or "?" if that came in a prompt, which it may have lost
    gauge: Gauge = field(default_factory=Gauge)
    memories: set[str] = field(default_factory=set)  # the ids of those that it has been given


@dataclass
class Session:
    number: int
    line: int  # its own number, unless it branched off because a cell was asked again: then its origin's line
    base: Turn | None = None  # where it branched off
    head: Turn | None = None
    links: dict[str, Link] = field(default_factory=dict)
    retired: dict[str, str] = field(default_factory=dict)  # a link that was given up → how the next one is made
    plugins: Json = field(default_factory=dict)  # their states, each replaced and never changed in place
    opening: Json = field(default_factory=dict)  # their states before its first turn
    first_asked: int | None = None  # the number of its own first turn that is no background work
    totals: Totals = field(default_factory=Totals)

    @property
    def trail(self) -> Trail:
        return self.head.trail if self.head else Trail()

    def turns(self) -> list[Turn]:
        return list(lineage(self.head))[::-1]


def lineage(turn: Turn | None, until: Turn | None = None) -> Iterator[Turn]:
    """A turn and those before it, newest first."""
    while turn is not None and turn is not until:
        yield turn
        turn = turn.parent
