"""A reply as a cell's outputs: pages, so that an update sends the last one and not the whole reply again."""

import re
from collections.abc import Iterable, Iterator

from ..journal.turn import Turn
from ..replay.store import MIME
from ..rpc import Json
from ..wording import clip
from .escape import printable
from .markdown import flattened, quiet
from .plain import footer

# JupyterLab hides a cell's outputs after the fiftieth, and an approval must never be hidden.
_MOST_PAGES = 44
_PAGE_SIZE = 8000
_LONGEST_BLOCK = 16_000
_PLAIN_TEXT_LIMIT = 400

_FRAME = re.compile(r"(?P<fence>`{3,}).*\n|.*\|.*\n[ |:-]+\n")


def paginate(blocks: Iterable[str | Json]) -> list[Json]:
    pages: list[list[str] | Json] = []
    size = total = 0
    for block in blocks:
        if isinstance(block, dict) and len(pages) < _MOST_PAGES - 1:
            pages.append(block)
            continue
        for piece in _pieces(block, total) if isinstance(block, str) else [flattened(block)]:
            is_full = size + len(piece) > max(_PAGE_SIZE, total // 12) and len(pages) < _MOST_PAGES
            if not pages or not isinstance(page := pages[-1], list) or is_full:
                pages.append(page := [])
                size = 0
            page.append(piece)
            size, total = size + len(piece), total + len(piece)
    return [{"text/markdown": "\n\n".join(page)} if isinstance(page, list) else page for page in pages]


def closing_bundle(turn: Turn, recording: Json | None, *, whole_text: bool = False) -> Json:
    """The footer, with the recording, and plain text for a front end that shows nothing else."""
    words, text = footer(turn), printable(turn.text)
    plain = f"{text if whole_text else clip(text, _PLAIN_TEXT_LIMIT)}\n{words}".lstrip()
    return {"text/markdown": quiet(words), "text/plain": plain} | ({MIME: recording} if recording else {})


def _pieces(block: str, before: int) -> Iterator[str]:
    """A huge block in parts, each with the fence or the table header that it needs."""
    if len(block) <= _LONGEST_BLOCK or block.startswith("<details"):
        yield block
        return
    frame = _FRAME.match(block)
    opening, closing = (frame[0], f"\n{frame['fence']}" if frame["fence"] else "") if frame else ("", "")
    start, stop = len(opening), len(block) - len(closing)
    while stop - start > (size := max(_LONGEST_BLOCK, (before + start) // 12)):
        cut = block.rfind("\n", start + 1, start + size)
        cut = cut if cut > 0 or frame else block.rfind(" ", start + 1, start + size)
        end = cut if cut > 0 else start + size
        yield opening + block[start:end] + closing
        start = end + (cut > 0)
    yield opening + block[start:]
