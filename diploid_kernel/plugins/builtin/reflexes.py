import re
from itertools import chain
from typing import Any, Literal

from ...errors import UsageError
from ...home import write_private
from ...identity.soul import sections
from ...journal.turn import Turn
from ...textfiles import read_text
from ...wording import one_line
from ..base import TOOL, Answer, Plugin, Run

_HEADINGS = {"rule": "Rules of Engagement", "verb": "Verb Mapping", "lesson": "Lessons Learned"}
_SEARCHED = 20_000  # characters, from the end

Kind = Literal["rule", "verb", "lesson"]


def _entry(kind: Kind, text: str, response: str = "") -> str:
    """One line, so that it cannot open a section of another kind."""
    text, response = " ".join(text.split()), " ".join(response.split())
    if not text or (kind != "lesson" and (not response or re.search("->|–>|→|`", text))):
        raise UsageError(
            "It needs a text. A rule or a verb also needs a response, and has no arrow or backtick in its text."
        )
    if kind == "rule":
        try:
            re.compile(text)
        except re.error as error:
            raise UsageError(f"That is no regular expression: {error}.") from None
    return f"- {text}" if kind == "lesson" else f"- `{text}` -> {response}"


class Reflexes(Plugin):
    """Applies the persona's Rules of Engagement and Verb Mapping, with no model call."""

    def __init__(self) -> None:
        self.state = {"fired": 0, "last": ""}
        self._broken: set[str] = set()

    def react(self, text: str, *, verbs: bool = True) -> str | None:
        """The response of the verb that the text is, else of the first rule that it matches."""
        persona, words = self.persona, " ".join(text.split()).lower()
        by_verb = (response for intent, response in persona.verbs if verbs and intent.lower() == words)
        by_rule = (response for pattern, response in persona.rules if self._matches(pattern, text))
        return next(chain(by_verb, by_rule), None)

    def before_turn(self, message: str) -> Answer | Run | None:
        return _verdict(self.react(message))

    def on_cell_error(self, error: str) -> Answer | Run | None:
        if response := self.react(error, verbs=False):
            self._count(response)
        return _verdict(response)

    def after_turn(self, turn: Turn) -> None:
        """A match is no response yet: it is ignored in background work, and another plugin may refuse or answer."""
        if turn.engine == self._enabled_as and not turn.link:
            self._count(turn.text.partition("\n")[0])

    def reflex_propose(self, kind: Kind, text: str, response: str = "") -> str:
        """Propose an addition to your persona, which the user must approve.

        A rule's `text` is a regular expression, and a verb's is a whole message; when a message or a cell's error
        matches, `response` is the reply, and you are not asked. A lesson is only `text`, and you will always see it.
        """
        entry, path = self._chat.masker().data(_entry(kind, text, response)), self._chat.mind.identity.patch
        old = read_text(str(path)) if path.exists() else ""
        if entry in old.splitlines():
            return "It is there already."
        # The heading is repeated whenever the section changes, since entries only go at the end.
        is_open = [section.title for section in sections(old)][-1:] == [_HEADINGS[kind].lower()]
        addition = f"\n{entry}\n" if is_open else f"\n\n## {_HEADINGS[kind]}\n\n{entry}\n"
        write_private(path, (old + addition).lstrip().encode())
        return f"It is in {path.name}."

    def view(self) -> str:
        persona = self.persona
        last = f" The last was: {self.state['last']}" if self.state["last"] else ""
        return (
            f"Rules: {len(persona.rules)}. Verbs: {len(persona.verbs)}. Responses so far: {self.state['fired']}.{last}"
        )

    def _count(self, response: str) -> None:
        self.state.update(fired=self.state["fired"] + 1, last=one_line(response))

    def _matches(self, pattern: str, text: str) -> bool:
        try:
            return bool(re.search(pattern, text[-_SEARCHED:]))
        except re.error as error:
            if pattern not in self._broken:
                self._broken.add(pattern)
                self.notice(f"The rule {pattern} is skipped, since it is no regular expression: {error}.")
            return False


_APPROVAL: dict[str, Any] = {"kind": "edit", "asks": True, "each_time": True, "anywhere": True}
_APPROVAL |= {
    "title": lambda kind, **_: f"Add a {kind} to SOUL.patch.md",
    "diff": lambda **given: f"+{_entry(**given)}\n",
}
setattr(Reflexes.reflex_propose, TOOL, _APPROVAL)


def _verdict(response: str | None) -> Answer | Run | None:
    return None if response is None else Run(response) if response.startswith("/") else Answer(response)
