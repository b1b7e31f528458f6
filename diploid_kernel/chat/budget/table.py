"""The one table of prompt blocks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from .scene import Scene

# When an engine's session is sent a block:
# always    with every prompt that has it
# changed   when the session lacks this text
# standing  likewise, and the session also hears when it is replaced or gone
Sent = Literal["always", "changed", "standing"]

Told = dict[str, dict[str, str]]  # what a session has: block → piece, or "" for the whole block → digest

# It gets its cap in characters. It returns text, or pieces by name, each of which is followed by itself.
# An empty piece stays as the session has it, and so does the whole block if it returns None.
Writer = Callable[["Scene", int], str | Mapping[str, str] | None]


@dataclass(frozen=True)
class Block:
    name: str
    write: Writer
    order: int
    cap: int  # characters
    share: float  # the most of the window that it may take
    compact: int | None  # its cap in compact mode, where 0 leaves it out and None leaves it as it is
    required: bool  # no list can deny it
    sent: Sent
    heading: str


BLOCKS: dict[str, Block] = {}


def block(
    name: str,
    *,
    order: int = 50,
    cap: int = 2000,
    share: float = 0.03,
    compact: int | None = 0,
    required: bool = False,
    sent: Sent = "standing",
    heading: str = "",
) -> Callable[[Writer], Writer]:
    """Add a block. It is written on the background loop for each turn, so it must be quick."""

    def add(write: Writer) -> Writer:
        known = BLOCKS | {name: Block(name, write, order, cap, share, compact, required, sent, heading)}
        BLOCKS.clear()
        BLOCKS.update(sorted(known.items(), key=lambda item: item[1].order))
        return write

    return add
