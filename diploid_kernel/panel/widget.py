"""The panel as a widget, for a host without our JupyterLab extension."""

import json
from pathlib import Path
from typing import Any

import anywidget

from ..loop import background_loop
from ..notebook import tap
from ..rpc import Json
from .panel import Panel

_STATIC = Path(__file__).with_name("static")


class PanelWidget(anywidget.AnyWidget):
    _esm = (_STATIC / "widget.js").read_text(encoding="utf-8")
    _css = (_STATIC / "widget.css").read_text(encoding="utf-8")

    def __init__(self, panel: Panel, kernel: Any) -> None:
        super().__init__()
        self._panel = panel
        tap.listen(kernel, self.model_id, self._receive)
        self.on_msg(lambda widget, message, buffers: self._receive(message))

    def _receive(self, message: Json) -> None:
        background_loop().call_soon_threadsafe(self._panel.receive, message, self._route)

    def _route(self, message: Json) -> None:
        self.send({"json": json.dumps(message)})  # ASCII, since text may hold half of a surrogate pair
