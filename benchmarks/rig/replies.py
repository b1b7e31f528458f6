"""Replies of several shapes, and the command line of an agent that gives one."""

import os
import sys
from itertools import count
from pathlib import Path

PROMPT = "What does the table show?"
SHORT = "Sales rose in March."

# How a reply opens, what it repeats with a running number, and how it closes.
SHAPES = {
    "prose": ("", "Region {} sold **more** in March than `df.mean()` suggests. " * 4 + "See why.\n\n", ""),
    "code block": ("```python\n", "totals[{}] = sum(row.price for row in rows)\n", "\n```"),
    "table": ("| Row | Region | Sales |\n|--:|:--|--:|\n", "| {} | North | 1,204.50 |\n", ""),
    "CJK": ("", "第{}区三月份的销售额**高于**全年平均水平。" * 4 + "\n\n", ""),
    "no newline": ("", "word {} follows ", ""),
}


def reply_of(shape: str, characters: int) -> str:
    opening, piece, closing = SHAPES[shape]
    text, numbers = opening, count()
    while len(text) < characters:
        text += piece.replace("{}", str(next(numbers)))
    return text[: characters - len(closing)] + closing


def agent_saying(reply: str, folder: Path, chunks_per_second: int = 0) -> list[str]:
    path = folder / f"reply-{os.urandom(4).hex()}.md"
    path.write_text(reply, "utf-8")
    program = Path(__file__).with_name("instant_agent.py")
    return [sys.executable, "-S", str(program), str(path), str(chunks_per_second)]
