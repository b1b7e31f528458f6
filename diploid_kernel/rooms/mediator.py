"""Rules on each act. What it decides depends on the room's state, the act and the rules, and on nothing else."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..errors import UsageError, suggest
from ..journal.act import MEDIATOR, Act, Hold
from .functions import is_yes, name_of
from .names import names
from .rules import MESSAGES, Rule
from .state import RoomState

VOTES = ("approve", "reject")
KINDS = (*MESSAGES, "join", "leave", "interrupt", *VOTES)


def mediate(state: RoomState, act: Act, rules: Sequence[Rule]) -> list[Act]:
    """The act with its ruling, then what follows from it. The state has them all when this returns."""
    if act.kind not in KINDS:
        raise UsageError(f"There is no act {act.kind}. {suggest(act.kind, KINDS)}")
    if act.kind in ("reply", *VOTES) and act.about in state.acts:
        act = replace(act, to=(state.acts[act.about].sender,))
    verdicts = [fault] if (fault := _fault(state, act)) else [_verdict(rule, act, state) for rule in rules]
    holds = tuple(each for each in verdicts if isinstance(each, Hold))
    if reason := next((each for each in verdicts if isinstance(each, str)), ""):
        return [_enter(state, replace(act, ruling="refused", reason=reason, holds=()))]
    act = _enter(state, replace(act, ruling="held" if holds else "admitted", holds=holds))
    changed = [act.about] if act.kind in VOTES else list(state.votes) if act.kind in ("leave", "interrupt") else []
    return [act, *_decide(state, [act.number] if holds else changed)]


def decree(state: RoomState, act: Act) -> list[Act]:
    """An act that no rule sees: the mediator's own, or the leave of a seat that has been removed."""
    act = _enter(state, replace(act, sender=act.sender or MEDIATOR, ruling="admitted"))
    replies = state.held(act.to[0], "reply", act.about) if act.kind == "cancel" else []
    return [act, *_decide(state, list(state.votes) if act.kind == "leave" else replies)]


def _enter(state: RoomState, act: Act) -> Act:
    state.apply(act := replace(act, number=state.last + 1))
    return act


def _fault(state: RoomState, act: Act) -> str:
    """What makes it impossible, whatever the rules."""
    if act.kind == "join":
        return f"{act.sender} is already present" * (act.sender in state.present or act.sender == MEDIATOR)
    if absent := next((name for name in (act.sender, *act.to) if name not in state.present), None):
        return "" if act.kind in VOTES and absent != act.sender else f"{absent} is not present"
    if act.kind == "request" and (not act.to or act.sender in act.to):
        return "a request needs someone else to answer it"
    if act.kind == "reply" and act.about not in state.debts[act.sender]:
        return f"#{act.about} is no open request to {act.sender}"
    if act.kind in VOTES:
        if act.about not in state.votes:
            return f"#{act.about} is not held"
        if not any(act.sender in hold.judges for hold in state.acts[act.about].holds):
            return f"{act.sender} has no say in #{act.about}"
        if act.sender in state.votes[act.about]:
            return f"{act.sender} has already voted"
    return ""


def _verdict(rule: Rule, act: Act, state: RoomState) -> Hold | str | None:
    name = name_of(rule)
    try:
        if isinstance(verdict := rule(act, state), Hold):
            verdict = Hold(names(verdict.judges), operator.index(verdict.quorum), bool(verdict.veto))
    except Exception as error:
        return f"the rule {name} has failed: {error!r}"
    if isinstance(verdict, Hold):
        judges = tuple(each for role in verdict.judges for each in state.holders(role) if each != act.sender)
        hold = replace(verdict, judges=tuple(dict.fromkeys(judges)))
        return hold if len(hold.judges) >= hold.quorum > 0 else "too few of those who must approve it are present"
    if verdict is None or is_yes(verdict):
        return None
    return verdict if isinstance(verdict, str) and verdict else f"the rule {name} does not allow it"


def _decide(state: RoomState, numbers: Iterable[int]) -> Iterator[Act]:
    for number in numbers:
        if number not in state.votes:
            continue
        held, votes = state.acts[number], state.votes[number]
        tally = f"{sum(votes.values())} for, {len(votes) - sum(votes.values())} against"
        outcomes = [_outcome(hold, votes, state) for hold in held.holds]
        if (fault := _fault(state, held)) or False in outcomes:
            yield from decree(state, Act("rejection", to=(held.sender,), about=number, reason=fault or tally))
        elif all(outcomes):
            yield from decree(state, Act("release", about=number, reason=tally))
            yield from _decide(state, [held.about] if held.kind in VOTES else [])


def _outcome(hold: Hold, votes: dict[str, bool], state: RoomState) -> bool | None:
    cast = [votes[name] for name in hold.judges if name in votes]
    to_come = sum(name not in votes and name in state.present for name in hold.judges)
    if sum(cast) >= hold.quorum:
        return True
    return False if sum(cast) + to_come < hold.quorum or (hold.veto and not all(cast)) else None
