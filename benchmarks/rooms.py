"""Whether a room's rulings slow down as it grows."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from diploid_kernel import Room
from diploid_kernel.rooms import Act, AnswerFirst, Approval, Permission, Vote
from diploid_kernel.rooms.mediator import mediate
from diploid_kernel.rooms.state import RoomState

from .rig.figure import Figure
from .rig.timing import medians, on_one_core

RULES = [Permission("writer", ["user"]), AnswerFirst(), Approval("editor", "writer"), Vote("juror", "writer", quorum=2)]
SEATS = {"user": "user", "writer": "writer", "editor": "editor", "first": "juror", "second": "juror"}
ACTS = 6  # in a round: a request, a held reply, three votes and its release
YOUNG, OLD = 100, 100_000
YOUNG_ROOMS = 40
NOISE = 0.1


def measure(folder: Path) -> Iterator[Figure]:
    with on_one_core():
        yield from _compare("a ruling", _Bare)
        yield from _compare("an act through Room.ask", _Whole)


def _compare(label: str, kind: type) -> Iterator[Figure]:
    old, times = _grown(kind(), OLD), []
    for _ in range(YOUNG_ROOMS):
        young = _grown(kind(), YOUNG - 3 * ACTS)
        times.append(medians(young.round, old.round, rounds=5))
    yield Figure(f"{label}, at event {YOUNG:,}", 1000 * median(each for each, _ in times) / ACTS, "µs")
    yield Figure(f"{label}, at event {OLD:,}", 1000 * median(each for _, each in times) / ACTS, "µs")
    yield Figure(f"{label}, late over early", median(late / early for early, late in times), "×", at_most=1 + NOISE)


def _grown(room: "_Bare | _Whole", events: int) -> "_Bare | _Whole":
    while room.round() < events:
        pass
    return room


class _Bare:
    """The mediator alone."""

    def __init__(self) -> None:
        self._state = RoomState()
        for name, role in SEATS.items():
            mediate(self._state, Act("join", sender=name, role=role), RULES)

    def round(self) -> int:
        (asked,) = mediate(self._state, Act("request", "Well?", ("writer",), sender="user"), RULES)
        (held,) = mediate(self._state, Act("reply", "Yes.", about=asked.number, sender="writer"), RULES)
        for judge in ("editor", "first", "second"):
            *_, last = mediate(self._state, Act("approve", about=held.number, sender=judge), RULES)
        assert last.kind == "release"
        return last.number


class _Whole:
    """With functions in its seats, and its journal on disk."""

    def __init__(self) -> None:
        self._room = Room(rules=RULES)
        for name, role in list(SEATS.items())[1:]:
            self._room.seat(name, lambda act: act.ruling == "held" or "Yes.", role=role)

    def round(self) -> int:
        trace = self._room.ask("Well?")
        assert trace.answers == {"writer": "Yes."}
        return trace[-1].number
