"""Orders records for a query. FTS5 proposes candidates, and each is scored with its neighbours, date and label."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cache
from math import log
from operator import itemgetter, mul
from typing import NamedTuple

from . import dates
from .index import Index, tagged
from .indexer import THREAD_BITS, Entry
from .terms import keywords, terms

_SEEDS = 80
_MOST_TERMS = 32
_K1, _B = 1.2, 0.5
# How much of a record's terms count for the record so many places later. A reply needs what it replies to.
_REACH = {0: 1.0, 1: 0.5, 2: 0.3, -1: 0.3, -2: 0.15}
_AFTERMATH = timedelta(7)  # people speak of a day in the days after it

# The weights of a log-linear model, by signal. benchmarks/rig/fit_ranking.py fits them.
BY_WORDS = {"words": 5.2, "date": 2.0, "thread": 3.0, "asks": -0.5, "label": 2.6, "length": 1.0, "tells time": 2.3}
WITH_MEANING = {"words": 2.5, "date": 1.6, "thread": 2.2, "asks": -0.5, "label": 2.6, "length": 1.0, "tells time": 2.1}
WITH_MEANING |= {"meaning": 0.6, "meaning of next": 0.5}


class Likeness(NamedTuple):
    """What an embedding model makes of a query."""

    nearest: list[int]
    of: Callable[[int], float]  # in standard deviations above the mean, and 0 for a place with no record


def rank(
    index: Index, query: str, limit: int, tags: tuple[str, ...], likeness: Likeness | None
) -> list[tuple[float, Entry]]:
    weights = (WITH_MEANING if likeness else BY_WORDS).values()
    found = candidates(index, query, limit, tags, likeness)
    ranked = [(sum(map(mul, weights, signals)), entry) for signals, entry in found]
    return sorted(ranked, key=itemgetter(0), reverse=True)


def candidates(
    index: Index, query: str, limit: int, tags: tuple[str, ...], likeness: Likeness | None
) -> Iterator[tuple[list[float], Entry]]:
    """Each with its signals, in the order of the weights."""
    counts = _known_terms(index, query)
    days, dated = _days(index, query, tags)
    seeds = index.matches(counts, max(_SEEDS, limit), tags) + (likeness.nearest if likeness else [])
    entries = index.entries({seed + step for seed in seeds for step in _REACH}.union(dated))
    words = _bm25(index, counts, entries)
    threads: dict[int, float] = defaultdict(float)
    for place, score in words.items():
        threads[place >> THREAD_BITS] = max(threads[place >> THREAD_BITS], score)
    if tags:
        among = "place IN (SELECT value FROM json_each(?))"
        kept = set(index.places(f"{among} {tagged('records.place', tags)}", [e.place for e in entries], *tags))
        entries = [entry for entry in entries if entry.place in kept]

    # In dialogue, short turns are mostly courtesies. That orders them among themselves, and not against notes.
    lengths = {entry.place: log(min(max(entry.terms.count(" ") - 1, 10), 40)) for entry in entries if entry.in_thread}
    usual = sum(lengths.values()) / (len(lengths) or 1)
    asks_when = bool(dates.ASKS_WHEN.match(query))
    for entry in entries:
        place, on_date = entry.place, days.get(entry.day, 0)
        if not (place in words or on_date or likeness):
            continue
        signals = [
            words.get(place, 0),
            on_date,
            threads[place >> THREAD_BITS],
            entry.asks,
            any(word in counts for word in entry.label.split()),
            lengths.get(place, usual) - usual,
            asks_when and not _time_terms().isdisjoint(entry.terms.split()),
        ]
        if likeness:  # a record is embedded with the one before it, so it is also part of the next one's vector
            before, own, after = map(likeness.of, (place - 1, place, place + 1))
            signals += own, after if before or after else own
        yield signals, entry


def without_labels(index: Index, query: str) -> str:
    """A speaker's name makes every turn of theirs look alike to an embedding model, and is scored on its own."""
    words = query.split()[:200]
    stems = [" ".join(terms(word)) for word in words]
    is_frequent = "SELECT 1 FROM records WHERE label = value AND label != '' LIMIT 1 OFFSET 9"
    labels = {label for (label,) in index.rows(f"SELECT value FROM json_each(?) WHERE EXISTS ({is_frequent})", stems)}
    return " ".join(word for word, stem in zip(words, stems, strict=True) if stem not in labels) or query


def _known_terms(index: Index, query: str) -> dict[str, int]:
    words = keywords(query) or terms(query)
    counts = index.counts(words)
    starts = [word for word in words[:_MOST_TERMS] if word not in counts and len(word) >= 4]
    if longer := [term for start in starts for term in index.completions(start)]:
        counts = index.counts([*counts, *longer])
    return dict(list(counts.items())[:_MOST_TERMS])


def _bm25(index: Index, counts: dict[str, int], entries: list[Entry]) -> dict[int, float]:
    """BM25F, with a record's neighbours as its other fields. The best score is 1."""
    average = index.total_terms / max(index.size, 1) or 1
    norms = [1 - _B + _B * (entry.terms.count(" ") - 1) / average for entry in entries]
    scores: dict[int, float] = defaultdict(float)
    for word, count in counts.items():
        spaced, frequencies = f" {word} ", defaultdict[int, float](float)
        for entry, norm in zip(entries, norms, strict=True):
            if spaced in entry.terms:
                frequency = entry.terms.count(spaced) / norm
                for step, share in _REACH.items():
                    frequencies[entry.place + step] += share * frequency
        rarity = log(1 + (index.size - count + 0.5) / (count + 0.5))
        for place, frequency in frequencies.items():
            scores[place] += rarity * frequency / (frequency + _K1)
    found = {entry.place: scores[entry.place] for entry in entries if entry.place in scores}
    best = max(found.values(), default=1)
    return {place: score / best for place, score in found.items()}


def _days(index: Index, query: str, tags: tuple[str, ...]) -> tuple[dict[str, float], list[int]]:
    """How much it says that a record is of each day that the query names, and some places of those days."""
    ((first, last),) = index.rows("SELECT (SELECT min(day) FROM records), (SELECT max(day) FROM records)")
    shares, total, places = {}, 0, []
    for start, end in dates.periods(query, range(int(first[:4]), int(last[:4]) + 1)[-10:]) if first else ():
        span = start.isoformat(), (min(end, date.max - _AFTERMATH) + _AFTERMATH).isoformat()
        for day, count in index.rows("SELECT day, count(*) FROM records WHERE day BETWEEN ? AND ? GROUP BY 1", *span):
            shares[day], total = 1 if day <= end.isoformat() else 0.6, total + count
        within = f"day BETWEEN ? AND ? {tagged('records.place', tags)} ORDER BY day LIMIT ?"
        places += index.places(within, *span, *tags, _SEEDS)
    return {day: share * log(1 + index.size / (1 + total)) for day, share in shares.items()}, places


@cache
def _time_terms() -> frozenset[str]:
    return frozenset(terms(dates.TIME_WORDS)).union(map(str, range(1950, 2100)))
