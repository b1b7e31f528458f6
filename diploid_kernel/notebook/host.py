"""What the kernel can tell us about the notebook, and about the request that it is serving."""

import os
from contextlib import suppress
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from ..errors import ReplayError
from ..replay.store import SavedNotebook

if TYPE_CHECKING:
    from .cell import CellView

_MOST_GUESSES = 20


class Notebook:
    """Read as the extension loads, because Restart & Run All has emptied the outputs and may soon save that."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self.loading_cell = cell_id(shell)
        self._has_met_page = False
        is_greeting = "diploid" in (request(shell).get("metadata") or {})
        self._is_batch = bool(kernel_of(shell)) and not self.loading_cell and not is_greeting
        named = os.environ.get("DIPLOID_NOTEBOOK") or shell.user_ns.get("__vsc_ipynb_file__")
        hints = [named] if named else [os.environ.get("JPY_SESSION_NAME", "")] if kernel_of(shell) else []
        hints, self._is_named = hints if named or not is_greeting else [], bool(named)
        self._is_settled = bool(named) or not self._is_batch
        arguments = [] if self._is_settled else _runner_arguments()
        # nbconvert names the notebook, but any runner can also inherit the name of one that started it.
        self._candidates = _read([hint for hint in hints if hint in arguments] or [*hints, *arguments])
        self.opened = self._candidates[0] if self._candidates and self._is_settled else None
        self.folder = self.opened.path.parent if self.opened else Path.cwd()
        if self.opened and not self._is_batch:
            self.opened.keep_recordings(self.folder)

    @property
    def path(self) -> Path | None:
        return self.opened.path if self.opened else None

    def meet(self, path: Path, cells: list[dict[str, Any]]) -> None:
        """The page knows the path after a rename, and the recordings that a save has since wiped from the file."""
        path = self.path if self._is_named and self.path else path
        if not self.opened or (not self._has_met_page and self.opened.path != path):
            self.opened, self.folder = SavedNotebook.read(path) or SavedNotebook(path, [], 0), path.parent
        self.opened.path, self._has_met_page, self._is_settled = path, True, True
        self.opened.add(cells)
        self.opened.keep_recordings(self.folder)
        # Any cell will do that shows whether the file has the page's ids.
        self.loading_cell = self.loading_cell or next((c["id"] for c in cells if c["id"] in self.opened.by_id), None)

    def settle(self) -> "Notebook":
        """A batch runner does not say which file it runs. It is the one with the cells that have run so far."""
        if not self._is_settled:
            history = self._shell.history_manager.input_hist_raw if self._shell.history_manager else []
            ran, running = {source.strip() for source in history if source}, running_source(self._shell).strip()

            def likeness(notebook: SavedNotebook) -> tuple[bool, int]:
                sources = {cell.source for cell in notebook.cells}
                return any(cell.recordings for cell in notebook.cells), len(ran & sources)

            likely = [each for each in self._candidates if any(cell.source == running for cell in each.cells)]
            is_guess = not likely
            if is_guess and not request(self._shell)["content"].get("allow_stdin"):
                nearby = _read([str(path) for path in islice(self.folder.glob("*.ipynb"), _MOST_GUESSES)])
                likely = [each for each in nearby if likeness(each)[1] == len(ran)]
            best = max(map(likeness, likely), default=None)
            tied = [each for each in likely if likeness(each) == best]
            is_ambiguous = len({repr([cell.recordings for cell in each.cells]) for each in tied}) > 1
            if is_ambiguous and not is_guess:
                names = " and ".join(each.path.name for each in tied)
                raise ReplayError(f"{names} begin alike, and the runner does not say which this is. Run one at a time.")
            self._is_settled, self.opened = True, tied[0] if tied and not is_ambiguous else None
            self.folder = self.opened.path.parent if self.opened else self.folder
        return self


notebook_of = cache(Notebook)


def _read(paths: list[str]) -> list[SavedNotebook]:
    return [notebook for path in paths if path and (notebook := SavedNotebook.read(Path(path).resolve()))]


def _runner_arguments() -> list[str]:
    import psutil

    with suppress(psutil.Error):
        runner = psutil.Process(os.getppid())
        words = (word for before, word in pairwise(runner.cmdline()) if before != "--output")
        return [os.path.join(runner.cwd(), word) for word in words if word.endswith(".ipynb")]
    return []


def kernel_of(shell: InteractiveShell | None) -> Any:
    """The Jupyter kernel, or None in a terminal."""
    return getattr(shell, "kernel", None)


def request(shell: InteractiveShell) -> dict[str, Any]:
    kernel = kernel_of(shell)
    return {"content": {}, **(kernel.get_parent("shell") if kernel else {})}


def cell_id(shell: InteractiveShell) -> str | None:
    """None in a batch run and in a console."""
    metadata = request(shell).get("metadata") or {}
    found = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return str(found) if found else None


def running_source(shell: InteractiveShell) -> str:
    typed = shell.history_manager.input_hist_raw[-1] if shell.history_manager else ""
    return str(request(shell)["content"].get("code", typed))


def cell_view(*, text: bool = True) -> "CellView | None":
    """A view in the running cell, if this is a kernel."""
    shell = get_ipython()
    if not shell or not kernel_of(shell):
        return None
    from .cell import CellView

    return CellView(shell, text=text)
