"""A command's answer, in a form that each front end can show in its own way. All of it is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..rpc import Json


@dataclass
class Table:
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()  # without one, each row starts with its label


@dataclass
class Verbatim:
    text: str


class Report:
    def __init__(self, *blocks: str | Table | Verbatim, unsaved: str = "") -> None:
        self.blocks = [block for block in blocks if block]
        self.unsaved = unsaved  # for the user's eyes, and for no file
        self.recording: Json | None = None

    def as_json(self) -> list[Any]:
        return [
            [list(block.header), *map(list, block.rows)] if isinstance(block, Table) else getattr(block, "text", block)
            for block in self.blocks
        ]

    @classmethod
    def from_json(cls, blocks: list[Any]) -> "Report":
        return cls(*(block if isinstance(block, str) else Table(block[1:], block[0]) for block in blocks))
