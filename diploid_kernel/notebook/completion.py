"""Completion for the magics and the panel."""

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
        in_prompt = context.full_text.lstrip().startswith("%%agent")
        if not in_prompt and not _MAGIC_LINE.fullmatch(context.text_until_cursor):
            return {"completions": []}
        word, choices = complete(self._magic(), context.text_until_cursor, in_prompt=in_prompt)
        matches = [SimpleCompletion(choice, type="keyword") for choice in choices]
        return {"completions": matches, "matched_fragment": word, "suppress": bool(matches)}


def complete(magic: "AgentMagic", typed: str, *, in_prompt: bool) -> tuple[str, list[str]]:
    """The word at the end of a line, and what it may become."""
    line, mention = _MAGIC_LINE.fullmatch(typed), _MENTION.search(typed)
    if mention and (line or in_prompt):
        word, choices = mention[1], magic.mentionable(mention[1])
    elif line:
        *before, word = re.split(r"\s+", line[2])
        choices = magic.choices(before, is_cell=line[1] == "%%")
    else:
        return "", []
    return word, [choice for choice in dict.fromkeys(choices) if choice.startswith(word)]
