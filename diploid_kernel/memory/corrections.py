"""Turns ranked entries into hits, in which a correction outranks what it corrects."""

from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

from . import dates
from .english import STOP_WORDS
from .index import Index
from .indexer import Entry
from .record import Hit, Record
from .terms import keywords, terms

_COMPARED = 20  # how many of the best records are compared with each other
_STATEMENT = 400  # characters; a longer text is not one statement
_ALIKE = 0.5  # the share of the shorter one's terms that two statements of one thing have in common
_STEP = 0.001


class _Statement(NamedTuple):
    id: str
    day: date
    revises: bool
    gist: frozenset[str]


def hits(index: Index, ranked: list[tuple[float, Entry]], query: str, limit: int) -> list[Hit]:
    """`ranked` may be in any order. Of equals, the newest comes first."""
    ranked = sorted(ranked, key=lambda pair: (pair[0], pair[1].at, pair[1].serial), reverse=True)
    del ranked[max(limit, _COMPARED) :]
    at = {place: record for place, (_, record) in index.at([entry.place for _, entry in ranked]).items()}
    records = {record.id: record for record in at.values()}
    scores = {at[entry.place].id: score for score, entry in ranked}
    _lift_restatements([(entry, at[entry.place]) for _, entry in ranked[:_COMPARED]], scores, query[:_STATEMENT])

    corrected_by: dict[str, str] = {}
    lifted = list(records) if index.has_corrections else []
    for _ in range(100):  # a file edited by hand could hold a circle
        if not (found := lifted and index.records("corrects IN (SELECT value FROM json_each(?))", lifted)):
            break
        for record in found:
            records[record.id], corrected_by[str(record.corrects)] = record, record.id
            above = scores[str(record.corrects)] + _STEP
            scores[record.id] = max(scores.get(record.id, above), above)
        lifted = [record.id for record in found]
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:limit]
    return [Hit(**vars(records[id]), score=scores[id], corrected_by=corrected_by.get(id)) for id in best]


def latest(index: Index, record: Record) -> Record:
    """The end of a record's chain of corrections."""
    seen = {record.id}
    while (found := index.records("corrects = ? ORDER BY serial DESC", record.id)) and found[0].id not in seen:
        seen.add((record := found[0]).id)
    return record


def _lift_restatements(found: list[tuple[Entry, Record]], scores: dict[str, float], query: str) -> None:
    """Put a newer statement of what seems to be the same thing just above the older one."""
    oldest_first = sorted(found, key=lambda pair: (pair[0].at, pair[0].serial))
    statements = [
        _Statement(record.id, record.when.date(), entry.revises, _gist(entry.terms, record.tags))
        for entry, record in oldest_first
        if len(record.text) <= _STATEMENT
    ]
    days = {statement.day for statement in statements}
    asked, periods = set(keywords(query)), dates.periods(query, {day.year for day in days}) if len(days) > 1 else []
    for position, new in enumerate(statements):
        earlier = statements[:position]
        for old in earlier:
            if scores[old.id] <= scores[new.id]:
                continue
            # One that says it is a correction need not match the query as well as the nearest older one does.
            matches = asked & old.gist <= new.gist
            if not (matches or new.revises) or (share := _share(old, new)) < _ALIKE:
                continue
            if any(first <= old.day <= last < new.day for first, last in periods):
                continue  # whoever asks about a past day wants what was said then
            if matches or all(_share(other, new) <= share for other in earlier):
                scores[new.id] = scores[old.id] + _STEP


def _share(one: _Statement, other: _Statement) -> float:
    return len(one.gist & other.gist) / (min(len(one.gist), len(other.gist)) or 1)


@lru_cache(maxsize=500)
def _gist(spaced: str, tags: tuple[str, ...]) -> frozenset[str]:
    return frozenset(spaced.split()).difference(*map(terms, tags)) - _idle_terms()


@cache
def _idle_terms() -> frozenset[str]:
    return frozenset(terms(" ".join(STOP_WORDS))).union(terms("correction update actually instead longer now"))
