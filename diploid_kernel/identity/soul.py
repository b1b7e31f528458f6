"""The structure of a SOUL.md: its sections, and the `this -> that` lists in them."""

import re
from dataclasses import dataclass
from functools import lru_cache

Mappings = tuple[tuple[str, str], ...]

_FENCE = r"^ {0,3}(?P<fence>```|~~~)(?s:.*?)(?:^ {0,3}(?P=fence).*|\Z)"
_HEADING = re.compile(
    rf"{_FENCE}|^ {{0,3}}(?P<marks>##?)[^\S\n]+(?P<title>.*)|^(?P<words>\w.*)\n(?P<line>==+|--+)[ \t]*$", re.M
)
_BULLET = r"[ \t]*(?:[-*+]|\d+[.)])[^\S\n]"
_ITEM = re.compile(rf"{_FENCE}|^{_BULLET}(?P<item>.*(?:\n(?!{_BULLET}|#|```)[ \t]*\S.*)*)", re.M)
_ARROW = re.compile("->|–>|→")
_BOLD = re.compile(r"\*\*(\w(?:[^*`]*\w)?)\*\*")


@dataclass(frozen=True)
class Section:
    level: int
    title: str  # in lower case
    body: str
    span: tuple[int, int]  # of the body


@lru_cache(maxsize=16)
def sections(text: str) -> tuple[Section, ...]:
    headings = [match for match in _HEADING.finditer(text) if not match["fence"]]
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    return tuple(
        Section(
            len(heading["marks"]) if heading["marks"] else 1 if heading["line"][0] == "=" else 2,
            " ".join((heading["title"] or heading["words"] or "").split()).strip("#*_: ").lower(),
            text[heading.end() : end].strip(),
            (heading.end(), end),
        )
        for heading, end in zip(headings, ends, strict=False)
    )


@lru_cache(maxsize=16)
def mappings(text: str, title: str) -> Mappings:
    """Each item splits at its first arrow, even inside backticks. One without an arrow is only prose."""
    bodies = (section.body for section in sections(text) if section.title == title)
    items = (match["item"] for body in bodies for match in _ITEM.finditer(body) if match["item"])
    flattened = (_BOLD.sub(r"\1", " ".join(map(str.strip, item.splitlines()))).replace("`", "") for item in items)
    pairs = ([side.strip() for side in _ARROW.split(item, maxsplit=1)] for item in flattened)
    return tuple((pair[0], pair[1]) for pair in pairs if len(pair) == 2 and all(pair))
