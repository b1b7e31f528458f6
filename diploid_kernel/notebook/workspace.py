"""The workspace of an IPython shell: magics, rich output, and cells to read."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NoReturn

from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from jupyter_client.jsonutil import json_default

from ..lane import Lane
from ..rpc import Json
from ..tools.tool import Tool
from ..workspace.capture import Capture, replaced
from ..workspace.workspace import Workspace
from .cells import CellReader
from .editing import editor_of
from .history import history_of
from .host import kernel_of, notebook_of
from .main_thread import MainThread
from .page import page_of


class ShellWorkspace(Workspace):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell.user_ns)
        self._shell, self._history = shell, history_of(shell)
        self._cells = CellReader(shell)
        self._last_transformed = "", ""  # a call's code is read for its title and its inputs, and then run

    def tools(self) -> list[Tool]:
        return [*super().tools(), self._cells.tool(), *editor_of(self._shell).tools()]

    def lane(self, chat: object) -> Lane:
        return MainThread(chat, kernel) if (kernel := kernel_of(self._shell)) else Lane(chat)

    @property
    def has_panel(self) -> bool:
        return bool(kernel_of(self._shell)) and page_of(self._shell).is_there

    def last_active(self) -> float:
        return min(self._history.last_ended, time.time())

    def last_error(self) -> str:
        return "\n\n".join(self._history.last_error or ())

    @property
    def own_file(self) -> Path | None:
        return notebook_of(self._shell).path

    def cell_sources(self) -> Iterable[str]:
        return self._cells.sources()

    def executed_cell(self, number: int) -> str | None:
        return self._cells.executed(number)

    def _hidden(self) -> dict[str, Any]:
        return self._shell.user_ns_hidden

    def _transformed(self, code: str) -> str:
        # Not `shell.transform_cell`, whose automagic would make a shell command of what was approved as Python.
        if (last := self._last_transformed)[0] != code:
            last = self._last_transformed = code, self._shell.input_transformer_manager.transform_cell(code)
        return last[1]

    def _show(self, value: Any, capture: Capture) -> None:
        formatter: Any = self._shell.display_formatter
        if type(value) in (int, bool, str):  # which have no rich form worth a dozen look-ups
            capture.display({"text/plain": repr(value)})
        elif bundle := formatter.format(value)[0]:
            capture.display(_as_json(bundle))

    @contextmanager
    def _displays(self, capture: Capture) -> Iterator[None]:
        shell: Any = self._shell

        def print_traceback(kind: object, error: object, lines: list[str]) -> None:
            capture.write("\n".join(lines))

        pages = shell.payload_manager.read_payload()
        with ExitStack() as stack:
            stack.enter_context(shell.builtin_trap)
            stack.enter_context(replaced(shell, "display_pub", _Publisher(capture, shell.display_pub)))
            stack.enter_context(replaced(shell, "_showtraceback", print_traceback))
            if hasattr(shell, "ask_exit"):
                stack.enter_context(replaced(shell, "ask_exit", _exit))
            shell.events.trigger("pre_execute")
            yield
            shell.events.trigger("post_execute")  # which shows the figures
            for page in [payload for payload in pages if payload.get("source") == "page"]:
                capture.write(page["data"].get("text/plain", ""))
                pages.remove(page)


class _Publisher(DisplayPublisher):
    def __init__(self, capture: Capture, original: DisplayPublisher) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._capture, self.original = capture, original

    def publish(self, data: Json, metadata: Any = None, *legacy: Any, **options: Any) -> None:
        if not self._capture.applies:
            self.original.publish(data, metadata, **options)
            return
        display_id = (options.get("transient") or {}).get("display_id")
        self._capture.display(_as_json(data), display_id, update=options.get("update", False))

    def clear_output(self, wait: bool = False) -> None:
        if self._capture.applies:
            self._capture.clear()
        else:
            self.original.clear_output(wait)

    def __getattr__(self, name: str) -> Any:
        if name not in ("set_parent", "register_hook", "unregister_hook", "parent_header"):
            raise AttributeError(name)
        return getattr(self.original, name)


def _as_json(bundle: Json) -> Json:
    def encode(value: Any) -> Any:
        try:
            return json_default(value)
        except TypeError:
            return repr(value)

    return dict(json.loads(json.dumps(bundle, default=encode, skipkeys=True), parse_constant=str))


def _exit() -> NoReturn:
    raise SystemExit
