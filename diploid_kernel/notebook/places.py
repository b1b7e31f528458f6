"""Tells which cell is running. JupyterLab names it; a batch run does not, so there it is found by its text."""

from collections import Counter

from IPython.core.interactiveshell import InteractiveShell

from ..replay.place import Place
from ..replay.store import SavedCell, SavedNotebook, source_place
from . import host


class NotebookPlaces:
    def __init__(self, shell: InteractiveShell, notebook: host.Notebook) -> None:
        self._shell, self._notebook = shell, notebook
        self._saved: SavedNotebook | None = None
        self._cells: dict[str, SavedCell] = {}  # by the id that requests carry
        self._taken: Counter[str] = Counter()  # how many cells of each text have been found by it
        self._execution = ""
        self._cell: SavedCell | None = None
        self._keys: Counter[str] = Counter()

    @property
    def opened(self) -> SavedNotebook | None:
        return self._notebook.opened

    def enter(self) -> None:
        """On the kernel's thread, before each request."""
        request, cell_id = host.request(self._shell), host.cell_id(self._shell)
        if (execution := request.get("header", {}).get("msg_id", "")) == self._execution:
            return
        self._execution, self._keys = execution, Counter()
        source = host.running_source(self._shell).strip()
        is_console = not cell_id and request["content"].get("allow_stdin") and not self._notebook.path
        self._cell = None if is_console else self._identify(cell_id, source) if cell_id else self._by_text(source)

    def locate(self, key: str) -> Place | None:
        if not self._cell:
            return None
        saved_at = saved.modified if (saved := self._saved or self.opened) else 0
        place = Place(
            self._cell.id, self._cell.place, self._keys.total(), self._keys[key], self._cell.recordings, saved_at
        )
        self._keys[key] += 1
        return place

    def answered(self, answer: str) -> None:
        """A cell's place does not depend on the answers before it."""

    def _identify(self, cell_id: str, source: str) -> SavedCell:
        self._saved = self._saved or self.opened
        self._saved = self._saved and self._saved.again(self._notebook.path or self._saved.path)
        cells = self._saved.cells if self._saved else []
        if self._saved and (found := self._saved.by_id.get(cell_id)):
            if found.source == source:
                return found
            rank = sum(cell.source == source for cell in cells[: cells.index(found)])
            return SavedCell(cell_id, source, source_place(source, rank), found.recordings)
        known = self._cells.get(cell_id)
        if not known or known.source != source:
            if known or (self._saved and self._notebook.loading_cell in self._saved.by_id):
                rank = sum(cell.source == source for cell in (*cells, *self._cells.values()))
                known = SavedCell(known.id if known else cell_id, source, source_place(source, rank), [])
            else:  # the file has other ids than the page, or none
                known = self._by_text(source, cell_id)
            self._cells[cell_id] = known
        return known

    def _by_text(self, source: str, cell_id: str = "") -> SavedCell:
        place = source_place(source, self._taken[source])
        self._taken[source] += 1
        saved = (cell for cell in (self.opened.cells if self.opened else ()) if cell.place == place)
        return next(saved, SavedCell(cell_id or place, source, place, []))
