"""A command's answer, in a form that each front end can show in its own way. All of it is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Table:
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()  # without one, each row starts with its label


@dataclass
class Verbatim:
    text: str


class Report:
    def __init__(self, *blocks: str | Table | Verbatim, unsaved: str = "") -> None:
        self.unsaved = unsaved  # for the user's eyes, and for no file
        self.blocks = [block for block in blocks if block]
