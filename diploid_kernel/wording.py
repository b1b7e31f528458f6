"""Small pieces of text for people and models: cuts, counts and durations."""

import re

_QUOTE_LIMIT = 8000


def clip(text: str, limit: int, *, unseen: int = 0) -> str:
    """Keep the start and the end, where a result and its error usually are. `unseen` were cut before."""
    if len(text) <= limit and not unseen:
        return text
    limit = min(limit, len(text))
    tail = limit // 3
    return f"{text[: limit - tail]}\n[… {len(text) - limit + unseen:,} characters cut …]\n{text[len(text) - tail :]}"


def quoting(quote: str, text: str) -> str:
    return f"{re.sub(r'(?m)^', '> ', clip(quote, _QUOTE_LIMIT))}\n\n{text}"


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(amount: float, currency: str | None) -> str:
    number = "under 0.0001" if 0 < amount < 0.0001 else f"{amount:.{2 if amount >= 0.1 else 4}f}"
    return f"{number} {currency or ''}".strip()


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return " ".join(f"{n}{unit}" for n, unit in ((minutes // 60, "h"), (minutes % 60, "m"), (rest, "s")) if n)
