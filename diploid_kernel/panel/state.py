"""What the panel shows around the conversation: pickers, the meter, questions and problems."""

import re
from contextlib import suppress
from itertools import islice

from ..acp.engine import presets
from ..chat.chat import Chat
from ..chat.commands.engines import pickers
from ..chat.commands.sessions import CONTINUE
from ..chat.report import Action, Picker, Report
from ..errors import DiploidError, EngineError, LoginRequired, SettingsError, explained
from ..journal.session import Session, lineage
from ..journal.state import ChatState
from ..notebook import questions
from ..plugins.commands import board
from ..rpc import Json
from ..views.escape import revealed
from ..wording import money, one_line
from ..work.reports import listing

_MOST_SESSIONS = 50
_LOOK_BACK = 10  # turns, for a session's name
_QUOTE = re.compile(r"\A(> .*\n)+\n(?=\s*\S)")
_ENGINES = Action("See the engines", "/engines")


def setup(chat: Chat) -> Json:
    state, offered, welcome = chat.journal.state, [], None
    with suppress(DiploidError):  # starting the engine reports it
        offered, welcome = pickers(chat), _welcome(chat)
    return {
        "pickers": Report(controls=offered).live()["blocks"],
        "session": Report(controls=[_sessions(state)]).live()["blocks"][0],
        "meter": _meter(state.session),
        "welcome": welcome,
        "boards": _boards(chat),
    }


def open_questions() -> list[Json]:
    return [
        {"id": key, "title": revealed(q.title), "detail": revealed(q.detail), "tool": q.tool, "always": q.always}
        for key, q in questions.waiting.copy().items()
    ]


def problem(error: Exception, chat: Chat) -> Json:
    """What went wrong, with buttons for the way out."""
    actions = []
    if isinstance(error, LoginRequired):
        actions = [Action("Log in", "/login")]
    elif isinstance(error, SettingsError) and chat.settings.withheld:
        actions = [Action("Review and trust", "/trust")]
    if isinstance(error, EngineError):
        actions += [Action("Try again", "/restart"), _ENGINES]
    return {"text": chat.masker().text(explained(error)), "actions": Report(controls=actions).live()["blocks"]}


def _boards(chat: Chat) -> list[Json]:
    plugins = (each for each in chat.plugins.registry.loaded.values() if each.has_view)
    boards = [{"name": each.name, "note": "", "report": Report(*board(chat, each)).live()} for each in plugins]
    if pending := [work for work in chat.journal.state.unsettled.values() if not work.plan and work.kind != "continue"]:
        report = listing(pending, chat.work, "").live()
        boards.append({"name": "Background work", "note": str(len(pending)), "report": report})
    for bridge in chat.hub.bridges.values() if chat.hub else ():
        boards.append({"name": bridge.title, "note": bridge.status(), "report": bridge.board().live()})
    return boards


def _welcome(chat: Chat) -> Json | None:
    if not (hint := chat.target().engine.hint):
        return None
    advice = [engine.install_advice for engine in presets().values() if engine.lacks_adapter]
    return {"text": "\n".join([hint, *advice]), "actions": Report(controls=[_ENGINES]).live()["blocks"]}


def _sessions(state: ChatState) -> Picker:
    def name(session: Session) -> str:
        """The last thing that a person asked in it."""
        for turn in islice(lineage(session.head, until=session.base), _LOOK_BACK):
            if not turn.work and turn.prompt != CONTINUE:
                return one_line(_QUOTE.sub("", turn.asked), 40)
        if session.head is not session.base:
            return "Background work"
        return f"Branch of turn {session.base.number}" if session.base else "New session"

    listed = [*islice(reversed(state.sessions.values()), _MOST_SESSIONS), state.session]
    names = {str(each.number): f"{each.number} · {name(each)}" for each in listed}
    return Picker("Session", "/resume", str(state.session.number), names)


def _meter(session: Session) -> Json:
    trail = session.trail
    context = trail.context and dict(zip(("used", "size"), trail.context, strict=True))
    words = (money(amount, currency) for currency, amount in trail.costs.items())
    return {"context": context, "cost": ", ".join(words)}
