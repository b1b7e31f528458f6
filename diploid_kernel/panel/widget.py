"""The panel as a widget, for a host without our JupyterLab extension."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget

from ..loop import background_loop
from ..notebook import tap
from ..rpc import Json
from .feed import Route

_STATIC = Path(__file__).with_name("static")


class PanelWidget(anywidget.AnyWidget):
    _esm = (_STATIC / "widget.js").read_text(encoding="utf-8")
    _css = (_STATIC / "widget.css").read_text(encoding="utf-8")

    def __init__(self, answer: Callable[[Json, Route], object], kernel: Any) -> None:
        super().__init__()
        self._answer = answer
        tap.listen(kernel, self.model_id, self._receive)
        self.on_msg(lambda widget, message, buffers: self._receive(message))

    def close(self) -> None:
        if self.comm:
            tap.forget(self.model_id)
        super().close()

    def _receive(self, message: Json) -> None:
        background_loop().call_soon_threadsafe(self._answer, message, self._route)

    def _route(self, message: Json) -> None:
        self.send({"json": json.dumps(message)})  # ASCII, since text may hold half of a surrogate pair
