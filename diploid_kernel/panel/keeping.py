"""Turns a turn of the panel into a cell that replays."""

import asyncio
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from ..errors import UsageError
from ..journal.state import lineage
from ..journal.turn import Turn
from ..notebook.editing import editor_of, new_cell_id
from ..notebook.history import history_of
from ..notebook.page import PageError
from ..replay.notebooks import outputs_of
from ..replay.place import Place
from ..replay.replayer import Replayer
from ..replay.store import source_place
from ..rpc import Json
from .turns import can_keep

LATER = "The cell will appear below the next one that you run."


class Keeper:
    def __init__(self, shell: InteractiveShell, replayer: Replayer) -> None:
        self._editor, self._history, self._replayer = editor_of(shell), history_of(shell), replayer
        self._ipython: Any = shell.history_manager
        self._had_run: dict[int, tuple[int, int]] = {}  # by turn: how many cell ids and inputs were known

    def note(self, event: Json) -> None:
        if event["type"] == "prompt":
            self._had_run[event["turn"]] = len(self._history.latest_run), len(self._ipython.input_hist_raw)

    async def keep(self, turn: Turn, page: str) -> str:
        """The cell goes below those that ran before the turn, so that Run All repeats what happened."""
        if not can_keep(turn):
            raise UsageError("Only a finished turn of the panel can be kept.")
        source = f"%%agent\n{turn.prompt}"
        if not page:
            self._replayer.keep_when_asked(turn)
            self._editor.insert_later(source)
            return LATER
        try:
            below = self._cells_before(
                turn, (await asyncio.to_thread(self._editor.page.ask, "cells", page, outputs=[]))["cells"]
            )
            place = Place(new_cell_id(), source_place(source.strip(), 0))
            outputs = outputs_of(turn, self._replayer.keep(turn, place))
            cell = {"id": place.cell, "cell_type": "code", "source": source, "outputs": outputs}
            await asyncio.to_thread(self._editor.page.ask, "insert", page, cell=cell, below=below, needsMagic=True)
        except PageError as error:
            raise UsageError(str(error)) from None
        return ""

    def _cells_before(self, turn: Turn, cells: list[Json]) -> list[str]:
        """Those that ran before we were loaded are known only by their text."""
        ids, inputs = self._had_run.get(turn.number, (0, 0))
        known = {*list(self._history.latest_run)[:ids]}
        sources = {source.strip() for source in self._ipython.input_hist_raw[:inputs]} - {""}
        ran = [cell["id"] for cell in cells if cell["id"] in known or cell["source"].strip() in sources]
        return ran and ran + [each.kept_in for each in lineage(turn.parent) if each.kept_in]
