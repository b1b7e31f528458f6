"""A chat's turns by number. Only the recent ones, and those in use, are in memory."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from xxhash import xxh3_128_hexdigest

from .checkpoint import Checkpoint, Key
from .turn import Turn

_RECENT = 50


class Turns(Mapping[int, Turn]):
    def __init__(self, path: Path) -> None:
        """Nothing touches that file until its checkpoint is opened, or `put_away` is called."""
        self.checkpoint = Checkpoint(path, self.__getitem__)
        self.changed: dict[int, Turn] = {}  # since the checkpoint
        self._names: dict[Key, int] = {}  # likewise
        self._recent: deque[Turn] = deque(maxlen=_RECENT)
        self._in_use: WeakValueDictionary[int, Turn] = WeakValueDictionary()  # so that a turn is always one object
        self._opening = os.urandom(8)

    def __getitem__(self, number: int) -> Turn:
        return self.changed.get(number) or self._in_use.get(number) or self._load(number)

    def __iter__(self) -> Iterator[int]:
        return iter(sorted({*self.checkpoint.numbers(), *self.changed}))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def add(self, turn: Turn) -> None:
        turn.among = self
        self.changed[turn.number] = turn

    def to_change(self, number: int) -> Turn:
        turn = self.changed[number] = self[number]
        return turn

    def name(self, name: str, turn: Turn) -> None:
        self._names[name] = turn.number

    def named(self, name: str) -> int | None:
        return self._names.get(name) or self.checkpoint.get(name)

    def put_away(self, also: Mapping[Key, Any]) -> bool:
        saved: dict[Key, Any] = {**self._names, **also}
        states: dict[int, str] = {}  # many turns share one
        for number, turn in self.changed.items():
            if (key := states.get(id(turn.plugins))) is None:
                key = states[id(turn.plugins)] = f"plugins {xxh3_128_hexdigest(ascii(turn.plugins).encode())}"
                saved[key] = turn.plugins
            saved[number] = turn.journalled() | {"plugins": turn.plugins and key}, turn.is_current and self._opening
        if not self.checkpoint.put(saved):
            return False
        self._in_use.update(self.changed)
        self._recent.extend(self.changed.values())
        self.changed, self._names = {}, {}
        return True

    def _load(self, number: int) -> Turn:
        if not (type(number) is int and 0 <= number < 2**63 and (saved := self.checkpoint.get(number))):
            raise KeyError(number)
        fields, current_in = saved
        fields["plugins"] = fields["plugins"] and self.checkpoint.get(fields["plugins"])
        turn = self._in_use.setdefault(number, Turn(**fields, among=self, is_current=current_in == self._opening))
        self._recent.append(turn)
        return turn


class Named:
    """The turns that have one kind of name. One that is looked up may be changed."""

    def __init__(self, turns: Turns, kind: str) -> None:
        self._turns, self._kind = turns, kind

    def get(self, name: str) -> Turn | None:
        number = self._turns.named(f"{self._kind} {name!a}")
        return self._turns.to_change(number) if number else None

    def __getitem__(self, name: str) -> Turn:
        if not (turn := self.get(name)):
            raise KeyError(name)
        return turn

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def __setitem__(self, name: str, turn: Turn) -> None:
        self._turns.name(f"{self._kind} {name!a}", turn)
