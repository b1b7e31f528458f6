"""Finds a turn among those of a conversation. Run All asks for each in turn, and old turns are read from the disk."""

from ..journal.turn import Turn


class Ancestry:
    """It looks at a turn only once, for as long as the conversation only grows."""

    def __init__(self) -> None:
        self._head: Turn | None = None
        self._unseen: Turn | None = None  # the newest that it has not had to look at
        self._numbers: dict[str, int] = {}

    def find(self, name: str, head: Turn | None) -> int | None:
        """The number of the newest turn up to `head` that has this slot or this recording's id."""
        turn, newer = head, dict[str, int]()
        while turn and self._head and turn.number > self._head.number:
            turn = _note(turn, newer)
        if not turn or turn is not self._head:
            self._numbers, self._unseen = {}, turn
        self._head = head
        self._numbers |= newer
        while self._unseen and name not in self._numbers:
            self._unseen = _note(self._unseen, self._numbers)
        return self._numbers.get(name)

    def forget(self) -> None:
        self._head = None


def _note(turn: Turn, numbers: dict[str, int]) -> Turn | None:
    numbers.setdefault(turn.slot, turn.number)
    numbers.setdefault(turn.recording_id, turn.number)
    return turn.parent
