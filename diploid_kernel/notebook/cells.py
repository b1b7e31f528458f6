"""The `read_cells` tool: cells from this kernel's history, or from the notebook as the page or the file has it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from IPython.core.interactiveshell import InteractiveShell

from ..masking import current_masker
from ..rpc import Json
from ..tools.tool import Result, Tool, ToolError
from ..views.escape import printable
from ..wording import clip, one_line
from ..workspace.evidence import source_digest
from . import host
from .history import history_of
from .page import PageError, page_of

_RECENT = 15
_PART_LIMIT = 3000
_LIMIT = 30_000


class _Cell(NamedTuple):
    text: str
    source: str | None = None  # None where the text only says that there is no such cell


class CellReader:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell, self._history = shell, history_of(shell)
        self._ipython: Any = shell.history_manager

    def tool(self) -> Tool:
        def read_cells(positions: list[int] = [], executed: list[int] = []) -> Result:  # noqa: B006
            """Read the notebook's cells, with their outputs and errors.

            `executed` takes the n of In[n], for cells that ran in this kernel. `positions` counts the cells
            of the notebook from 1, or from -1 at its end. With neither, you get the latest cells
            that ran and an outline of the notebook.
            """
            saved = self._notebook(outputs=positions) if positions else []
            cells = [*map(self._executed, executed), *(_placed_cell(saved, position) for position in positions)]
            cells = cells or self._overview()
            others = {cell.source.strip() for cell in cells if cell.source} - {host.running_source(self._shell).strip()}
            reads = sorted(f"cell {source_digest(source)}" for source in others)
            return Result(clip("\n\n".join(cell.text for cell in cells), _LIMIT), reads=reads)

        def title(positions: list[int] = [], executed: list[int] = []) -> str:  # noqa: B006
            return f"Read cells {', '.join([*map(str, positions), *(f'In[{n}]' for n in executed)])}".strip()

        return Tool(read_cells, "read", title=title, anywhere=True)

    def executed(self, number: int) -> str | None:
        cell = self._executed(number)
        return None if cell.source is None else cell.text

    def sources(self) -> Iterator[str]:
        """Each cell as it last ran, or else as it is in the notebook."""
        yield from (self._ipython.input_hist_raw[number] for number in self._current_runs())
        with suppress(ToolError):
            unrun = (cell for cell in self._notebook() if cell.get("id") not in self._history.latest_run)
            yield from (_joined(cell.get("source")) for cell in unrun)

    def _current_runs(self) -> list[int]:
        return [n for n in range(1, len(self._ipython.input_hist_raw)) if n not in self._history.superseded]

    def _executed(self, number: int) -> _Cell:
        if not 0 < number < len(self._ipython.input_hist_raw):
            return _Cell(f"In[{number}] has not run in this kernel.")
        bundles = [output.bundle for output in getattr(self._ipython, "outputs", {}).get(number, ())]
        texts = ["".join(bundle.get("stream", ())) or _text(bundle) for bundle in bundles]
        texts = texts or [self._ipython.output_hist_reprs.get(number, "")]  # all that IPython 8 keeps
        return _cell(
            f"In[{number}]", self._ipython.input_hist_raw[number], [*texts, self._history.errors.get(number, "")]
        )

    def _overview(self) -> list[_Cell]:
        found = [self._executed(number) for number in self._current_runs()[-_RECENT:]]
        with suppress(ToolError):
            outline = [
                f"{position}. {cell.get('cell_type')}: {one_line(_masked(_joined(cell.get('source'))))}"
                for position, cell in enumerate(self._notebook(), 1)
            ]
            found.append(_Cell("\n".join(["The notebook:", *outline])))
        return found or [_Cell("No cell has run yet.")]

    def _notebook(self, outputs: Sequence[int] = ()) -> list[Json]:
        """The page sends outputs only for these positions."""
        if (page := page_of(self._shell)).is_there:
            with suppress(PageError):
                return list(page.ask("cells", outputs=list(outputs))["cells"])
        if not (path := host.notebook_of(self._shell).path):
            raise ToolError("The notebook's file is not known here. Use `executed` instead.")
        try:
            return list(json.loads(path.read_bytes())["cells"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise ToolError(f"The saved notebook cannot be read ({error}). Use `executed` instead.") from None


def _placed_cell(cells: list[Json], position: int) -> _Cell:
    if not 0 < abs(position) <= len(cells):
        return _Cell(f"There is no cell {position}: the notebook has {len(cells)}.")
    cell = cells[position - (position > 0)]
    texts = [
        _joined(output.get("text")) or "\n".join(output.get("traceback", ())) or _text(output.get("data", {}))
        for output in cell.get("outputs", ())
    ]
    return _cell(f"Cell {position} ({cell.get('cell_type')})", _joined(cell.get("source")), texts)


def _cell(label: str, source: str, outputs: list[str]) -> _Cell:
    text = f"{label}:\n{clip(_masked(source), _PART_LIMIT)}"
    if output := printable("\n".join(filter(None, outputs))):
        text += f"\nOutput:\n{clip(_masked(output), _PART_LIMIT)}"
    return _Cell(text, source)


def _masked(text: str) -> str:
    return current_masker().data(clip(text, 20 * _PART_LIMIT))


def _text(bundle: Json) -> str:
    return _joined(bundle.get("text/markdown") or bundle.get("text/plain"))


def _joined(text: str | list[str] | None) -> str:
    return "".join(text or "")
