"""Whom an act wakes, and for what."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ..journal.act import Act
from .setup import Setup
from .state import RoomState
from .views import may_read


@dataclass(frozen=True)
class Cue:
    task: Literal["answer", "judge", "respond", "revise"]
    seat: str
    act: Act  # to answer, judge or respond to; or its own, which was turned down

    def is_due(self, state: RoomState) -> bool:
        if self.seat not in state.present:
            return False
        if self.task == "judge":
            return self.seat not in state.votes.get(self.act.number, [self.seat])
        draft = self.draft
        return draft.kind != "reply" or draft.about in state.debts[self.seat]

    @property
    def draft(self) -> Act:
        """The act that the seat's text becomes."""
        if self.task == "revise":
            return Act(self.act.kind, to=self.act.to, about=self.act.about, sender=self.seat)
        kind = {"answer": "reply", "judge": "reject", "respond": "say"}[self.task]
        return Act(kind, about=self.act.number, sender=self.seat)


def cues(act: Act, state: RoomState, setup: Setup) -> Iterator[Cue]:
    if act.ruling == "held":
        judges = (name for hold in act.holds for name in hold.judges)
        yield from (Cue("judge", name, act) for name in dict.fromkeys(judges))
    elif act.kind == "rejection":
        # A function would only say the same again.
        if (seat := setup.seats.get(act.to[0])) and seat.nature == "agent" and act.reason.endswith("against"):
            yield Cue("revise", seat.name, state.acts[act.about])
    elif act.kind == "release":
        yield from _readers(replace(state.acts[act.about], ruling="released"), state, setup)
    elif act.ruling == "admitted":
        yield from _readers(act, state, setup)


def _readers(act: Act, state: RoomState, setup: Setup) -> Iterator[Cue]:
    if act.kind == "request":
        yield from (Cue("answer", name, act) for name in act.to)
    elif act.kind in ("say", "reply"):
        speaker = {act.sender, state.role(act.sender)}
        for name, seat in setup.seats.items():
            follows = name != act.sender and speaker & {*seat.follows} and may_read(act, name, seat.reads)
            if not seat.person and (name in act.to or follows):
                yield Cue("respond", name, act)
