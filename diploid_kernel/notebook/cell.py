"""A request as it happens in a cell: pages of the reply, then its status, approval or footer."""

import html
import sys
import time
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.page import page

from ..chat.report import Report
from ..chat.request import Question
from ..job import interrupts_deferred
from ..loop import background_loop
from ..replay.store import MIME
from ..rpc import Json
from ..views.markdown import quiet, report_markdown, turn_blocks
from ..views.pages import closing_bundle, paginate
from ..views.plain import report_text
from ..views.terminal import ask_by_input
from ..views.view import View
from . import host, questions, tap
from .buttons import ApprovalButtons
from .live import MIME as LIVE
from .live import live_bundle
from .memories import MemoriesInUse
from .outputs import Outputs, close_widgets

_FASTEST = 0.1
_SLOWDOWN = 100_000  # characters of reply that add a second between updates
_NOT_SAVED = "This is not saved with the notebook. To show it, a Jupyter server needs jupyterlab_widgets."

_paged: dict[str | None, Any] = {}  # by cell: the widget in its pager, which has room for one


class CellView(View):
    def __init__(self, shell: InteractiveShell, *, text: bool, before: "CellView | None" = None) -> None:
        """Without `text` it shows only what the agent does; the caller gets what it says."""
        super().__init__()
        self._shell, self._kernel, self._text = shell, host.kernel_of(shell), text
        self._outputs: Outputs = Outputs(shell, before._outputs if before else None)
        self.can_ask = bool(self._outputs.request["content"].get("allow_stdin"))
        self._is_console: bool = before._is_console if before else self.can_ask and not host.cell_id(shell)
        self.can_ask &= not (before and self._is_console)  # reading the keyboard would hold up the loop
        self._buttons: ApprovalButtons | None = None
        self._memories: MemoriesInUse | None = None
        self._pages: list[Json] = []
        self._unshown = 0
        self._drawn = time.monotonic()
        self._next_draw = self._drawn + _FASTEST / 2

    def sequel(self, *, text: bool) -> View:
        return CellView(self._shell, text=text, before=self)

    def show(self, event: Json) -> None:
        super().show(event)
        self._unshown += len(event.get("text", "")) or 1

    def ask(self, question: Question) -> None:
        self._redraw_pages()
        if self._is_console:
            self._draw()
            ask_by_input(question, sys.stdout)
            return
        with interrupts_deferred():
            questions.post(question)
            previous, self._buttons = self._buttons, ApprovalButtons(self._kernel, question)
            self._draw()
            if previous:
                previous.close()

    def tick(self) -> None:
        if questions.waiting:  # perhaps in another cell, whose work this one waits for
            tap.deliver(self._kernel)
        if self._buttons or time.monotonic() >= self._next_draw:
            self._update()

    @interrupts_deferred()
    def _update(self) -> None:
        answered = None
        if self._buttons and self._buttons.is_settled:
            answered, self._buttons = self._buttons, None
        now = time.monotonic()
        if answered or now >= self._next_draw:
            if answered or self._is_worth_redrawing(now - self._drawn):
                self._redraw_pages()
            self._draw()
            self._next_draw = now + _FASTEST
        if answered:
            answered.close()

    @interrupts_deferred()
    def finish(self, report: Report | None) -> None:
        self._redraw_pages()
        bundles, was_final = list(self._pages), not report or report.is_final
        if self._text and report:
            bundles = self._report(report)
        elif self._text and self.turn:
            bundles.append(closing_bundle(self.turn, self.turn.recording, whole_text=self._is_console))
        if report and report.unsaved and not (bundles and LIVE in bundles[0]):
            self._page(report_text(Report(*report.unsaved)))
        if self._is_console and bundles:  # it shows no updates, so the last output has to be a new one
            bundles[-1:-1] = [{}] * (len(self._outputs.shown) - len(bundles) + 1)
        self._outputs.set(bundles, final=True)
        if report and not was_final and self._text and not self._is_console:
            background_loop().call_soon_threadsafe(self._follow, report)
        if self._memories:
            self._memories.close()
        if self._buttons:
            self._buttons.close()
        self._memories = self._buttons = None

    def _report(self, report: Report) -> list[Json]:
        live = live_bundle(report, self._shell) if self.can_ask and not self._is_console else {}
        bundle = {"text/markdown": report_markdown(report), "text/plain": report_text(report), **live}
        return [bundle | ({MIME: report.recording} if report.recording else {})] * bool(report.blocks)

    def _follow(self, report: Report) -> None:
        def redraw() -> None:
            self._outputs.set(self._report(report))

        report.listeners.append(redraw)
        redraw()

    def _page(self, text: str) -> None:
        bundle = {"text/plain": text}
        if self.can_ask and not self._is_console:
            # JupyterLab saves the pager's content with the notebook, but not a widget's state.
            from ipywidgets import HTML

            widget = HTML(f'<pre style="white-space:pre-wrap;line-height:1.35">{html.escape(text)}</pre>')
            if old := _paged.get(cell := host.cell_id(self._shell)):
                close_widgets(old)
            _paged[cell] = widget
            bundle = {**widget._repr_mimebundle_(), "text/plain": _NOT_SAVED}
        page(bundle)

    def _is_worth_redrawing(self, waited: float) -> bool:
        """Updates grow rarer as a reply grows, so all that is sent is a small multiple of its size."""
        size = sum(len(page.get("text/markdown", "")) for page in self._pages)
        return self._unshown > 0 and waited >= size / _SLOWDOWN

    def _redraw_pages(self) -> None:
        if self.turn:
            self._pages = paginate(turn_blocks(self.turn, thoughts=self.thoughts, text=self._text))
        self._unshown, self._drawn = 0, time.monotonic()

    def _draw(self) -> None:
        last = []
        if self._buttons:
            last = [self._buttons.bundle]
        elif self._text and self.turn and self.turn.memories and self.can_ask and not self._is_console:
            self._memories = self._memories or MemoriesInUse()
            last = [self._memories.bundle(self.turn.memories, self.status)]
        elif self._text or self.is_downloading:
            last = [{"text/markdown": quiet(self.status)}]
        self._outputs.set(self._pages + last)
