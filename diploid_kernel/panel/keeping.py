"""Turns a turn of the panel into a cell that replays."""

import asyncio
from bisect import bisect
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from ..errors import UsageError
from ..journal.state import ChatState
from ..journal.turn import Turn
from ..notebook.editing import editor_of, new_cell_id
from ..notebook.history import history_of
from ..notebook.page import PageError
from ..replay.notebooks import outputs_of
from ..replay.place import Place, slot_of
from ..replay.replayer import Replayer
from ..replay.store import source_place
from ..rpc import Json
from .turns import can_keep

LATER = "The cell will appear below the next one that you run."
_WITHOUT_IMAGES = (
    "A cell cannot hold your image: someone else's copy replays, but cannot be asked anew. "
    "To share the image, save it beside the notebook and mention it with @."
)


class Keeper:
    def __init__(self, shell: InteractiveShell, replayer: Replayer) -> None:
        self._editor, self._history, self._replayer = editor_of(shell), history_of(shell), replayer
        self._ipython: Any = shell.history_manager
        self._had_run: list[tuple[float, int, int]] = [(0, 0, 0)]  # from when, how many cell ids and inputs were known

    def note(self, event: Json) -> None:
        if event["type"] == "prompt" and "slot" not in event:
            counts = len(self._history.latest_run), len(self._ipython.input_hist_raw)
            if counts != self._had_run[-1][1:]:
                self._had_run.append((event["at"], *counts))

    async def keep(self, turn: Turn, page: str, state: ChatState) -> str:
        """The cell goes below those that ran before the turn, so that Run All repeats what happened."""
        if not can_keep(turn):
            raise UsageError("Only a finished turn of the panel can be kept.")
        source = f"%%agent\n{turn.prompt}"
        remark = _WITHOUT_IMAGES if turn.images else ""
        if not page:
            self._replayer.keep_when_asked(turn)
            self._editor.insert_later(source)
            return f"{LATER} {remark}".strip()
        try:
            cells = (await asyncio.to_thread(self._editor.page.ask, "cells", page, outputs=[]))["cells"]
            below = self._cells_before(turn, cells, state)
            place = Place(new_cell_id(), source_place(source.strip(), 0))
            outputs = outputs_of(turn, self._replayer.keep(turn, place))
            cell = {"id": place.cell, "cell_type": "code", "source": source, "outputs": outputs}
            await asyncio.to_thread(self._editor.page.ask, "insert", page, cell=cell, below=below, needsMagic=True)
        except PageError as error:
            raise UsageError(str(error)) from None
        return remark

    def _cells_before(self, turn: Turn, cells: list[Json], state: ChatState) -> list[str]:
        """Those that ran before we were loaded are known only by their text."""
        _, ids, inputs = self._had_run[bisect(self._had_run, turn.at, key=lambda each: each[0]) - 1]
        known = {*list(self._history.latest_run)[:ids]}
        sources = {source.strip() for source in self._ipython.input_hist_raw[:inputs]} - {""}
        ran = [cell["id"] for cell in cells if cell["id"] in known or cell["source"].strip() in sources]
        asked = (state.slots.get(slot_of(cell["id"], 0)) for cell in cells if cell["source"].startswith("%%agent"))
        return ran and ran + [each.kept_in for each in asked if each and each.kept_in and each.number < turn.number]
