"""Memory around a turn: what goes with its prompt, and what is noted of it afterwards."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from ..errors import DiploidError
from ..journal.turn import Turn
from ..loop import aside
from ..memory.record import Record
from ..rpc import Json
from ..wording import clip, count

if TYPE_CHECKING:
    from ..memory.memory import Memory
    from .chat import Chat

POINTER = "/recall shows which."
_MOST_RELEVANT = 5
_SHORTEST_EXCERPT = 200


@dataclass
class Recalled:
    promoted: dict[str, str] = field(default_factory=dict)  # id → its line in the prompt
    relevant: dict[str, str] = field(default_factory=dict)
    left_out: list[Record] = field(default_factory=list)  # promoted, and over the cap
    used: list[Json] = field(default_factory=list)  # each {"id": …, "text": …}
    notices: list[str] = field(default_factory=list)
    failed: bool = False

    @property
    def words(self) -> str:
        """For the reply, which is saved: it counts them and quotes none."""
        promoted = f", {len(self.promoted):,} promoted" if self.promoted else ""
        return f"Using {memories(len(self.used))}{promoted}. {POINTER}"


def recall(memory: "Memory", message: str, promoted_cap: int, recall_cap: int, *, small: bool) -> Recalled:
    """It may wait for a disk or a server. For a `small` model, `recall_cap` covers the promoted facts too."""
    found = Recalled()
    try:
        if promoted_cap:
            _add_promoted(found, memory, message, promoted_cap, small)
        room = recall_cap - small * sum(map(len, found.promoted.values()))
        if room > 0:
            _add_relevant(found, memory, message, room, small)
    except DiploidError as error:
        found.failed = not found.promoted
        found.notices.append(f"This turn goes without {'memory' if found.failed else 'recall'}. {error}")
    return found


def heed_forgetting(chat: "Chat") -> None:
    """Before the conversation is retold: journal the turns that hold what has been forgotten, in whichever kernel."""
    journal, numbers = chat.journal, set()
    with suppress(DiploidError):  # which a turn's recall reports
        numbers = chat.memory.forgotten_turns(chat.name) - journal.state.forgotten
    for number in filter(journal.state.turns.__contains__, sorted(numbers)):
        journal.append({"type": "forgotten", "turn": number})
        chat.engines.detach_all()


async def note_turn(chat: "Chat", turn: Turn) -> None:
    """The local backend reads the journal, and so needs no word of it."""
    if turn.stop_reason == "end_turn" and chat.settings.memory.get("backend") == "hindsight":
        noting = partial(chat.memory.note_turn, chat.name, turn.session, turn.number, turn.asked, turn.final_segment)
        try:
            await aside(noting)
        except DiploidError as error:  # the reply stands
            turn.remarks.append(f"not noted in memory: {error}")


def moved_hint(memory: "Memory") -> str:
    """It is saved, so it names no folder."""
    hint = "Some memories belong to a folder that is gone. If this project was moved, /memory can take them over."
    return hint if memory.moves.left_behind() else ""


def memories(number: int) -> str:
    return "1 memory" if number == 1 else f"{number:,} memories"


def line(record: Record, *, plain: bool = False) -> str:
    """As the model reads it. Ids and dates would only distract a small one."""
    correction = getattr(record, "corrected_by", None)
    if plain:
        return f"- {'(outdated) ' * bool(correction)}{record.text}"
    standing = f"outdated: see {correction}" if correction else record.corrects and f"corrects {record.corrects}"
    facts = (record.id, record.when.date().isoformat(), record.source, standing)
    return f"- [{'; '.join(filter(None, facts))}] {record.text}"


def as_used(records: Iterable[Record]) -> list[Json]:
    return [{"id": record.id, "text": record.text} for record in records]


def _add_promoted(found: Recalled, memory: "Memory", message: str, room: int, small: bool) -> None:
    records = memory.promoted()
    lines = {record.id: line(record, plain=small) for record in records}
    if sum(len(text) + 1 for text in lines.values()) > room:
        for id in filter(lines.__contains__, memory.promoted_for(message)):  # another kernel may have added one
            if len(lines[id]) < room:
                room -= len(lines[id]) + 1
            else:
                del lines[id]
        found.left_out = [record for record in records if record.id not in lines]
        advice = "Shorten or /demote some, or raise budget.caps.promoted."
        ids = ", ".join(record.id for record in found.left_out[:5]) + ", …" * (len(found.left_out) > 5)
        found.notices.append(f"There is no room for {count(len(found.left_out), 'promoted fact')} ({ids}). {advice}")
    found.promoted = lines
    found.used += as_used(record for record in records if record.id in lines)


def _add_relevant(found: Recalled, memory: "Memory", message: str, room: int, small: bool) -> None:
    hits = memory.relevant(message, _MOST_RELEVANT)
    longest = max(room // 2, _SHORTEST_EXCERPT)  # one long record must not crowd out the rest
    for hit in hits:
        text = clip(line(hit, plain=small), longest)
        if len(text) < room and hit.id not in found.promoted:
            found.relevant[hit.id], room = text, room - len(text) - 1
            found.used += as_used([hit])
    is_newcomer, memory.moves.is_newcomer = memory.moves.is_newcomer, False
    found.notices += filter(None, (hits.notice, moved_hint(memory) if is_newcomer else ""))
