"""One chat's recordings: finds those of a place, remembers each slot's present answer, and keeps new ones."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..chat.chat import Chat
from ..rpc import Json
from .place import Place, Places, slot_of
from .record_file import RecordFile
from .recording import Gist, Recording, Unreadable
from .signing import signing_key
from .store import LocalStore, short_digest

_LATEST = 20  # of a slot's recordings for other prompts, of which the newest of this chat is wanted


class Shelf:
    def __init__(self, chat: Chat, places: Places, scope: str) -> None:
        """`scope` is the chat's name, or empty for a notebook's own."""
        self._chat, self._places, self._scope = chat, places, scope
        self.shown: dict[str, Gist | Recording] = {}  # by slot, in this kernel; a command's is kept whole
        self._newest = 0.0
        self._file: RecordFile | None = None

    def at_opening(self) -> Iterator[Recording]:
        notebook = self._places.opened
        return (each for cell in (notebook.cells if notebook else ()) for each in _readable(cell.recordings))

    @cached_property
    def answers(self) -> dict[str, Gist]:
        """Each slot's present answer: the saved one, until its cell runs."""
        notebook, found = self._places.opened, {}
        for cell in notebook.cells if notebook else ():
            for index, recording in enumerate(_readable(cell.recordings)):
                self._newest = max(self._newest, recording.at)
                if recording.first and not recording.unusable and recording.scope == self._scope:
                    found[slot_of(cell.id, index)] = recording.gist
        return found

    def gather(self, place: Place, key: str) -> tuple[list[Recording], str]:
        """A cell's recordings for this key and this slot, likeliest first, and what is wrong with any that it shows."""
        file = self._record_file()
        shared, problem = [], ""
        from_file = file.recordings(place.source) if file else []
        if file and file.is_damaged and not from_file and not place.saved:
            problem = f"{file.path.name} has a damaged line"
        for each in [*place.saved, *reversed(from_file)]:
            try:
                shared.append(Recording.read(each))
            except Unreadable as error:
                problem = f"its recording {error}"
        store = LocalStore(self._chat.folder, place.cell)
        local = [*store.recordings(key), *store.recordings(place.slot, _LATEST)] if place.cell else []
        others = _readable([each for each in local if each not in place.saved])
        own = sorted((each for each in others if each.identity == self._identity), key=self._rank)
        newer = [each for each in own if each.at > place.saved_at and each.chat == self._chat.name]
        return list({each.id: each for each in (*newer, *shared, *own)}.values()), problem

    def seal(self, recording: Recording, place: Place, old: Gist | None = None, saw: Iterable[str] = ()) -> None:
        """Date and sign a new recording. `old` is its slot's earlier answer; `saw` are the slots before it."""
        answers = self.answers
        # Strictly later than every other answer, whatever the clocks of other machines said.
        recording.at = round(max(time.time(), self._newest + 0.001), 3)
        if not recording.report:
            recording.first = old.first if old else recording.at
            recording.since = old.since if old and old.answer == recording.answer else recording.at
        recording.saw = " ".join(f"{s}:{answers[s].answer}" for s in saw if s in answers and s != place.slot)
        recording.slot, recording.nth, recording.identity = place.slot, place.nth, self._identity
        recording.chat, recording.scope = self._chat.name, self._scope
        recording.sign(signing_key())

    def keep(self, recording: Recording, place: Place) -> Json:
        """This is what the place now shows."""
        saved, gist = recording.saved(), recording.gist
        self._newest = max(self._newest, recording.at)
        self.shown[place.slot] = recording if recording.session else gist
        if place.cell:
            LocalStore(self._chat.folder, place.cell).keep([saved], holding=recording.id)
        if not recording.unusable:
            self._places.answered(recording.answer)
            if recording.first and place.cell:
                self.answers[place.slot] = gist
            if (file := self._record_file()) and self._chat.settings.replay != "only":
                file.keep(place.source, saved)
        return saved

    def is_anothers(self, recording: Recording) -> bool:
        """Made here as another identity. What a colleague calls theirs does not matter."""
        return recording.identity not in ("", self._identity) and recording.is_ours

    def is_this_chats(self, recording: Recording) -> bool:
        """Then the ids of background work in it are those of our journal."""
        return recording.chat == self._chat.name and recording.identity in ("", self._identity) and recording.is_ours

    def _rank(self, recording: Recording) -> tuple[bool, float]:
        """A copy of a notebook shares its cells' ids, but not its chat."""
        return recording.chat != self._chat.name, -recording.at

    @property
    def _identity(self) -> str:
        return short_digest(self._chat.settings.identity)[:8]

    def _record_file(self) -> RecordFile | None:
        if not (name := self._chat.settings.record):
            return None
        if not self._file or self._file.path != self._chat.folder / name:
            self._file = RecordFile(self._chat.folder / name)
        return self._file


def _readable(saved: list[Any]) -> Iterator[Recording]:
    for each in saved:
        with suppress(Unreadable):
            yield Recording.read(each)
