"""Turns ranked entries into hits, in which a correction outranks what it corrects."""

from collections.abc import Iterator
from datetime import date
from functools import cache

from . import dates
from .english import STOP_WORDS
from .index import Entry, Index
from .record import Hit, Record
from .terms import keywords, terms

_COMPARED = 20  # how many of the best records are compared with each other
_STATEMENT = 400  # characters; a longer text is not one statement
_ALIKE = 0.5  # the share of the shorter one's terms that two statements of one thing have in common
_STEP = 0.001


def hits(index: Index, ranked: list[tuple[float, Entry]], query: str, limit: int) -> list[Hit]:
    ranked = ranked[: max(limit, _COMPARED)]
    at = index.at(entry.place for _, entry in ranked)
    records = {record.id: record for record in at.values()}
    scores = {at[entry.place].id: score for score, entry in ranked}
    oldest_first = sorted((entry for _, entry in ranked[:_COMPARED]), key=lambda entry: (entry.at, entry.serial))
    for old, new in _restatements([(entry, at[entry.place]) for entry in oldest_first], query):
        scores[new] = max(scores[new], scores[old] + _STEP)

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


def _restatements(oldest_first: list[tuple[Entry, Record]], query: str) -> Iterator[tuple[str, str]]:
    """The ids of each older and newer statement of what seems to be one thing."""
    asked = set(keywords(query[:_STATEMENT]))
    # Whoever asks about a past day wants what was said then.
    periods = dates.periods(query[:_STATEMENT], {record.when.year for _, record in oldest_first})
    earlier: dict[str, set[str]] = {}
    ends: dict[str, date] = {}
    for entry, record in oldest_first:
        if len(record.text) > _STATEMENT:
            continue
        day = record.when.date()
        ends[record.id] = next((last for first, last in periods if first <= day <= last), date.max)
        words = set(entry.terms.split()).difference(*map(terms, record.tags)) - _idle_terms()
        shares = {id: len(old & words) / (min(len(old), len(words)) or 1) for id, old in earlier.items()}
        if (most := max(shares.values(), default=0)) >= _ALIKE:
            # One that says it is a correction need not match the query as well as the nearest older one does.
            nearest = most if entry.revises else None
            for id, share in shares.items():
                if share >= _ALIKE and day <= ends[id] and (share == nearest or asked & earlier[id] <= words):
                    yield id, record.id
        earlier[record.id] = words


@cache
def _idle_terms() -> frozenset[str]:
    return frozenset(terms(" ".join(STOP_WORDS))).union(terms("correction update actually instead longer now"))
