"""Keeps a chat's conversation in step with the notebook, as its cells replay or are asked again.

All of it is held back from the disk until a live turn needs it, so a replay adds nothing to the journal.
"""

from ..chat.chat import Chat
from ..journal.session import lineage
from ..journal.turn import EVIDENCE, Turn
from ..rpc import Json
from .ancestry import Ancestry
from .recording import Recording
from .staleness import REMEMBERED_ANSWERS


class Position:
    def __init__(self, chat: Chat) -> None:
        self._chat, self.ancestry = chat, Ancestry()
        self._shown: dict[str, str] = {}  # slot → its recording's id, in the order first shown in this kernel
        chat.on_reopen.append(self._shown.clear)  # one identity's turns never join another's conversation

    def is_newest(self, slot: str) -> bool:
        state = self._chat.journal.state
        return slot in state.slots and state.slots[slot].number == state.last_turn

    def replayed(self, slot: str, recording: Recording, prompt: str, options: Json) -> None:
        state = self._chat.journal.state
        if known := state.recordings.get(recording.id):
            state.return_to(known.session)
        if not known or not self.ancestry.find(recording.id, state.session.head):
            self._rewind(slot)
            self._adopt(slot, recording.id, recording, prompt, options)
        state.recordings[recording.id].is_current = True
        self.shown(slot, recording)

    def join(self, slot: str, recording: Recording, prompt: str, options: Json) -> None:
        """A turn that ran in the background comes after whatever has been said meanwhile."""
        self._adopt(slot, recording.id, recording, prompt, options)
        self.shown(slot, recording)

    def before_asking(self, slot: str, prompt: str) -> None:
        """Asking again branches from just before the old turn, but a cell used as a chat box goes on."""
        state = self._chat.journal.state
        if (old := state.slots.get(slot)) and not (self.is_newest(slot) and (old.prompt != prompt or old.unfinished)):
            state.return_to(old.session)
            self._rewind(slot)

    def shown(self, slot: str, recording: Recording) -> None:
        self._shown[slot] = recording.id

    def recent_slots(self, newest: Turn | None) -> list[str]:
        earlier = zip(range(REMEMBERED_ANSWERS), lineage(newest), strict=False)
        return list(dict.fromkeys(each.slot for _, each in earlier if each.slot))

    def _rewind(self, slot: str) -> None:
        state = self._chat.journal.state
        if not (number := slot in state.slots and self.ancestry.find(slot, state.session.head)):
            return
        old = state.turns[number]
        dropped = {turn.slot for turn in lineage(state.session.head, until=old)}
        base, line = old.follows or 0, state.session.line
        self._chat.journal.append({"type": "session", "session": max(state.sessions) + 1, "base": base, "line": line})
        for above, id in self._shown.items():  # asked later, but standing above this cell
            if above == slot:
                break
            if above in dropped and (turn := state.recordings.get(id)):
                self._adopt(above, id, Recording.of(turn, "", thoughts=False, typed=False), turn.prompt, turn.options)

    def _adopt(self, slot: str, id: str, recording: Recording, prompt: str, options: Json) -> None:
        state = self._chat.journal.state
        number = state.last_turn + 1
        evidence = {name: getattr(recording, name) for name in EVIDENCE}
        events: list[Json] = [
            {
                "type": "prompt",
                "session": state.session.number,
                "text": prompt,
                "slot": slot,
                "options": options,
                "adopted": True,
            },
            {"type": "sent", "engine": recording.engine, "link": "", "model": recording.model},
            *recording.parts,
            {"type": "evidence", **evidence},
            {"type": "end", "stop_reason": recording.stop_reason},
            *({**event, "session": state.session.number} for event in recording.plugin_events()),
            {"type": "recorded", "id": id},
        ]
        for event in events:
            self._chat.journal.append({**event, "turn": number})
        state.turns[number].is_current = True
