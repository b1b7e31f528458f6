"""A room's policies. A rule gets an act and the room, and returns None, a reason to refuse it, or a Hold."""

from collections.abc import Callable
from dataclasses import dataclass

from ..errors import UsageError
from ..journal.act import Act, Hold
from .names import checked_name, names
from .state import RoomState

Rule = Callable[[Act, RoomState], Hold | str | bool | None]

MESSAGES = ("say", "request", "reply")


def _reaches(act: Act, state: RoomState, whom: str) -> bool:
    """What is said to nobody in particular reaches everyone."""
    return any(name in act.to if act.to else name != act.sender for name in state.holders(whom))


def _name_one(rule: object, *fields: str) -> None:
    """As seats are named, or else the rule would apply to nobody."""
    for each in fields:
        if name := getattr(rule, each):
            object.__setattr__(rule, each, checked_name(name))


@dataclass(frozen=True)
class Permission:
    """Only those with one of the `roles` may ask, or say something to, `to`."""

    to: str
    roles: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "roles", names(self.roles))
        _name_one(self, "to")

    def __call__(self, act: Act, state: RoomState) -> str | None:
        is_addressed = act.kind in ("say", "request") and act.to and _reaches(act, state, self.to)
        if is_addressed and not {act.sender, state.role(act.sender)} & {*self.roles}:
            return f"only {' or '.join(self.roles)} may address {self.to}"
        return None


@dataclass(frozen=True)
class AnswerFirst:
    """Whoever owes an answer may ask for help with it, and may say nothing else."""

    def __call__(self, act: Act, state: RoomState) -> str | None:
        debts = state.debts[act.sender]
        if debts and act.kind in ("say", "request") and act.about not in debts:
            return f"{act.sender} has to answer #{min(debts)} first"
        return None


@dataclass(frozen=True)
class Approval:
    """A message from `sender`, or to `to`, waits for the first word of anyone with the role `by`."""

    by: str
    sender: str = ""
    to: str = ""

    def __post_init__(self) -> None:
        _name_one(self, "by", "sender", "to")

    def __call__(self, act: Act, state: RoomState) -> Hold | str | None:
        holders = state.holders(self.by)
        if act.kind not in MESSAGES or (self.to and not _reaches(act, state, self.to)):
            return None
        if act.sender not in state.holders(self.sender) if self.sender else act.sender in holders:
            return None
        return self._hold(tuple(name for name in holders if name != act.sender))

    def _hold(self, judges: tuple[str, ...]) -> Hold | str:
        return Hold(judges, veto=True) if judges else f"no {self.by} is present to approve it"


@dataclass(frozen=True)
class Vote(Approval):
    """Likewise, until `quorum` of them have approved, by default a majority, or too many have rejected."""

    quorum: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.quorum) is not int or self.quorum < 0:
            raise UsageError(f"A quorum is a whole number of votes, not {self.quorum!r}.")

    def _hold(self, judges: tuple[str, ...]) -> Hold | str:
        quorum = self.quorum or len(judges) // 2 + 1
        if len(judges) < quorum:
            return f"it needs {quorum} of {self.by} to vote, and the room has {len(judges)}"
        return Hold(judges, quorum)


RULES: dict[str, type] = {"permission": Permission, "answer-first": AnswerFirst, "approval": Approval, "vote": Vote}
