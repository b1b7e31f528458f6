"""When a wake is due."""

import re
import time
from datetime import datetime
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..journal.work import Work
from ..rpc import Json
from ..wording import duration

if TYPE_CHECKING:
    from ..chat.chat import Chat

LONGEST_DELAY = 366 * 86400
_IDLE = 30.0
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"\d{1,9}(?:\.\d+)?"
_SPELLINGS = ("d(?:ays?)?", "h(?:(?:ou)?rs?)?", "m(?:in(?:ute)?s?)?", "s(?:ec(?:ond)?s?)?")
_AMOUNT = rf"({_NUMBER})\s?({'|'.join(_SPELLINGS)})(?![a-z])"
# The largest unit comes first, so the message in `10m 5 days are left` keeps its start.
_SPAN = f"(?={_AMOUNT})" + "".join(rf"(?:{_NUMBER}\s?{unit}(?![a-z])\s?)?" for unit in _SPELLINGS)
_WHEN = re.compile(
    rf"""(?: cron\s+(?:["'](?P<quoted>[^"']*)["'] | (?P<cron>(?:\S+\s+){{4}}\S+))
           | at\s+(?P<at>\d\d?:\d\d)
           | (?P<idle>(?:when\s+)?idle)(?:\s+(?:for\s+)?(?P<quiet>{_SPAN}))?
           | (?:in\s+|after\s+|(?P<every>every)\s+)?(?P<span>{_SPAN})
        )(?:(?<=\s)|\s+|$)(?P<message>.*)""",
    re.X | re.I | re.S,
)


def seconds(text: str) -> float:
    """Of a span such as 1h30m, or of a bare number."""
    if not re.fullmatch(f"{_SPAN}|{_NUMBER}", text.strip(), re.I):
        raise UsageError(f"{text} is no span of time. Write it as 90s, 10m or 1h30m.")
    amounts = re.findall(_AMOUNT, text, re.I)
    total = sum(float(number) * _UNITS[unit[0].lower()] for number, unit in amounts) if amounts else float(text)
    if not 0 < total <= LONGEST_DELAY:
        raise UsageError("A span of time must be above zero, and at most a year.")
    return total


def parse(argument: str) -> tuple[Json, str]:
    """A wake's fields, and its message."""
    if not (found := _WHEN.fullmatch(argument)) or not found["message"].strip():
        raise UsageError(
            'Use /wake WHEN MESSAGE, with a WHEN such as 10m, every 1h, at 17:30, idle or cron "0 9 * * 1-5".'
        )
    if found["idle"]:
        fields: Json = {"idle": seconds(found["quiet"]) if found["quiet"] else _IDLE}
    elif found["span"]:
        span = seconds(found["span"])
        fields = {"due": time.time() + span, **({"every": span} if found["every"] else {})}
    elif found["at"]:
        fields = {"due": _next_by_cron(" ".join([*reversed(found["at"].split(":")), "* * *"]))}
    else:
        cron = " ".join((found["quoted"] or found["cron"] or "").split())
        fields = {"cron": cron, "due": _next_by_cron(cron)}
    return fields, found["message"].strip()


def is_due(work: Work, chat: "Chat") -> bool:
    if not work.idle:
        return work.due <= time.time()
    active = max(work.at, chat.last_active, chat.workspace.last_active() if chat.workspace else 0)
    return time.time() - active >= work.idle


def next_time(work: Work) -> float | None:
    """None for a wake that does not repeat. Times that were missed are not made up for."""
    return _next_by_cron(work.cron) if work.cron else time.time() + work.every if work.every else None


def describe(work: Work) -> str:
    if work.idle:
        return f"when idle for {duration(work.idle)}"
    rhythm = f"cron {work.cron}, next " if work.cron else f"every {duration(work.every)}, next " if work.every else ""
    return f"{rhythm}at {datetime.fromtimestamp(work.due):%Y-%m-%d %H:%M:%S}"


def _next_by_cron(expression: str) -> float:
    from cronsim import CronSim, CronSimError

    try:
        return next(CronSim(expression, datetime.now())).timestamp()
    except (CronSimError, StopIteration, ValueError) as error:
        raise UsageError(f"{expression} is no time that will come ({error}). A cron line has five fields.") from None
