"""A stretch of a reply. It takes as many messages as it needs, and they are edited as it grows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from ...chat.report import Block, Markdown, Table, Verbatim
from ...journal.parts import Plan, ToolCall
from ...masking import Masker
from ...views.escape import printable
from ...views.plain import call_line, plan_lines
from .pages import Page, Span, from_block, is_in_code, pages
from .post import Post

MOST_PAGES = 20

_LONGEST = 100_000  # characters; more than those pages hold
_CUT = Page(f"The rest is left out, since it is longer than {MOST_PAGES} messages.", [])
_WORTH_A_MESSAGE = 20  # characters
_SENTENCE_END = re.compile(r"(?:\n|(?<!\d)\.|[!?…。！？]|\.\s)[\s*\"')]*\Z")
_OPEN_VALUE = re.compile(r"(?<=[:=])[ \t]{0,9}[!-~]{1,200}\Z")  # the masker cannot judge it yet


@dataclass
class Remark:
    """Of ours, or a thought of the agent's."""

    text: str


Item = Block | Remark | ToolCall | Plan


@dataclass(eq=False)
class Passage:
    place: int
    items: list[Item] = field(default_factory=list)
    reply_to: int | None = None
    is_silent: bool = False
    is_kept: bool = True
    posts: list[Post] = field(default_factory=list)

    @property
    def is_at_rest(self) -> bool:
        """Whether a new message could start here, without cutting a sentence or code in two."""
        text = last.text if isinstance(last := self.items[-1], Markdown) else ""
        return len(text) >= _WORTH_A_MESSAGE and bool(_SENTENCE_END.search(text[-20:])) and not is_in_code(text)

    def changed_posts(self, masker: Masker, *, is_growing: bool = False) -> Iterator[Post]:
        found = pages(self._spans(masker, is_growing))
        found = [*found[:MOST_PAGES], _CUT] if len(found) > MOST_PAGES else found
        for _ in found[len(self.posts) :]:
            reply_to, is_silent = (None, True) if self.posts else (self.reply_to, self.is_silent)
            self.posts.append(Post(self.place, reply_to=reply_to, is_silent=is_silent, is_kept=self.is_kept))
        for post, page in zip_longest(self.posts, found):
            if (post.text, post.entities) != (content := page or ("", [])):
                post.text, post.entities = content
                yield post
        del self.posts[len(found) :]

    def _spans(self, masker: Masker, is_growing: bool) -> Iterator[Span]:
        def safe(text: str) -> str:
            return masker.data(printable(text[:_LONGEST]))

        before: Item | None = None
        for item in self.items:
            yield Span("\n" if isinstance(item, ToolCall) and isinstance(before, ToolCall) else "\n\n")
            before = item
            match item:
                case ToolCall():
                    yield Span(safe(call_line(item)), "italic")
                case Plan():
                    yield Span(safe("\n".join(plan_lines(item))))
                case Remark(text):
                    yield Span(safe(text).strip(), "italic")
                case Markdown(text):
                    text = _OPEN_VALUE.sub("", text) if is_growing and item is self.items[-1] else text
                    yield from from_block(Markdown(safe(text).rstrip()))
                case str() | Table() | Verbatim():
                    yield from (Span(safe(span.text), span.style) for span in from_block(item))
