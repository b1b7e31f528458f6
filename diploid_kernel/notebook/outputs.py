"""A cell's outputs as a list of MIME bundles that can be set again and again."""

import os
import sys
from collections.abc import Iterable
from itertools import zip_longest

from IPython.core.interactiveshell import InteractiveShell

from ..rpc import Json
from ..views.markdown import flattened
from . import host

# JupyterLab hides a cell's outputs after the fiftieth, and an approval must never be hidden.
_MOST_PAGES = 40
PAGE_SIZE = 8000
_BLANK = {"text/plain": ""}


def paginate(blocks: Iterable[str | Json]) -> list[Json]:
    """Cut a reply into outputs, so that an update sends the last one and not the whole reply again."""
    pages: list[list[str] | Json] = []
    size = total = 0
    for block in blocks:
        has_room = len(pages) < _MOST_PAGES
        if isinstance(block, dict):
            if len(pages) < _MOST_PAGES - 1:
                pages.append(block)
                continue
            block = flattened(block)
        is_full = size + len(block) > max(PAGE_SIZE, total // 12)
        if not pages or not isinstance(pages[-1], list) or (is_full and has_room):
            pages.append([])
            size = 0
        assert isinstance(pages[-1], list)
        pages[-1].append(block)
        size, total = size + len(block), total + len(block)
    return [{"text/markdown": "\n\n".join(page)} if isinstance(page, list) else page for page in pages]


class Outputs:
    """Always speaks to the cell that was running when it was made, whichever runs now."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._publisher = shell.display_pub
        self._stdout = sys.stdout
        self._kernel = host.kernel_of(shell)
        self._request = host.request(shell)
        self._prefix = os.urandom(8).hex()
        self.shown: list[Json] = []

    def set(self, bundles: list[Json], *, final: bool = False) -> None:
        if not hasattr(self._publisher, "session"):  # under %%capture
            for bundle in bundles if final else ():
                self._publisher.publish(bundle)
            return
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
                self._kernel.session.send(self._kernel.iopub_socket, kind, content, parent=self._request)
                self.shown[index : index + 1] = [new]
