from typing import Literal

from ...errors import UsageError
from ..base import Plugin, tool

_LISTS = ("plan", "open_questions", "notes")
_LONGEST, _MOST = 500, 20


class WorkingMemory(Plugin):
    """The agent's scratchpad: its intent, plan, open questions and notes."""

    def __init__(self) -> None:
        self.state = {"intent": "", **{name: [] for name in _LISTS}}

    @tool(anywhere=True)
    def working_memory_update(
        self, field: Literal["intent", "plan", "open_questions", "notes"], text: str, remove: bool = False
    ) -> str:
        """Keep track of a long task: set your intent, or add an entry to a list. With `remove`, take one out.

        It comes back to you whenever it changes, also after a restart. The user sees it.
        """
        text = " ".join(text.split())
        if len(text) > _LONGEST:
            raise UsageError(f"An entry holds {_LONGEST} characters. Say it more briefly.")
        if field == "intent":
            self.state[field] = "" if remove else text
        elif remove and text not in self.state[field]:
            raise UsageError(f"There is no such entry. They are: {self.state[field]}")
        elif not remove and len(self.state[field]) >= _MOST:
            raise UsageError(f"{field} has {_MOST} entries. Remove one first.")
        else:
            self.state[field] = [entry for entry in self.state[field] if entry != text] + [text] * (not remove)
        return "Noted."

    @tool(anywhere=True)
    def working_memory_clear(self) -> str:
        """Empty your working memory, when its task is done."""
        self.state = {"intent": "", **{name: [] for name in _LISTS}}
        return "Cleared."

    def on_event(self, event: str, argument: str) -> str | None:
        return self.working_memory_update(event, argument) if event in self.state else None  # type: ignore[arg-type]

    def prompt(self) -> str:
        return f"Your working memory, which working_memory_update keeps:\n{self.view()}"

    def view(self) -> str:
        lists = ((name.replace("_", " ").capitalize(), self.state[name]) for name in _LISTS if self.state[name])
        sections = [f"**{title}**\n\n" + "\n".join(f"- {entry}" for entry in entries) for title, entries in lists]
        intent = [f"**Intent:** {self.state['intent']}"] if self.state["intent"] else []
        return "\n\n".join([*intent, *sections]) or "It is empty."
