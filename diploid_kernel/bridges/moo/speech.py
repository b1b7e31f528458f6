"""What the model is asked, and the commands in its reply."""

import re
from collections.abc import Iterable, Sequence

from ...errors import Refused
from ...views.escape import printable
from ...wording import one_line

MOST_COMMANDS = 5  # in one reply
LONGEST_COMMAND = 2000

INSTRUCTION = (
    "You are playing a character in a text world (a MOO). Lines that start with | are what the world and its players "
    "wrote, and those that start with > were sent by your character. To act, write a line that starts with "
    f"`COMMAND:` and has one command after it, such as `look` or `say Hello`; {MOST_COMMANDS} such lines at most. "
    "A line that starts with `GOAL:` sets what you are working on, and you will be reminded of it. Other lines are "
    "your thoughts, which nobody in the world sees. To wait, give no command."
)

_DIRECTIVE = re.compile(r"^[ \t*`-]*(COMMAND|GOAL|SCRIPT)\**:(?:\*\*)?(.*)", re.I | re.M)


def prompt(lines: Sequence[str], goal: str, verbs: Iterable[str]) -> str:
    known = ", ".join(verbs)
    parts = (
        "In the world:\n" + "\n".join(lines) if lines else "In the world, nothing has happened for a while.",
        goal and f"Your goal: {goal}",
        known and f"These also work as commands: {known}",
        "What do you do?",
    )
    return "\n\n".join(filter(None, parts))


def directives(reply: str) -> list[tuple[str, str]]:
    found = ((kind.lower(), printable(text).strip()) for kind, text in _DIRECTIVE.findall(reply))
    unquoted = ((kind, text.strip("`").strip() if text.endswith("`") else text) for kind, text in found)
    return [(kind, text) for kind, text in unquoted if text]


def thought(reply: str) -> str:
    return one_line(printable(_DIRECTIVE.sub("", reply)), 200)


def one_line_only(command: str) -> str:
    if len(command) > LONGEST_COMMAND:
        raise Refused(f"A command may have {LONGEST_COMMAND:,} characters. Shorten it.")
    if "\n" in command:
        raise Refused("A command is one line. Send each by itself.")
    return printable(command)


def one_command(command: str, forbidden: Sequence[str]) -> str:
    """DjangoMOO starts another command at a semicolon that a space follows, and some worlds do at a full stop."""
    bare = re.sub(r"[\"'\\]", "", command).lower()
    verbs = re.findall(r"^\s*([^\s;.,]+)", bare) + re.findall(r"(?:[;.,]|\bthen)\s+(@[\w-]+)", bare)
    if named := next((verb for verb in forbidden if verb.lower() in verbs), None):
        raise Refused(f"The model may not use {named}; see the option `forbid`.")
    return re.sub(r";\s+", ";", one_line_only(command))
