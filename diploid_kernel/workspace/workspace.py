"""A namespace that the agent can look at and run code in. A notebook's adds IPython's ways to it."""

import ast
import inspect
import itertools
import linecache
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..job import Job
from ..lane import Lane
from ..masking import Masker, is_key_like, is_secret
from ..tools.tool import Result, Tool, ToolError
from ..tracebacks import format_error
from .awaiting import wait_for
from .capture import Capture
from .describe import picture, summary
from .tools import workspace_tools

_CODE_FLAGS = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
_LASTING = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.GeneratorExp)

_one_at_a_time = threading.RLock()  # capturing output is process-wide
_WAIT_FOR_OTHERS = 30  # seconds; the other code may itself be waiting for us
_runs = itertools.count(1)


@contextmanager
def _alone() -> Iterator[None]:
    if not _one_at_a_time.acquire(timeout=_WAIT_FOR_OTHERS):
        raise ToolError("Another agent's code is still running in this Python session. Try again later.")
    try:
        yield
    finally:
        _one_at_a_time.release()


class Workspace:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self._names: list[str] = []
        self._key_like: list[str] = []

    def variables(self) -> dict[str, Any]:
        """The user's own, oldest first."""
        hidden = self._hidden()
        return {
            name: value
            for name, value in self.namespace.copy().items()
            if type(name) is str
            and name[:1] != "_"
            and type(value) is not types.ModuleType
            and hidden.get(name, self) is not value
        }

    def holds(self, name: str) -> bool:
        """Whether the user has set this name, to anything at all."""
        return name in self.namespace and self._hidden().get(name, self) is not self.namespace[name]

    @property
    def own_file(self) -> Path | None:
        return None

    def cell_sources(self) -> Iterable[str]:
        return ()

    def listing(self, limit: int, containing: str = "") -> str:
        """Names, types and shapes, and no values."""
        variables = self.variables()
        names = [name for name in variables if containing.lower() in name.lower()] if containing else list(variables)
        lines = [f"{name[:80]}: {summary(variables[name])}" for name in names[-limit:]]
        return "\n".join([f"({len(names) - limit:,} older ones are left out)"] * (len(names) > limit) + lines)

    def secrets(self) -> dict[str, str]:
        """Called for every tool result, so only a changed set of names is searched again."""
        if (names := list(self.namespace)) != self._names:
            self._names, self._key_like = names, [name for name in names if type(name) is str and is_key_like(name)]
        values = ((name, self.namespace.get(name)) for name in self._key_like)
        return {name: value for name, value in values if type(value) is str and is_secret(name, value)}

    def tools(self) -> list[Tool]:
        return workspace_tools(self)

    def lane(self, chat: object) -> Lane:
        return Lane(chat)

    @property
    def has_panel(self) -> bool:
        """Whether a question that no cell shows would reach a person."""
        return False

    def last_active(self) -> float:
        """When the user's code last ran, as far as we can tell."""
        return 0

    def last_error(self) -> str:
        """The code and traceback of the cell before, if it failed."""
        return ""

    def executed_cell(self, number: int) -> str | None:
        return None

    def parse(self, code: str) -> ast.Module:
        try:
            return ast.parse(self._transformed(code), "<agent>")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ToolError("".join(traceback.format_exception_only(error))) from None

    def execute(self, code: str) -> Any:
        """Run code as a cell would, and return the value of its last line."""
        tree = ast.parse(source := self._transformed(code), "<agent>")
        # Only what it defines can need its source later, for a traceback or a digest.
        name = f"<agent-{next(_runs)}>" if any(isinstance(node, _LASTING) for node in ast.walk(tree)) else "<agent>"
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        last = tree.body[-1] if tree.body and not code.rstrip().endswith(";") else None
        pieces: list[tuple[Any, str]] = [(tree, "exec")]
        if isinstance(last, ast.Expr):
            pieces.append((ast.Expression(last.value), "eval"))
            tree.body.pop()
        value = None
        for compiled in [compile(piece, name, mode, _CODE_FLAGS, dont_inherit=True) for piece, mode in pieces]:
            value = eval(compiled, self.namespace)
            if compiled.co_flags & inspect.CO_COROUTINE:
                value = wait_for(value)
        return value

    def perform(self, work: Callable[[], Any], job: Job[Any], masker: Callable[[], Masker]) -> Result:
        """Do the work with its output captured. Whatever it raises becomes a failed result."""
        capture = Capture(lambda text: setattr(job, "progress", text))
        failure = ""
        with _alone(), capture.standard_streams(), self._displays(capture):
            try:
                with job.interruptible():
                    if (value := work()) is not None:
                        self._show(value, capture)
            except BaseException as error:
                failure = "\n".join(filter(None, (format_error(error), job.stop_reason)))
        if failure:
            capture.write(f"\n{failure}")
        return capture.result(masker(), failed=bool(failure))

    def _hidden(self) -> dict[str, Any]:
        return {}

    def _transformed(self, code: str) -> str:
        return code

    def _show(self, value: Any, capture: Capture) -> None:
        image = picture(value)
        capture.display({"text/plain": repr(value), **({"image/png": image} if image else {})})

    @contextmanager
    def _displays(self, capture: Capture) -> Iterator[None]:
        def figures() -> list[Any]:
            helpers = sys.modules.get("matplotlib._pylab_helpers")
            return [manager.canvas.figure for manager in helpers.Gcf.get_all_fig_managers()] if helpers else []

        before = figures()
        for figure in before:
            figure.stale = False  # until the code draws on it
        yield
        for figure in figures():
            if figure not in before or figure.stale:
                self._show(figure, capture)
