"""A cell's outputs as a list of MIME bundles that can be set again and again."""

import os
import sys
from itertools import zip_longest
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from ..rpc import Json
from . import host

_BLANK = {"text/plain": ""}


class Outputs:
    """Always speaks to the cell that made the request, whichever runs now."""

    def __init__(self, shell: InteractiveShell, request: Json, publisher: Any) -> None:
        self._publisher = publisher
        self._stdout = sys.stdout
        self._kernel = host.kernel_of(shell)
        self._request = request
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
