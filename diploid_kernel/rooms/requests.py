"""A person's act as a request to a room's chat, from Python or from typed words."""

from collections.abc import Iterable
from dataclasses import replace

from ..chat.commands import is_command, parts
from ..chat.request import Request
from ..errors import UsageError, suggest
from ..journal.act import Act
from ..settings.values import texts
from ..views.speech import deed

NUMBERED = ("reply", "approve", "reject")
VERBS = ("ask", "say", *NUMBERED, "interrupt", "compact")
COMMANDS = ("new", "sessions", "resume", "branch")


def request_for(act: Act) -> Request:
    if not isinstance(act.text, str) or type(act.about) is not int:
        raise UsageError("An act's text is text, and it names another act by its number.")
    if act.kind in ("say", "request", "reply") and not act.text.strip():
        raise UsageError("The message is empty.")
    return Request(act.text if act.text.strip() else deed(act), act=act)


def cell_request(request: Request, to: str) -> Request:
    """A cell's body is a question, an act such as `/approve 7`, or a command for the room's sessions."""
    verb, words = parts(request.text) if is_command(request.text) else ("", "")
    if verb.lower() in VERBS:
        act = typed_act(verb.lower(), words, texts(to))
    elif request.is_command and verb.lower() in COMMANDS:
        return request
    elif request.is_command:
        known = (f"/{each}" for each in (*VERBS, *COMMANDS))
        raise UsageError(f"A room has no /{verb}. {suggest(f'/{verb}', known)}")
    else:
        act = Act("request", request.text, tuple(texts(to)))
    return replace(request, text=request_for(act).text, is_command=False, act=act)


def typed_act(verb: str, words: str, to: Iterable[str] = ()) -> Act:
    first, rest, *_ = [*words.split(None, 1), "", ""]
    if verb in NUMBERED:
        if not (number := first.removeprefix("#")).isdecimal() or len(number) > 12:
            raise UsageError(f"{verb} needs the number of an act, as the room shows it: {verb} 7")
        return Act(verb, rest, about=int(number))
    if verb == "compact":
        return Act("summary", rest, (first,))
    return Act("request" if verb == "ask" else verb, words, tuple(to))
