"""The days that a query names, and whether a question or a text is about time."""

import re
from calendar import monthrange
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta

from .english import MONTHS

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_ISO = re.compile(r"\b(?P<year>\d{4})-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b")
_SPELT = re.compile(
    rf"\b(?:(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?P<month>{_MONTH})\b\.?"
    r"(?: (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?,? ?(?P<year>\d{4})?",
    re.I | re.A,
)
_HINT = re.compile("|".join([r"\d", *(name[:3] for name in MONTHS)]))  # far quicker than those two
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_DAYS_AGO = {"today": (0, 0), "yesterday": (1, 1), "this week": (7, 0), "last week": (14, 1), "last month": (62, 1)}

ASKS_WHEN = re.compile(r"\s*(when|how long|(in |on )?(what|which) (year|month|week|day|date))\b", re.I)
TIME_WORDS = """
yesterday today tomorrow tonight ago last next week weekend month year recently
monday tuesday wednesday thursday friday saturday sunday
"""


def periods(query: str, years: Iterable[int]) -> list[tuple[date, date]]:
    """First and last days. A date with no year stands for that date in each of `years`."""
    for found in (*_ISO.finditer(query), *_SPELT.finditer(query)) if _HINT.search(query.lower()) else ():
        month, day, year = found["month"], found["day"] or found.groupdict().get("day_after"), found["year"]
        if not (day or year) and (len(month) == 3 and (month != "May" or not found.start())):
            continue  # a word or a name, such as "may" or "Jan"
        number = int(month) if month.isdigit() else [name[:3] for name in MONTHS].index(month[:3].lower()) + 1
        with suppress(ValueError):  # no such day
            return [_period(each, number, int(day or 0)) for each in ([int(year)] if year else years)]
    if named := _YEAR.search(query):
        return [(date(int(named[0]), 1, 1), date(int(named[0]), 12, 31))]
    today, lower = date.today(), query.lower()
    return [(today - timedelta(a), today - timedelta(b)) for words, (a, b) in _DAYS_AGO.items() if words in lower]


def _period(year: int, month: int, day: int) -> tuple[date, date]:
    return date(year, month, day or 1), date(year, month, day or monthrange(year, month)[1])
