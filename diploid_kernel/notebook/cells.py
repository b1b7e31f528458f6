"""The `read_cells` tool: cells from this kernel's history, or from the saved notebook."""

import json
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from ..masking import current_masker
from ..rpc import Json
from ..tools.tool import Result, Tool, ToolError
from ..views.escape import printable
from ..wording import clip, one_line
from .history import Errors
from .host import Notebook

_RECENT = 15
_PART_LIMIT = 3000
_LIMIT = 30_000


class CellReader:
    def __init__(self, shell: InteractiveShell, notebook: Notebook, errors: Errors) -> None:
        self._history: Any = shell.history_manager
        self._notebook, self._errors = notebook, errors

    def tool(self) -> Tool:
        def read_cells(positions: list[int] = [], executed: list[int] = []) -> Result:  # noqa: B006
            """Read the notebook's cells, with their outputs and errors.

            `executed` takes the n of In[n], for cells that ran in this kernel. `positions` counts the cells
            of the saved notebook from 1, or from -1 at its end. With neither, you get the latest cells
            that ran and an outline of the saved notebook.
            """
            found = [self.executed(n) or f"In[{n}] has not run in this kernel." for n in executed]
            saved = self._saved() if positions else []
            found += [_saved_cell(saved, position) for position in positions]
            return Result(clip("\n\n".join(found or self._overview()), _LIMIT))

        def title(positions: list[int] = [], executed: list[int] = []) -> str:  # noqa: B006
            return f"Read cells {', '.join([*map(str, positions), *(f'In[{n}]' for n in executed)])}".strip()

        return Tool(read_cells, "read", title=title)

    def executed(self, number: int) -> str | None:
        if not 0 < number < len(self._history.input_hist_raw):
            return None
        bundles = [output.bundle for output in getattr(self._history, "outputs", {}).get(number, ())]
        texts = ["".join(bundle.get("stream", ())) or _text(bundle) for bundle in bundles]
        texts = texts or [self._history.output_hist_reprs.get(number, "")]  # all that IPython 8 keeps
        return _cell(
            f"In[{number}]",
            self._history.input_hist_raw[number],
            [*texts, self._errors.by_cell.get(number, "")],
        )

    def _overview(self) -> list[str]:
        last = len(self._history.input_hist_raw)
        found = [self.executed(number) or "" for number in range(max(1, last - _RECENT), last)]
        if self._notebook.path:
            outline = (
                f"{position}. {cell.get('cell_type')}: {one_line(_masked(_joined(cell.get('source'))))}"
                for position, cell in enumerate(self._saved(), 1)
            )
            found.append("\n".join(["The saved notebook:", *outline]))
        return found or ["No cell has run yet."]

    def _saved(self) -> list[Json]:
        if not self._notebook.path:
            raise ToolError("The notebook's file is not known here. Use `executed` instead.")
        try:
            return list(json.loads(self._notebook.path.read_bytes())["cells"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise ToolError(f"The saved notebook cannot be read ({error}). Use `executed` instead.") from None


def _saved_cell(cells: list[Json], position: int) -> str:
    if not 0 < abs(position) <= len(cells):
        return f"There is no cell {position}: the saved notebook has {len(cells)}."
    cell = cells[position - (position > 0)]
    texts = [
        _joined(output.get("text")) or "\n".join(output.get("traceback", ())) or _text(output.get("data", {}))
        for output in cell.get("outputs", ())
    ]
    return _cell(f"Cell {position} ({cell.get('cell_type')}, as saved)", _joined(cell.get("source")), texts)


def _cell(label: str, source: str, outputs: list[str]) -> str:
    output = printable("\n".join(filter(None, outputs)))
    parts = {label: source, "Output": output}
    return "\n".join(
        f"{name}:\n{clip(_masked(text), _PART_LIMIT)}" for name, text in parts.items() if text or name == label
    )


def _masked(text: str) -> str:
    return current_masker().data(clip(text, 20 * _PART_LIMIT))


def _text(bundle: Json) -> str:
    return _joined(bundle.get("text/markdown") or bundle.get("text/plain"))


def _joined(text: str | list[str] | None) -> str:
    return "".join(text or "")
