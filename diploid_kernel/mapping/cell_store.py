"""Where a cell's rows are kept when no record file is named, so that Restart & Run All does not pay twice."""

import sys
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..home import home
from ..replay.store import short_digest

if TYPE_CHECKING:
    from ..notebook.places import NotebookPlaces


def cell_store() -> Path | None:
    """Each call in a cell has its own, so that asking the same twice gives two samples. None outside a notebook."""
    if "ipykernel" not in sys.modules or threading.current_thread() is not threading.main_thread():
        return None
    from ..notebook import host

    if not host.kernel_of(shell := sys.modules["IPython"].get_ipython()):
        return None
    notebook, places = host.notebook_of(shell).settle(), _places(shell)
    places.enter()
    if not (place := places.locate("map")):
        return None
    return home() / "recordings" / f"rows-{short_digest(str(notebook.folder), place.cell, place.nth)}.jsonl"


@cache
def _places(shell: Any) -> "NotebookPlaces":
    from ..notebook import host
    from ..notebook.places import NotebookPlaces

    return NotebookPlaces(shell, host.notebook_of(shell))
