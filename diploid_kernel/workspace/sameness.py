"""When a step's output counts as the same as before."""

import random
import re
import sys

from ..rpc import Json
from .digests import ADDRESS

_INCIDENTAL = re.compile(
    r"""^(?:CPU\ times|Wall\ time):.* | ^.*\ per\ loop\ \(mean.* | ^\ +File\ ".*(?:\n\ {4}.*)* | ^\ +\[….*frames.*
    | ^\S.*:\d+:\ \w*Warning:.*(?:\n\ \ .*)? | \[\d\d:\d\d<.*?\]
    | \b\d[\d.]*\ ?(?:ns|[µμu]s|ms|it/s|s/it)\b | \b\d+\.\d+\ ?s(?:ec(?:ond)?s?)?\b""",
    re.M | re.X,
)
_CLOCK = re.compile(r"\b(?:time|perf_counter|monotonic|process_time|default_timer|timeit)(?:_ns)?\(")
_FRACTION = re.compile(r"\d+\.\d+(?:e-?\d+)?|\d+e-\d+")
_SET = re.compile(r"\{([^{}:\n]+)\}")
_UNSEEDED = re.compile(r"\b(?:default_rng|Random|RandomState|uuid4)\(\)")


def steady(text: str) -> str:
    """Without what differs from run to run by itself: addresses, timings, warnings and the order of a set."""
    text = ADDRESS.sub("0x…", _INCIDENTAL.sub("", text))
    return _SET.sub(lambda found: f"{{{', '.join(sorted(found[1].split(', ')))}}}", text)


def comparable(code: str, outputs: list[Json]) -> str:
    texts = (str(bundle.get("text/plain", "")) for bundle in outputs if not any("image/" in mime for mime in bundle))
    text = steady("\n".join(texts))
    lines = (_FRACTION.sub("…", text) if _CLOCK.search(code) else text).splitlines()
    return "\n".join(line.rstrip() for line in lines if line.strip())


def generator_states() -> dict[str, object]:
    states: dict[str, object] = {"random": random.getstate()}
    if numpy := sys.modules.get("numpy.random"):
        _, words, *rest = numpy.get_state()
        states["numpy"] = words.tobytes(), rest
    if (torch := sys.modules.get("torch")) and hasattr(torch, "get_rng_state"):
        states["torch"] = torch.get_rng_state().tolist()
    return states


def drew_at_random(code: str, before: dict[str, object]) -> bool:
    after = generator_states()
    imported_one = after.keys() != before.keys() and "random" in code  # whose earlier state nobody saw
    return imported_one or any(state != after[name] for name, state in before.items()) or bool(_UNSEEDED.search(code))
