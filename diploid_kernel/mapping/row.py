"""What comes of one prompt."""

from dataclasses import dataclass, field, replace

from ..advice import without_dialogue
from ..errors import DiploidError, EngineError, LoginRequired, OutputError
from ..journal.turn import Turn
from ..reply import Reply

_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True)
class Row:
    reply: Reply
    tokens: int = 0
    files: dict[str, str] = field(default_factory=dict)  # digests of those that its tool calls name
    is_fatal: bool = False  # its error would meet every other row too

    @property
    def has_ended(self) -> bool:
        """By itself, well or badly."""
        return self.reply.stop_reason not in ("cancelled", "not_started")

    @classmethod
    def of(cls, turn: Turn, error: Exception | None, standing: str) -> "Row":
        if turn.stop_reason == "cancelled":
            error = DiploidError("The row was stopped before it ended.")
        elif not error and turn.stop_reason != "end_turn":
            error = EngineError(f"The reply ended early ({turn.stop_reason}).")
        reply = replace(Reply.of(turn), value=None, error=_for_a_row(error)) if error else Reply.of(turn)
        is_fatal = isinstance(error, LoginRequired) or not (turn.sent or turn.stop_reason == "cancelled")
        tokens = _tokens(turn, standing) if turn.sent else 0
        return cls(reply, tokens, turn.evidence.get("inputs", {}), is_fatal)

    @classmethod
    def failed(cls, error: DiploidError, stop_reason: str = "error", *, is_fatal: bool = False) -> "Row":
        return cls(Reply("", stop_reason=stop_reason, error=error), is_fatal=is_fatal)


STOPPED = Row.failed(DiploidError("The map was stopped before this row began."), "not_started")


def _tokens(turn: Turn, standing: str) -> int:
    """As the engine reported them, else estimated, so that a limit holds with any engine."""
    usage = turn.usage
    reported = (usage.input_tokens or 0) + (usage.output_tokens or 0) + (usage.cached_tokens or 0)
    characters = max(turn.characters, len(standing) + len(turn.prompt)) + len(turn.text)
    return int(reported or usage.context_used or characters // _CHARACTERS_A_TOKEN + 1)


def _for_a_row(error: Exception) -> DiploidError:
    """A copy, since a traceback would keep the whole turn alive."""
    if isinstance(error, OutputError):
        return OutputError(*error.args)
    if isinstance(error, DiploidError):
        return type(error)(without_dialogue(error))
    return DiploidError(f"{type(error).__name__}: {error}")  # such as from the type's own validator
