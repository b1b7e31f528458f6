"""Acts, as Python gets them."""

from collections.abc import Callable, Iterable
from typing import Any

from ..journal.act import Act
from ..views.markdown import report_markdown
from ..views.plain import report_text
from ..views.speech import trace_report


class Trace(list[Act]):
    def __init__(self, acts: Iterable[Act] = (), is_shown: Callable[[], bool] = lambda: False) -> None:
        """`is_shown` says whether the running cell shows these acts already."""
        super().__init__(acts)
        self._is_shown = is_shown

    @property
    def answers(self) -> dict[str, str]:
        """Each seat's last reply that took effect."""
        released = {act.about for act in self if act.kind == "release"}
        replies = (act for act in self if act.kind == "reply")
        return {a.sender: a.text for a in replies if a.ruling in ("admitted", "released") or a.number in released}

    @property
    def held(self) -> list[Act]:
        """Those that still wait for someone."""
        decided = {act.about for act in self if act.kind in ("release", "rejection")}
        return [act for act in self if act.ruling == "held" and act.number not in decided]

    def __str__(self) -> str:
        return report_text(trace_report(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Trace, (list(self),)

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if not self._is_shown():
            display({"text/markdown": report_markdown(trace_report(self)), "text/plain": str(self)}, raw=True)
