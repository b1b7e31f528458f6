"""What each seat may read."""

from collections.abc import Callable, Iterator

from ..errors import UsageError
from ..journal.act import Act
from .functions import is_yes
from .state import RoomState

View = Callable[[Act], bool]  # whether a seat reads an act that has taken effect, and is neither from nor to it

VIEWS: dict[str, View] = {"full": lambda act: True, "public": lambda act: not act.to, "addressed": lambda act: False}

_PRIVATE = ("approve", "reject", "rejection", "summary")  # they may quote what is held, or what others cannot read


def may_read(act: Act, name: str, view: View) -> bool:
    if act.ruling in ("held", "refused") or act.sender == name:
        return act.sender == name and act.ruling != "released"
    if act.kind in _PRIVATE:
        return name in act.to and act.kind != "summary"
    try:
        return name in act.to or act.kind in ("join", "leave") or is_yes(view(act))
    except Exception as error:
        raise UsageError(f"The view of {name} has failed on #{act.number}: {error!r}. Correct its function.") from None


def newest_first(state: RoomState, name: str, view: View, since: int = 0) -> Iterator[Act]:
    """The seat's view of the log from `since` on. A summary stands for all that came before it."""
    summary = state.summaries.get(name)
    start = max(since, summary.about if summary else 0)
    newest = (state.log[index] for index in range(len(state.log) - 1, start - 1, -1))
    yield from (act for act in newest if may_read(act, name, view))
    if summary and not since:
        yield summary
