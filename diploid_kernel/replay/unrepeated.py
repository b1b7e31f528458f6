"""A replay shows background work, and does not repeat it. This says which variables are the worse for that."""

import ast
import inspect
import re
from contextlib import suppress
from itertools import dropwhile

from ..chat.chat import Chat
from ..errors import JournalError, ReplayError
from ..journal import file as journal_file
from ..journal.turn import Turn
from ..journal.work import Work
from ..rpc import Json
from ..tools.tool import ToolError
from ..wording import one_line
from ..workspace.names import Names
from .place import Place, Places

NOT_RUN = "code was not run again, so "
_TASK = re.compile(r"task-\d+")


def variables_in(evidence: Json) -> set[str]:
    """Those that a turn's code has set or changed. Unlike a file's digest, a variable's is followed by its type."""
    changed = (label for label, found in evidence.get("results", {}).items() if " " in found)
    names = {label.removeprefix("variable ").removeprefix("@").partition(".")[0] for label in changed}
    return {*evidence.get("binds", ()), *names}


class Unrepeated:
    def __init__(self, chat: Chat, places: Places) -> None:
        self._chat, self._places = chat, places

    def variables_of(self, work: Work | None) -> set[str]:
        """From the journal of a subagent, or from those of a plan's steps."""
        names: set[str] = set()
        for each in (work, *self._chat.work.steps(work)) if work else ():
            with suppress(OSError, JournalError):
                events = journal_file.read(self._chat.journal.file.path.with_suffix(".work") / f"{each.id}.jsonl")
                names.update(*(variables_in(event) for event in events if event and event["type"] == "evidence"))
        return names

    def of_turn(self, turn: Turn, place: Place, *, is_known: bool) -> list[str]:
        """Its recording was made before its subagents ended, so only its own chat knows what they did."""
        calls = (call for call in turn.calls.values() if call.ours and call.name == "harness_subagent")
        if not (ids := [id for call in calls if call.status == "completed" for id in _TASK.findall(call.output)]):
            return []
        if not is_known or not self._chat.work.all.keys() >= {*ids}:
            return [f"its subagent's {NOT_RUN}anything that it did to variables is missing"]
        names = {name for id in ids for name in self.variables_of(self._chat.work.all[id])}
        return [f"its subagent's {words}" for words in self.tell(names, place)]

    def tell(self, names: set[str], place: Place) -> list[str]:
        """Words on them, if any matter. Where replay is `only`, nobody may be reading, so a wrong state raises."""
        namespace = self._chat.workspace.namespace if self._chat.workspace else {}
        if not (names := {name for name in names if not inspect.ismodule(namespace.get(name))}):
            return []
        if self._chat.settings.replay == "only" and (needed := names & self._read_after(place)):
            raise ReplayError(
                f"A later cell reads {_listed(needed)}, which this cell's background work set or changed, and a replay "
                "does not repeat that. Use %%agent --background, whose code replays, or put the code in a cell."
            )
        return [f"{NOT_RUN}what it did to {_listed(names)} is missing"]

    def _read_after(self, place: Place) -> set[str]:
        notebook, workspace, statements = self._places.opened, self._chat.workspace, []
        if notebook and workspace:
            for cell in list(dropwhile(lambda cell: cell.id != place.cell, notebook.cells))[1:]:
                with suppress(ToolError):
                    statements += workspace.parse(cell.source).body
        return Names.of(ast.Module(statements, [])).reads


def _listed(names: set[str]) -> str:
    return one_line(", ".join(sorted(names)), 200)
