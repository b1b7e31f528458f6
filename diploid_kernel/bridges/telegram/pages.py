"""Text as Telegram takes it: plain, with styles beside it, and in pages that fit a message.

Nothing is sent as markup, so no text can fail to parse, or hide a link behind other words.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...chat.report import Block, Markdown, Table, Verbatim
from ...rpc import Json

LONGEST = 4096  # UTF-16 units in a message
_MOST_STYLES = 100  # Telegram ignores any more

_MARKUP = re.compile(
    r"""^[ \t]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*(?:\n|\Z)(?P<pre>(?s:.*?))(?:\n?^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)
    | (?P<table>^\|.*\|[ \t]*(?:\n\|.*)+)
    | ^\#{1,6}[ \t]+(?P<heading>[^\#\s].*)
    | (?<!`)(?P<ticks>`{1,2}+)(?P<code>[^`\n].{0,500}?)(?P=ticks)(?!`)
    | (?<![\w*)])\*\*(?P<bold>[^\s*](?:.{0,500}?[^\s*])??)\*\*(?![\w*])
    | (?<![^\s(])\*(?P<italic>[^\W_](?:[^*\n]{0,200}\w)?)\*(?=[.,:;!?)]?(?:\s|\Z))""",
    re.M | re.X,
)
_STYLES = {"pre": "pre", "table": "pre", "heading": "bold", "code": "code", "bold": "bold", "italic": "italic"}


class Span(NamedTuple):
    text: str
    style: str = ""  # a type of entity


class Page(NamedTuple):
    text: str
    entities: list[Json]


def from_markdown(text: str) -> Iterator[Span]:
    position = 0
    for match in _MARKUP.finditer(text):
        group = next(name for name in _STYLES if match[name] is not None)
        yield Span(text[position : match.start()])
        if _STYLES[group] == "bold":
            yield from (Span(inner.text, inner.style or "bold") for inner in from_markdown(match[group]))
        else:
            yield Span(match[group], _STYLES[group])
        position = match.end()
    yield Span(text[position:])


def is_in_code(text: str) -> bool:
    """Whether it ends inside a fence."""
    return any(match.end("pre") == len(text) for match in _MARKUP.finditer(text))


def from_block(block: Block) -> list[Span]:
    """A table becomes lines, since a phone is too narrow for columns."""
    match block:
        case Markdown(text):
            return list(from_markdown(text))
        case Verbatim(text):
            return [Span(text, "pre")]
        case Table(rows, header):
            lines = [(" · " if header else ": ").join(filter(None, row)) for row in (header, *rows) if row]
            return [Span(f"{lines.pop(0)}\n" if header else "", "bold"), Span("\n".join(lines))]
    return [Span(block)]


def pages(spans: Iterable[Span], room: int = LONGEST, *, is_trimmed: bool = True) -> list[Page]:
    styled = [span for span in spans if span.text]
    text, runs, position = "".join(span.text for span in styled), [], 0
    for span in styled:
        if span.style:
            runs.append((position, position + len(span.text), span.style))
        position += len(span.text)

    found, start = [], 0
    while start < len(text):
        runs = [run for run in runs if run[1] > start]
        end = _page_end(text, start, room, runs[_MOST_STYLES][0] if len(runs) > _MOST_STYLES else len(text))
        piece = text[start:end]
        if is_trimmed:  # as Telegram does
            start, piece = end - len(piece.lstrip()), piece.strip()
        if piece:
            shifted = ((max(first - start, 0), max(last - start, 0), style) for first, last, style in runs)
            found.append(Page(piece, [_entity(piece, *run) for run in shifted if piece[run[0] : run[1]].strip()]))
        start = end
    return found


def _page_end(text: str, start: int, room: int, latest: int) -> int:
    """After a paragraph, a line or a word, if one ends in the page's second half."""
    fitting = text[start : min(start + room, latest)].encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore")
    if start + len(fitting) < len(text):
        for gap in "\n\n", "\n", " ":
            if (found := fitting.rfind(gap, len(fitting) // 2)) >= 0:
                return start + found + len(gap)
    return start + len(fitting)


def _entity(text: str, first: int, last: int, style: str) -> Json:
    return {"type": style, "offset": _units(text[:first]), "length": _units(text[first:last])}


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
