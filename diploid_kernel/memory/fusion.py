"""Merges the local ranking with Hindsight's, whose scores cannot be compared, by reciprocal rank."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

K = TypeVar("K", bound=Hashable)


def fuse(*rankings: Iterable[K]) -> dict[K, float]:
    """Best first, and of equals the one from the first ranking."""
    scores: dict[K, float] = defaultdict(float)
    for ranking in rankings:
        for position, key in enumerate(ranking):
            scores[key] += 10 / (10 + position)
    return dict(sorted(scores.items(), key=lambda item: -item[1]))
