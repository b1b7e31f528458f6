"""A command's answer, in a form that each front end can show in its own way."""

from collections.abc import Callable, Mapping, Sequence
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


@dataclass
class Markdown:
    """An agent's or a plugin's, and so made safe wherever it is shown."""

    text: str


Block = str | Table | Verbatim | Markdown


class Report:
    """With a `refresh` line it is interactive where it can be, and that line is run again after each action."""

    def __init__(
        self,
        *blocks: Block,
        unsaved: Sequence[Block] = (),
        controls: Sequence[Action | Picker | Search] = (),
        refresh: str = "",
        is_final: bool = True,
    ) -> None:
        self.blocks = [block for block in blocks if block]
        self.unsaved = [block for block in unsaved if block]  # for the user's eyes, and for no file
        self.controls, self.refresh = controls, refresh
        self.recording: Json | None = None
        self.is_final = is_final  # else it changes, and then calls its listeners on the background loop
        self.listeners: list[Callable[[], object]] = []

    def become(self, other: "Report") -> None:
        if (self.blocks, self.controls, self.is_final) != (other.blocks, other.controls, other.is_final):
            self.blocks, self.controls, self.refresh, self.is_final = (
                other.blocks,
                other.controls,
                other.refresh,
                other.is_final,
            )
            for listener in self.listeners:
                listener()

    def live(self) -> Json:
        """As the page shows it."""
        parts = (*self.controls, *self.unsaved, *self.blocks)
        return {"refresh": self.refresh, "blocks": [_live(part) for part in parts]}

    def as_json(self) -> list[Any]:
        return [_saved(block) for block in self.blocks]

    @classmethod
    def from_json(cls, blocks: list[Any]) -> "Report":
        """Raises ValueError, since it may come from anyone."""
        return cls(*map(_restored, blocks))


class PanelReport(Report):
    """A front end that can shows the chat panel in its place."""


def _saved(block: Block) -> Any:
    if isinstance(block, Table):
        return [list(block.header), *map(list, block.rows)]
    return block if isinstance(block, str) else {type(block).__name__.lower(): block.text}


def _restored(saved: Any) -> Block:
    match saved:
        case str():
            return saved
        case {"markdown": str(text)}:
            return Markdown(text)
        case {"verbatim": str(text)}:
            return Verbatim(text)
        case [list(header), *rows] if all(isinstance(row, list) and len(row) == len(saved[-1]) > 0 for row in rows):
            if all(isinstance(text, str) for row in saved for text in row) and len(header) in (0, len(saved[-1])):
                return Table(rows, header)
    raise ValueError


def _live(part: Block | Action | Picker | Search) -> Json:
    if isinstance(part, str):
        return {"kind": "text", "text": part}
    fields = asdict(part)
    if isinstance(part, Picker):  # a browser would sort keys that are numbers
        fields["options"] = list(part.options.items())
    return {"kind": type(part).__name__.lower(), **fields}
