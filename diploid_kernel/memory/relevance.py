"""Which records bear on a message enough to be added to a turn unasked. It runs on every turn, so it does little."""

import re
from functools import cache
from math import sqrt

from .english import COMMON_WORDS
from .index import Index
from .indexer import Entry
from .terms import keywords, terms

_ENDS = 600  # characters; a long prompt asks at its start or its end, with pasted material between
_MOST_TERMS = 12
_POSTINGS = 400
_PERSONAL = re.compile(r"\bwh(at|ich|ere|o)\b.*\b(my|our|i|we)\b", re.I)


def bearing_on(index: Index, message: str, limit: int) -> list[tuple[float, Entry]]:
    words = _asked(message)
    counts = index.counts(words)
    weights = {word: _weight(word, count > 10 + index.size / 10) for word, count in counts.items()}
    # Common words will do if they are all that was asked: "which model do we use?", "what is my name?".
    may_be_whole = len(counts) == len(words) >= (1 if _PERSONAL.search(message[:_ENDS]) else 2)
    if sum(weights.values()) < 1 and not may_be_whole:
        return []
    evidence, room = dict[int, float](), _POSTINGS
    for word in sorted(counts, key=lambda word: weights[word] < 1)[:_MOST_TERMS]:  # and then the rarest first
        if counts[word] <= room or not evidence:
            weight = weights[word] + 0.1 / counts[word]  # rarity settles ties
            places = index.holders(word, _POSTINGS)
            both = {place: evidence[place] + weight for place in evidence.keys() & places}
            evidence |= dict.fromkeys(places, weight)
            evidence |= both
            room -= counts[word]
    best = sorted(evidence, key=evidence.__getitem__, reverse=True)[: limit + 2]
    spaced = {f" {word} ": weight for word, weight in weights.items()}
    size, found = sum(map(_weight, words)), []
    for entry, _ in index.at(best).values():
        shared = [weight for word, weight in spaced.items() if word in entry.terms]
        # The longer both texts are, the more they share by chance. About half of a record's terms are keywords.
        needed = max(1, sqrt(min(size, entry.terms.count(" ") / 2)) / 2)
        if sum(shared) >= needed or (may_be_whole and len(shared) == len(words)):
            found.append((sum(shared) + evidence[entry.place] / 100, entry))
    return found


def promoted_for(index: Index, message: str) -> list[str]:
    weights = {f" {word} ": _weight(word) + 1 / count for word, count in index.counts(_asked(message)).items()}
    facts = index.rows("SELECT id, terms FROM records WHERE promoted ORDER BY serial DESC")
    facts.sort(key=lambda fact: -sum(weight for word, weight in weights.items() if word in fact[1]))
    return [id for id, _ in facts]


def _asked(message: str) -> list[str]:
    return keywords(message if len(message) <= 2 * _ENDS else f"{message[:_ENDS]} {message[-_ENDS:]}")


def _weight(word: str, is_frequent: bool = False) -> float:
    if len(word) == 1 or (len(word) == 2 and word.isdigit()):
        return 0.2
    return 0.4 if is_frequent or word in _common_terms() else 1


@cache
def _common_terms() -> frozenset[str]:
    return frozenset(terms(COMMON_WORDS))
