"""Every error that we raise. Each message names its cause and the next step.

DiploidError
├── UsageError
├── SettingsError
├── OutputError
├── ReplayError
├── LimitReached
├── Refused
├── SeatFailed
├── BridgeError
│   └── Unavailable
├── JournalError
│   └── ChatBusy
├── MemoryStoreError
│   └── MemoryConflict
└── EngineError
    ├── EngineNotFound
    ├── EngineExited
    ├── EngineTimeout
    └── LoginRequired
"""

from collections.abc import Iterable


class DiploidError(Exception):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through our internals."""
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class UsageError(DiploidError):
    """A command, option or argument cannot be used as given."""


class SettingsError(DiploidError):
    """A setting is misspelt, has a wrong value, or is not trusted yet."""


class OutputError(DiploidError):
    """The reply does not fit the type that was asked for. `text` is the reply."""

    def __init__(self, problem: str, text: str = "") -> None:
        super().__init__(problem, text)
        self.text = text

    def __str__(self) -> str:
        advice = "Its text is in this error's .text. Reword the prompt, loosen the type, or try another model."
        return f"The reply does not fit the type: {self.args[0]}\n{advice}"


class ReplayError(DiploidError):
    """A recording cannot be used, and the agent is not to be asked instead."""


class LimitReached(DiploidError):
    """Work was not started, since a limit on cost or tokens did not allow it."""


class Refused(DiploidError):
    """A plugin or a policy has refused, or a guard has failed."""


class SeatFailed(DiploidError):
    """An agent or a function in a room has failed. What the others did is kept."""


class BridgeError(DiploidError):
    """A bridge cannot start, or cannot reach its other side."""


class Unavailable(BridgeError):
    """No message is taken for now. It may be sent again later."""


class JournalError(DiploidError):
    """A chat's journal cannot be read or written."""


class ChatBusy(JournalError):
    """The chat already has a writer."""


class MemoryStoreError(DiploidError):
    """An identity's memory cannot be read or written."""


class MemoryConflict(MemoryStoreError):
    """The memory has changed since the revision that an edit started from."""


class EngineError(DiploidError):
    """The agent program failed."""


class EngineNotFound(EngineError):
    """The agent program is not installed."""


class EngineExited(EngineError):
    """The agent program ended while we needed it."""


class EngineTimeout(EngineError):
    """The agent program took too long, or fell silent."""


class LoginRequired(EngineError):
    """The agent program wants its user to log in."""


def explained(error: BaseException | None) -> str:
    return str(error) if isinstance(error, DiploidError) else f"diploid-kernel has failed: {error!r}"


def suggest(word: str, valid: Iterable[str], *, otherwise: str = "") -> str:
    """The sentence that follows "there is no such thing": the nearest valid words, or else all of them."""
    from difflib import get_close_matches

    choices = list(valid)
    if nearest := get_close_matches(word.lower(), choices, n=2):
        return f"Did you mean {' or '.join(nearest)}?"
    return otherwise or (f"Choose from: {', '.join(choices)}." if choices else "There are none.")
