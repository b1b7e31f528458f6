"""Which records bear on a message enough to be added to a turn unasked. It runs on every turn, so it does little."""

from functools import cache
from math import sqrt

from .english import COMMON_WORDS
from .index import Entry, Index
from .terms import keywords, terms

_ENDS = 600  # characters; a long prompt asks at its start or its end, with pasted material between
_MOST_TERMS = 12
_POSTINGS = 100


def bearing_on(index: Index, message: str, limit: int) -> list[tuple[float, Entry]]:
    words = keywords(message if len(message) <= 2 * _ENDS else f"{message[:_ENDS]} {message[-_ENDS:]}")
    counts = index.counts(words)
    weights = {word: _weight(word, count > 10 + index.size / 10) for word, count in counts.items()}
    is_question = message.rstrip().endswith(("?", "？"))
    if sum(weights.values()) < 1 and not (is_question and len(counts) == len(words) > 0):
        return []
    telling = sorted(counts, key=lambda word: -weights[word])[:_MOST_TERMS]
    places = index.matches({word: counts[word] for word in telling}, limit + 4, _POSTINGS)
    size, found = sum(map(_weight, words)), []
    for entry in index.entries(set(places)):
        shared = [weight for word, weight in weights.items() if f" {word} " in entry.terms]
        # The longer both texts are, the more they share by chance. About half of a record's terms are keywords.
        needed = max(1, sqrt(min(size, entry.terms.count(" ") / 2)) / 2)
        if sum(shared) >= needed or (is_question and len(shared) == len(words)):
            found.append((sum(shared) + 1 / (2 + places.index(entry.place)) / 2, entry))
    return sorted(found, reverse=True)


def _weight(word: str, is_frequent: bool = False) -> float:
    if len(word) == 1 or (len(word) == 2 and word.isdigit()):
        return 0.2
    return 0.5 if is_frequent or word in _common_terms() else 1


@cache
def _common_terms() -> frozenset[str]:
    return frozenset(terms(COMMON_WORDS))
