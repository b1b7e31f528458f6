from ...errors import UsageError
from ..base import Plugin, tool

_LONGEST = 2000


class SelfState(Plugin):
    """A note from the agent to its next self, which outlasts restarts, new sessions and compaction."""

    def __init__(self) -> None:
        self.state = {"note": "", "open_items": []}

    @tool(anywhere=True)
    def self_state_save(self, note: str, open_items: list[str] | None = None) -> str:
        """Replace your note to your next self, in the first person: where you are, and what you were about to do.

        Leave out `open_items` to keep those that you had. The user sees it.
        """
        items = self.state["open_items"] if open_items is None else open_items
        if len(note) + sum(map(len, items)) > _LONGEST:
            raise UsageError(f"The note and its items hold {_LONGEST:,} characters. Say it more briefly.")
        self.state.update(note=note.strip(), open_items=items)
        return "Saved."

    def prompt(self) -> str:
        advice = "When your situation changes, leave a note for your next self with self_state_save."
        return f"{advice} Your last:\n{self.view()}" if self.state["note"] else advice

    def view(self) -> str:
        items = "\n".join(f"- {item}" for item in self.state["open_items"])
        return f"{self.state['note']}\n\n{items}".strip() or "There is no note yet."
