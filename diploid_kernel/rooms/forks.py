"""A fork starts with another room's acts. Nothing is judged or run again."""

from contextlib import nullcontext
from dataclasses import replace

from ..errors import UsageError
from ..journal.act import Act, Speech
from ..journal.journal import Journal
from ..replay.store import short_digest
from .chat import RoomChat, room_of


def fork(room: RoomChat, name: str, upto: int | None) -> RoomChat:
    """Made again, as by Run All, it stays as it is, unless the acts that it starts with have changed."""
    if upto is not None and not 0 <= upto <= room.state.last:
        raise UsageError(f"{room.room_name} has the acts 1 to {room.state.last}, and no {upto}.")
    upto = room.so_far.last if upto is None else upto
    acts = [act for act in room.state.acts.values() if act.number <= upto]
    other, title = room_of(room.parent, name, create=True), f"Fork of {room.room_name}"
    if other is room or ((first := other.journal.state.turns.get(1)) and first.prompt != title):
        raise UsageError(f"There is a room {other.room_name} already. Choose another name.")
    if other.running:
        raise UsageError(f"{other.room_name} is in the middle of a round. Wait for its end, or choose another name.")
    origin = short_digest(*((act.saved(), act.sender, act.text) for act in acts))
    if not (is_same := bool(first) and other.setup.origin == origin):
        _begin_with(acts, title, other.journal)
    with room.parent.journal.held() if is_same else nullcontext():
        other.declare(replace(room.setup, origin=origin))
    other.replayed_upto = upto
    return other


def _begin_with(acts: list[Act], title: str, journal: Journal) -> None:
    state = journal.state
    if state.turns:  # on the same line, so that its cells go on from here
        journal.write({"type": "session", "session": max(state.sessions) + 1, "base": 0, "line": state.session.line})
    events = [
        {"type": "prompt", "session": state.session.number, "text": title, "adopted": True},
        *(Speech(str(act.number), act.sender, "", [act.text], act).saved() for act in acts),
        {"type": "end", "stop_reason": "end_turn"},
    ]
    number = state.last_turn + 1
    journal.write(*({**event, "turn": number} for event in events))
