"""Commands that move between sessions, and stop or continue a turn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from ...errors import UsageError
from ...journal.session import Session
from ...journal.state import ChatState
from ...journal.turn import Turn
from ...wording import count, one_line
from ..report import Action, Report, Table
from ..request import Request
from .table import Call, command

if TYPE_CHECKING:
    from ..chat import Chat

T = TypeVar("T")

_DEEPEST = 6
CONTINUE = "Continue from where you were cut off. Check what is already done before you repeat any of it."


def numbered(things: Mapping[int, T], word: str, noun: str) -> T:
    if not word.isdecimal() or len(word) > 18 or int(word) not in things:
        raise UsageError(f"There is no {noun} {word}. See /sessions." if word else f"Name a {noun}; see /sessions.")
    return things[int(word)]


def start_session(chat: "Chat", base: Turn | None) -> int:
    number = max(chat.journal.state.sessions) + 1
    chat.journal.write({"type": "session", "session": number, "base": base.number if base else 0})
    return number


def _session_numbers(chat: "Chat") -> Iterable[str]:
    return map(str, chat.journal.state.sessions)


def _unsettled(chat: "Chat") -> Iterable[str]:
    return list(chat.journal.state.unsettled)


@command("new", waits=True, rerun="session")
async def new(call: Call) -> Report:
    """Start a session that knows none of the dialogue so far"""
    return Report(f"Session {start_session(call.chat, None)} has started, with a clean slate.")


@command("sessions")
async def sessions(call: Call) -> Report:
    """List this chat's sessions, as a tree of branches"""
    state = call.chat.journal.state
    rows, actions = [], []
    for session, depth in _tree(state):
        base, last = session.base, None if session.head is session.base else session.head
        origin = f"session {base.session}, turn {base.number}" if base else ""
        when = f"{datetime.fromtimestamp(last.at):%Y-%m-%d %H:%M}" if last else ""
        turns = f"{last.trail.turns - (base.trail.turns if base else 0)} (last: {last.number})" if last else "0"
        first = "" if session.first_asked is None else one_line(state.turns[session.first_asked].asked, 50)
        mark = "●" if session is state.session else ""
        label = f"{'· ' * min(depth - 1, _DEEPEST)}└ {session.number}" if depth else str(session.number)
        rows.append((mark, label, first, turns, when, origin))
        resume = [] if mark else [Action("Resume", f"/resume {session.number}")]
        actions.append([*resume, Action("Branch", f"/branch {session.number}")])
    header = ("", "Session", "First prompt", "Turns", "Last used", "Branch of")
    return Report(Table(rows, header, actions), controls=[Action("New session", "/new")], refresh="/sessions")


def _tree(state: ChatState) -> Iterator[tuple[Session, int]]:
    """Each session with its depth, below the one that it branched from."""
    branches = defaultdict(list)
    for session in reversed(state.sessions.values()):
        branches[session.base.session if session.base else 0].append(session)
    stack = [(session, 0) for session in branches[0]]
    while stack:
        yield (top := stack.pop())
        stack += [(branch, top[1] + 1) for branch in branches.pop(top[0].number, ())]


@command("resume", "SESSION", waits=True, complete=_session_numbers, rerun="session")
async def resume(call: Call) -> Report:
    """Return to an earlier session"""
    session = numbered(call.chat.journal.state.sessions, call.argument, "session")
    call.chat.journal.write({"type": "resume", "session": session.number})
    return Report(f"Back in session {session.number}, which has {count(session.trail.turns, 'turn')}.")


@command("branch", "[SESSION | turn N]", waits=True, complete=_session_numbers, rerun="session")
async def branch(call: Call) -> Report:
    """Start a session that shares the dialogue up to now, or up to a turn, and then goes its own way"""
    state = call.chat.journal.state
    match call.argument.lower().split():
        case []:
            base = state.session.head
        case ["turn", number]:
            base = numbered(state.turns, number, "turn")
        case _:
            base = numbered(state.sessions, call.argument, "session").head
    origin = f"turn {base.number} of session {base.session}" if base else "an empty session"
    return Report(f"Session {start_session(call.chat, base)} branches off from {origin}.")


@command("stop", "[ID]", rerun="shown", only_looks=lambda argument: not argument, complete=_unsettled)
async def stop(call: Call) -> Report:
    """Stop the running turn, and keep its reply so far; or stop a piece of background work"""
    if call.argument:
        work = call.chat.work.get(call.argument)
        await call.chat.work.stop(work, call.audience)
        return Report(f"{work.id} has ended ({work.status}).")
    if not (running := next(iter(call.chat.under_way), None)):
        return Report("Nothing is running.")
    running.stop()
    await running.finished.wait()
    if running.chat is not call.chat:
        return Report("The room's round has stopped.")
    return Report(f"Turn {running.turn.number} has stopped. /continue goes on from it.")


@command(
    "continue",
    "[ID [RESULT]]",
    rerun="shown",
    only_looks=lambda argument: not argument,
    complete=_unsettled,
    multiline=True,
)
async def continue_(call: Call) -> Report | Turn:
    """Go on from a turn that did not finish; or take up background work, or hand in a dispatch's result"""
    if call.argument:
        from ...work.resuming import take_up

        return await take_up(call)
    last = call.chat.journal.state.session.head
    if not last or not last.unfinished:
        return Report("There is no unfinished turn to continue.")
    return await call.chat.ask(continuation(call.chat), call.audience)


def continuation(chat: "Chat") -> Request:
    """It has the engine, model and type that the last turn was asked with, and no masks."""
    last = chat.journal.state.session.head
    assert last
    made_here = chat.last_request if last.is_current and last.number == chat.journal.state.last_turn else None
    old = made_here or Request(last.prompt, model=last.model if last.link == chat.target().engine.key else None)
    if not last.sent and not made_here and "[masked" in last.prompt:
        raise UsageError("That prompt was never sent, and a secret in it is masked in the journal. Ask it again.")
    images = [] if last.sent else last.images
    text, is_relayed = CONTINUE if last.sent else old.text, bool(last.work or last.sender)
    return Request(
        text, False, old.engine, old.model, old.output, images=images, is_relayed=is_relayed, begun_by=last.sender
    )
