"""What a 20,000-chunk reply to `%%agent` sends to the front end."""

import shlex
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

from .rig.figure import Figure
from .rig.front_end import front_end
from .rig.replies import PROMPT, SHAPES, agent_saying, reply_of

CHARACTERS = 20_000 * 20
PACES = {"burst": 0, "paced": 1000}


def measure(folder: Path) -> Iterator[Figure]:
    rate_limits = incomplete = 0
    with front_end(folder) as page:
        page.run("%load_ext diploid_kernel\nimport os")
        for number, (pace, shape) in enumerate(product(PACES, SHAPES)):
            reply = reply_of(shape, CHARACTERS)
            engine = shlex.join(agent_saying(reply, folder, PACES[pace]))
            page.run(f"os.environ['DIPLOID_ENGINE'] = {engine!r}")
            received = page.run(f"%%agent --chat chat-{number}\n{PROMPT}")
            rate_limits += received.rate_limits
            incomplete += not _holds("".join(received.pages.values()), reply)

            label, times = f"{pace}, {shape}", received.growth
            yield Figure(f"{label}: bytes over reply's", received.size / len(reply.encode()), "×", at_most=4)
            if PACES[pace]:
                yield Figure(f"{label}: longest wait for more", max(b - a for a, b in pairwise(times)), "s")
            else:
                yield Figure(f"{label}: until all has arrived", times[-1] - times[0], "s")
    yield Figure("rate limits tripped", rate_limits, at_most=0)
    yield Figure("replies that arrived incomplete", incomplete, at_most=0)


def _holds(shown: str, reply: str) -> bool:
    """Whether the reply's characters are all there, in order. Rendering may add some, and move spaces."""
    rest = iter(shown)
    return all(character in rest for character in "".join(reply.split()))
