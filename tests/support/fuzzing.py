"""Odd inputs. The suite tries a few fixed ones; FUZZ=100 tries 100 times as many, and other ones each time."""

import copy
import os

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

EFFORT = int(os.environ.get("FUZZ", "1"))
ODD_TEXTS = [
    "",
    " ",
    "\0",
    "\ud800",
    "é",
    "²",
    "٣",
    "-1",
    "1e999",
    "nan",
    "9" * 5000,
    "'",
    '"',
    "~nobody",
    "\n",
    "x" * 300,
]
ODD_VALUES = [None, True, 0, -1, 1.5, 10**400, 1e308, float("nan"), float("inf"), [], {}, [[]], [{}], [1], {"a": 1}]

odd_values = st.sampled_from([*ODD_VALUES, *ODD_TEXTS]).map(copy.deepcopy)


def fuzz(*strategies, examples=50):
    how = settings(
        max_examples=examples * EFFORT,
        derandomize=EFFORT == 1,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: how(given(*strategies)(test))


def texts_of(*pieces, joint="", longest=20):
    return st.lists(st.sampled_from(pieces) | st.sampled_from(ODD_TEXTS), max_size=longest).map(joint.join)


@st.composite
def damaged(draw, sound):
    """A copy of a JSON value, in which one or two parts are missing or are something else."""
    holder = [copy.deepcopy(sound)]
    for _ in range(draw(st.integers(1, 2))):
        if places := list(_places(holder[0])):
            parent, key = places[draw(st.integers(0, len(places) - 1))]
            if draw(st.integers(0, 5)):
                parent[key] = draw(odd_values)
            else:
                del parent[key]
    return holder[0]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
