"""What the cued agent is to say. Each reply ends in a chunk with a mark of its own, by which a page sees the end."""

import json
import random
import re
import string
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from .replies import reply_of

CHUNK = 20
AGENT = Path(__file__).with_name("cued_agent.py")

_MIXED = """## Region {}

Sales were **higher** in March than `df.mean()` suggests, and *returns* fell. The rise began in the second week, \
when the new prices took effect, and it held until the end of the quarter.

- Kettles led, with **{}** orders
- Lamps were *flat*
- Tents sold out twice

| Month | Sales | Change |
|:--|--:|--:|
| February | 1,135 | 4% |
| March | 1,{} | 18% |

```python
march = df[df.month == "March"]
print(march.groupby("region").sales.sum().head({}))
```

"""
_MATHS = r"""With $\mu_{{}} = \frac{a}{n} \sum_i x_i$ and $\sigma^2 > 0$, the density is

$$
f(x) = \frac{{}}{\sigma \sqrt{2\pi}} \exp\left(-\frac{(x - \mu)^2}{2\sigma^2}\right)
$$

"""


@dataclass
class Cue:
    updates: list[dict[str, object]]
    text: str = ""
    per_second: int = 0

    def give(self, path: Path) -> str:
        """Make this the agent's next reply, and return its mark."""
        mark = "".join(random.choices(string.ascii_lowercase, k=8))
        lines = [self.per_second, *self.updates, _chunk(f"\n\n**Done** {mark}.")]
        path.write_text("\n".join(map(json.dumps, lines)))
        return mark

    def is_all_in(self, shown: str) -> bool:
        """Whether the text's digits are all there, in order. Rendering changes the rest."""
        rest = iter(shown)
        return all(digit in rest for digit in re.findall(r"\d", self.text))


def agent_reading(path: Path) -> list[str]:
    return [sys.executable, "-S", str(AGENT), str(path)]


def mixed(chunks: int, per_second: int = 0) -> Cue:
    """Headings, emphasis, lists, tables and fenced code."""
    return saying(_repeated(_MIXED, _characters(chunks)), per_second)


def other_shapes(chunks: int, tool_calls: int) -> dict[str, Cue]:
    size = _characters(chunks)
    return {
        "one code block": saying(reply_of("code block", size)),
        "one table": saying(reply_of("table", size).rpartition("\n")[0].ljust(size)),
        "Chinese prose": saying(reply_of("CJK", size)),
        "one Chinese paragraph": saying(reply_of("CJK", size).replace("\n", "。")),
        "maths": saying(_repeated(_MATHS, size)),
        f"{tool_calls} tool calls": calling(tool_calls),
    }


def _characters(chunks: int) -> int:
    return (chunks - 1) * CHUNK  # the last chunk is the mark's


def _repeated(piece: str, characters: int) -> str:
    """Whole pieces with a running number, then plain words up to the size."""
    text, numbers = "", count()
    while len(text) + len(more := piece.replace("{}", str(next(numbers)))) <= characters:
        text += more
    return text + ("and so on " * len(piece))[: characters - len(text)]


def saying(text: str, per_second: int = 0) -> Cue:
    return Cue([_chunk(text[start : start + CHUNK]) for start in range(0, len(text), CHUNK)], text, per_second)


def calling(tool_calls: int) -> Cue:
    return Cue(list(_tool_calls(tool_calls)), " ".join(map(str, range(tool_calls))))


def _chunk(text: str) -> dict[str, object]:
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}


def _tool_calls(calls: int) -> Iterator[dict[str, object]]:
    """Every fifth is an edit, whose diff is shown unfolded."""
    for number in range(calls):
        path, call = f"part_{number}.py", {"toolCallId": f"call-{number}"}
        source = "total = sum(row.price for row in rows)\n" * 5
        read = {"type": "content", "content": {"type": "text", "text": source}}
        edit = {"type": "diff", "path": path, "oldText": source, "newText": source + "print(total)\n"}
        kind, content = ("read", read) if number % 5 else ("edit", edit)
        yield {"sessionUpdate": "tool_call", **call, "title": f"{kind} {path}", "kind": kind, "status": "in_progress"}
        yield {"sessionUpdate": "tool_call_update", **call, "status": "completed", "content": [content]}
