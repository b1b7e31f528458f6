"""Waits for work that is not ours: a future, a thread, a process or a function."""

import contextvars
import inspect
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..chat.request import Audience, Request
from ..errors import UsageError
from ..loop import background_loop
from ..tracebacks import format_error
from ..workspace.describe import describe
from .live import Live

if TYPE_CHECKING:
    from .work import Background


def waiter(thing: Any) -> Callable[[], Any]:
    """A function that blocks until the thing is done, and gives its result. Call this where the user's code runs."""
    if hasattr(thing, "add_done_callback"):
        done = threading.Event()
        thing.add_done_callback(lambda _: done.set())
        return lambda: done.wait() and thing.result()
    if hasattr(thing, "returncode") and hasattr(thing, "poll"):
        return lambda: _exited(thing.wait())
    if hasattr(thing, "is_alive") and hasattr(thing, "join"):
        return lambda: thing.join() or _exited(getattr(thing, "exitcode", 0))
    if callable(thing) and not isinstance(thing, type) and not inspect.iscoroutinefunction(thing):
        function: Callable[[], Any] = thing
        return function
    kinds = "a future, a task, a thread, a process, or a function that takes no arguments"
    raise UsageError(f"A {type(thing).__name__} cannot be waited for. Give {kinds}.")


def watch(thing: object, wait: Callable[[], Any], message: str, origin: Audience, background: "Background") -> Live:
    live = background.add("dispatch", Request(message), origin, watches=True)
    live.watched = thing

    def finish(status: str, result: str) -> None:
        if background.live.get((live.journal, live.work.id)) is live and live.work.is_open:
            background.update(live, status=status, result=result)

    def run() -> None:
        try:
            value = wait()
            ending = (
                "finished",
                "It has ended." if value is None else value if isinstance(value, str) else describe(value).text,
            )
        except BaseException as error:  # also the interrupt that ended a future
            ending = "failed", format_error(error)
        background_loop().call_soon_threadsafe(finish, *ending)

    # By the context, a kernel knows in which cell to show what a function prints.
    threading.Thread(target=contextvars.copy_context().run, args=[run], name=live.work.id, daemon=True).start()
    return live


def _exited(status: int) -> Any:
    if status:
        raise ChildProcessError(f"it exited with status {status}")
