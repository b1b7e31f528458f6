"""The progress bar: one plain output in a cell, one line in a terminal, and otherwise nothing."""

import shutil
import sys
import threading
import time
from collections.abc import Callable

from ..chat.report import Report
from ..job import interrupts_deferred
from ..views.escape import printable
from ..views.view import View
from ..wording import count, duration, money
from .tally import Tally

_WIDTH = 20
_PAUSE = 0.25

Draw = Callable[[str, bool], None]  # the text, and whether it is the last


class Progress(View):
    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self._tally, self._draw, self._drawn = tally, _canvas(), float("-inf")

    def tick(self) -> None:
        if self._draw and (now := time.monotonic()) - self._drawn > _PAUSE:
            tally, self._drawn = self._tally, now
            if asked := tally.answered + tally.failed:
                outlook = f"{duration((now - self._started) / asked * (tally.total - tally.done))} left"
            else:
                outlook = self.status
            with interrupts_deferred():
                self._draw(printable(f"{self._line()} · {outlook}"), False)

    def finish(self, report: Report | None) -> None:
        tally = self._tally
        notes = list(tally.notes)
        if tally.denied:
            notes.append(f"Denied {count(tally.denied, 'tool call')}: a row gets only what rules or approve allow.")
        took = f" · {duration(time.monotonic() - self._started)}" * bool(tally.answered + tally.failed)
        if self._draw:
            with interrupts_deferred():
                self._draw(printable("\n".join([self._line() + took, *notes])), True)

    def _line(self) -> str:
        tally = self._tally
        filled = _WIDTH * tally.done // tally.total
        facts = (
            f"{'█' * filled}{'░' * (_WIDTH - filled)} {tally.done:,}/{count(tally.total, 'row')}",
            tally.replayed and f"{tally.replayed:,} replayed",
            tally.failed and f"{tally.failed:,} failed",
            tally.tokens and count(tally.tokens, "token"),
            tally.cost and money(tally.cost, tally.currency),
        )
        return " · ".join(fact for fact in facts if fact)


def _canvas() -> Draw | None:
    if threading.current_thread() is not threading.main_thread():
        return None
    if "ipykernel" in sys.modules:
        from ..notebook import host
        from ..notebook.outputs import Outputs

        if (shell := sys.modules["IPython"].get_ipython()) and host.kernel_of(shell):
            outputs = Outputs(shell)
            is_console = host.request(shell)["content"].get("allow_stdin") and not host.cell_id(shell)

            def in_cell(text: str, is_last: bool) -> None:
                if is_last or not is_console:  # which shows no updates
                    outputs.set([{"text/plain": text}], final=is_last)

            return in_cell
    return _in_terminal if sys.stderr and sys.stderr.isatty() else None


def _in_terminal(text: str, is_last: bool) -> None:
    line = f"{text}\n" if is_last else text[: shutil.get_terminal_size().columns - 1]
    print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
