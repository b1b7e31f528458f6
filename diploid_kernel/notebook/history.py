"""Remembers the errors of this kernel's cells. Loaded with the extension, so it imports nothing more."""

import re
from functools import cache

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from ..errors import DiploidError

# These come between a failure and the question about it.
_ASIDE = re.compile(r"\s*(%load_ext \S+|%agent\s+/.*|%%agent\s.*--dry-run(?s:.*))\s*")


class Errors:
    def __init__(self, shell: InteractiveShell) -> None:
        self.by_cell: dict[int, str] = {}
        self.last: tuple[str, str] | None = None  # the code and traceback of the cell before, if it failed
        self.note(shell.last_execution_result)

    def note(self, result: ExecutionResult | None) -> None:
        if result is None:
            return
        code, error = getattr(result.info, "raw_cell", ""), result.error_before_exec or result.error_in_exec
        if error is None:
            if not _ASIDE.fullmatch(code):
                self.last = None
        elif not isinstance(error, DiploidError | KeyboardInterrupt):
            from ..tracebacks import format_error

            self.last = code, format_error(error)
            self.by_cell[result.execution_count or 0] = self.last[1]


@cache
def errors_of(shell: InteractiveShell) -> Errors:
    errors = Errors(shell)
    shell.events.register("post_run_cell", errors.note)
    return errors
