"""Changes the notebook's cells: through the page, or else as far as IPython's next input allows."""

import difflib
import os
import threading
from collections import deque
from functools import cache
from typing import Any, Literal

from IPython.core.interactiveshell import InteractiveShell

from ..rpc import Json
from ..tools.tool import Result, Tool, ToolError
from ..views.escape import safe_blocks
from . import host
from .page import PageError, page_of

Kind = Literal["code", "markdown"]


class CellEditor:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell, self.page = shell, page_of(shell)
        self._inserted: list[str] = []  # below the running cell, so that the next goes below them
        self._running_cell = ""
        self._next_inputs: deque[str] = deque()
        shell.events.register("post_run_cell", self._offer_next_input)

    def tools(self) -> list[Tool]:
        approved: Json = {}  # the edit whose diff was shown last

        def insert_cell(source: str, kind: Kind = "code", after: int | None = None) -> Result:
            """Add a cell to the notebook for the user to keep and run, once they approve. It is not run now.

            `after` is a position as read_cells counts them, or 0 for the top. Leave it out unless the place matters.
            """
            return Result(self._insert(_safe(source, kind), kind, after))

        def insertion(source: str, kind: Kind = "code", after: int | None = None) -> str:
            return _diff("", _safe(source, kind), "new cell")

        def edit_cell(position: int, old: str, new: str) -> Result:
            """Replace text in a cell, once the user approves the diff. The cell is not run.

            `position` is as read_cells counts. `old` must occur exactly once in that cell.
            """
            self._ask("edit", **approved)
            return Result("The cell is changed. It has not been run.")

        def edit(position: int, old: str, new: str) -> str:
            page, cell = self._cell_at(position)
            if (found := cell["source"].count(old)) != 1:
                raise ToolError(f"`old` must occur once in cell {position}, and occurs {found} times. See read_cells.")
            source = cell["source"].replace(old, _safe(new, cell["cell_type"]))
            approved.update(page=page, id=cell["id"], before=cell["source"], after=source)
            return _diff(cell["source"], source, f"cell {position}")

        how: dict[str, Any] = {"kind": "edit", "asks": True, "anywhere": True}
        return [
            Tool(insert_cell, title=lambda kind="code", **_: f"Insert a {kind} cell", diff=insertion, **how),
            Tool(edit_cell, title=lambda position, **_: f"Edit cell {position}", diff=edit, **how),
        ]

    def insert_later(self, source: str) -> None:
        """Below the running cell when it ends, or else below the next."""
        waiting = self._next_inputs
        if waiting and not source.startswith("%%") and not waiting[-1].startswith("%%"):
            source = f"{waiting.pop()}\n\n{source}"  # a cell can bring only one
        waiting.append(source)

    def _insert(self, source: str, kind: Kind, after: int | None) -> str:
        # A cell's turn calls its tools on the main thread, and the panel's does not.
        running = host.cell_id(self._shell) if threading.current_thread() is threading.main_thread() else None
        if not self.page.is_there:
            self.insert_later(source if kind == "code" else f"%%markdown\n{source}")
            return f"The cell will appear below {'this one' if running else 'the next one that the user runs'}."
        if (running or "") != self._running_cell:
            self._running_cell, self._inserted = running or "", []
        page, cell = self._cell_at(after) if after else ("", None)
        below = [cell["id"]] if cell else [running, *self._inserted] if running else []
        new = {"id": new_cell_id(), "cell_type": kind, "source": source}
        answer = self._ask("insert", page or self._ask("hello")["page"], cell=new, below=below, atTop=after == 0)
        self._inserted += [new["id"]] * (after is None)
        return f"It is now cell {answer['position']}, and those below have moved down. It has not been run."

    def _cell_at(self, position: int) -> tuple[str, Json]:
        answer = self._ask("cells", outputs=[])
        if not 0 < abs(position) <= len(cells := answer["cells"]):
            raise ToolError(f"There is no cell {position}: the notebook has {len(cells)}.")
        return answer["page"], cells[position - (position > 0)]

    def _ask(self, action: str, page: str = "", **arguments: Any) -> Json:
        if not self.page.is_there:
            raise ToolError("Cells cannot be edited here, since that needs JupyterLab. Use insert_cell instead.")
        try:
            return self.page.ask(action, page, **arguments)
        except PageError as error:
            raise ToolError(str(error)) from None

    def _offer_next_input(self, result: object) -> None:
        if self._next_inputs:
            self._shell.set_next_input(self._next_inputs.popleft())


editor_of = cache(CellEditor)


def new_cell_id() -> str:
    return os.urandom(8).hex()


def _safe(source: str, kind: str) -> str:
    """A Markdown cell renders at once, and would fetch a remote image."""
    is_active = kind == "markdown" and ("<" in source or "![" in source)
    return "\n\n".join(safe_blocks(source)) if is_active else source


def _diff(old: str, new: str, name: str) -> str:
    lines = difflib.unified_diff(old.split("\n") if old else [], new.split("\n"), name, name, lineterm="")
    return "".join(f"{line}\n" for line in lines)
