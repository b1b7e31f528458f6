"""Tab completion for the magics."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult

if TYPE_CHECKING:
    from .magic import AgentMagic

_MAGIC_LINE = re.compile(r"\s*(%%?)agent\s+(.*)")
_MENTION = re.compile(r"(?<!\w)@([\w./-]*)$")


class Completer:
    matcher_api_version = 2
    matcher_identifier = "diploid"
    matcher_priority = 100

    def __init__(self, magic: Callable[[], "AgentMagic"]) -> None:
        self._magic = magic
        self.__qualname__ = "Completer"

    def __call__(self, context: CompletionContext) -> SimpleMatcherResult:
        line = _MAGIC_LINE.fullmatch(context.text_until_cursor)
        mention = _MENTION.search(context.text_until_cursor)
        if mention and (line or context.full_text.lstrip().startswith("%%agent")):
            word, choices = mention[1], self._magic().mentionable(mention[1])
        elif line:
            *before, word = re.split(r"\s+", line[2])
            choices = self._magic().choices(before, is_cell=line[1] == "%%")
        else:
            return {"completions": []}
        matches = [SimpleCompletion(choice, type="keyword") for choice in choices if choice.startswith(word)]
        return {"completions": matches, "matched_fragment": word, "suppress": bool(matches)}
