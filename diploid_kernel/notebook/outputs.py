"""A cell's outputs as a list of MIME bundles that can be set again and again."""

import os
import sys
from itertools import zip_longest
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from ..rpc import Json
from . import host

_BLANK = {"text/plain": ""}
_WIDGET = "application/vnd.jupyter.widget-view+json"


class Outputs:
    """Always speaks to the cell that made the request, whichever runs now."""

    def __init__(self, shell: InteractiveShell, beside: "Outputs | None" = None) -> None:
        """`beside` are earlier outputs of the cell to speak to, if it is not the one that runs."""
        self._shell = shell
        self._publisher: Any = beside._publisher if beside else shell.display_pub
        self._stdout = sys.stdout
        self._kernel = host.kernel_of(shell)
        self.request: Json = beside.request if beside else host.request(shell)
        self._is_batch: bool = beside._is_batch if beside else not host.cell_id(shell)
        self._prefix = os.urandom(8).hex()
        self.shown: list[Json] = []

    def set(self, bundles: list[Json], *, final: bool = False) -> None:
        if not hasattr(self._publisher, "session"):  # under %%capture
            for bundle in bundles if final else ():
                self._publisher.publish(bundle)
            return
        # JupyterLab draws a widget that follows another in the same frame, which it hides when the first is closed.
        pairs = list(zip(self.shown, bundles, strict=False))
        if any(swaps := [_WIDGET in old and _WIDGET in new and old[_WIDGET] != new[_WIDGET] for old, new in pairs]):
            self.set([_BLANK if is_swap else old for is_swap, old in zip_longest(swaps, self.shown)])
        for index, (old, new) in enumerate(zip_longest(list(self.shown), bundles)):
            if (new := new or _BLANK) != old:
                if old is None:
                    self._stdout.flush()
                content = {
                    "data": new,
                    "metadata": {},
                    "transient": {"display_id": f"{self._prefix}-{index}"},
                }
                kind = "update_display_data" if old else "display_data"
                # A batch runner hears only the cell that runs, and finds an update's place by its id.
                parent = host.request(self._shell) if old and self._is_batch else self.request
                self._kernel.session.send(self._kernel.iopub_socket, kind, content, parent=parent)
                self.shown[index : index + 1] = [new]


def close_widgets(*widgets: Any) -> None:
    """With their layouts and styles, which are widgets too."""
    for widget in widgets:
        for part in filter(None, (widget, widget.layout, getattr(widget, "style", None))):
            part.close()
