"""The memories that a running turn uses. A widget, because a notebook can be saved in the middle of a turn."""

import html

from ..chat.recall import memories
from ..rpc import Json
from ..views.escape import printable
from ..wording import one_line
from .outputs import close_widgets


class MemoriesInUse:
    def __init__(self) -> None:
        from ipywidgets import HTML

        self._widget = HTML()

    def bundle(self, used: list[Json], status: str) -> Json:
        """It takes the place of the status line, and so shows that too."""
        items = "".join(f"<li>{_escaped(one_line(each.get('text') or each['id'], 300))}</li>" for each in used[::-1])
        listed = f'<ul style="margin:0;max-height:8em;overflow:auto">{items}</ul>'
        text = f"{_escaped(status)} · with {memories(len(used))}:{listed}"
        self._widget.value = f'<div style="font-size:smaller;line-height:1.35;opacity:.7">{text}</div>'
        return {**self._widget._repr_mimebundle_(), "text/plain": status}

    def close(self) -> None:
        close_widgets(self._widget)


def _escaped(text: str) -> str:
    return html.escape(printable(text))
