"""A command's answer, in a form that each front end can show in its own way. All of it is plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..rpc import Json


@dataclass
class Action:
    """A button that runs a command line. With a `draft`, the user first edits that, and it is added to the line."""

    label: str
    line: str
    draft: str | None = None


@dataclass
class Picker:
    """A list to choose from. The value is added to the line."""

    label: str
    line: str
    current: str
    options: Mapping[str, str]  # value → name


@dataclass
class Search:
    """A text box. What is typed is added to the line, whose answer takes this report's place."""

    label: str
    line: str
    text: str = ""


@dataclass
class Table:
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()  # without one, each row starts with its label
    actions: Sequence[Sequence[Action]] = ()  # for each row


@dataclass
class Verbatim:
    text: str


Block = str | Table | Verbatim


class Report:
    """With a `refresh` line it is interactive where it can be, and that line is run again after each action."""

    def __init__(
        self,
        *blocks: Block,
        unsaved: Sequence[Block] = (),
        controls: Sequence[Action | Picker | Search] = (),
        refresh: str = "",
    ) -> None:
        self.blocks = [block for block in blocks if block]
        self.unsaved = [block for block in unsaved if block]  # for the user's eyes, and for no file
        self.controls, self.refresh = controls, refresh
        self.recording: Json | None = None

    def live(self) -> Json:
        """As the page shows it."""
        parts = (*self.controls, *self.unsaved, *self.blocks)
        return {"refresh": self.refresh, "blocks": [_live(part) for part in parts]}

    def as_json(self) -> list[Any]:
        return [
            [list(block.header), *map(list, block.rows)] if isinstance(block, Table) else getattr(block, "text", block)
            for block in self.blocks
        ]

    @classmethod
    def from_json(cls, blocks: list[Any]) -> "Report":
        return cls(*(block if isinstance(block, str) else Table(block[1:], block[0]) for block in blocks))


class PanelReport(Report):
    """A front end that can shows the chat panel in its place."""


def _live(part: Block | Action | Picker | Search) -> Json:
    if isinstance(part, str):
        return {"kind": "text", "text": part}
    fields = asdict(part)
    if isinstance(part, Picker):  # a browser would sort keys that are numbers
        fields["options"] = list(part.options.items())
    return {"kind": type(part).__name__.lower(), **fields}
