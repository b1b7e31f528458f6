"""Remembers this kernel's cells and their errors. Loaded with the extension, so it imports nothing more."""

import math
import re
import time
from collections.abc import Callable
from functools import cache

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from ..errors import DiploidError

# These come between a failure and the question about it.
_ASIDE = re.compile(r"\s*(%load_ext \S+|%agent\s+/.*|%%agent\s.*--dry-run(?s:.*))\s*")


class History:
    def __init__(self, shell: InteractiveShell) -> None:
        self.errors: dict[int, str] = {}  # by the n of In[n]
        self.last_error: tuple[str, str] | None = None  # the code and traceback of the cell before, if it failed
        self.latest_run: dict[str, int] = {}  # by cell id
        self.superseded: set[int] = set()  # runs of a cell that has run again since
        self.last_ended = 0.0  # infinite while a cell runs
        self.on_error: Callable[[str], object] = lambda traceback: None
        self.note(shell.last_execution_result)

    def note_start(self, info: object) -> None:
        self.last_ended = math.inf

    def note(self, result: ExecutionResult | None) -> None:
        self.last_ended = time.time()
        if result is None:
            return
        number = result.execution_count or 0
        if cell := getattr(result.info, "cell_id", None):
            self.superseded.add(self.latest_run.get(cell, 0))
            self.latest_run[cell] = number
        code, error = getattr(result.info, "raw_cell", ""), result.error_before_exec or result.error_in_exec
        if error is None:
            if not _ASIDE.fullmatch(code):
                self.last_error = None
        elif not isinstance(error, DiploidError | KeyboardInterrupt):
            from ..tracebacks import format_error

            self.errors[number] = format_error(error)
            self.last_error = code, self.errors[number]
            self.on_error(self.errors[number])


@cache
def history_of(shell: InteractiveShell) -> History:
    history = History(shell)
    shell.events.register("pre_run_cell", history.note_start)
    shell.events.register("post_run_cell", history.note)
    return history
