"""How full an engine's session is, and how many characters make a token, as the engine's own reports show."""

from dataclasses import dataclass

from .parts import Passage, ToolCall
from .turn import Turn

SMALLEST_WINDOW = 1000  # tokens; a smaller size is in some other unit
_USUAL_RATIO = 4.0
_FEWEST_CHARACTERS = 400
_DECAY = 0.9


@dataclass
class Calibration:
    """For one engine."""

    window: int | None = None
    _first_prompt: float | None = None  # too low, since the agent's own instructions are counted with ours
    _characters: float = 0
    _tokens: float = 0

    @property
    def is_measured(self) -> bool:
        return self._characters >= _FEWEST_CHARACTERS or bool(self._first_prompt)

    @property
    def ratio(self) -> float:
        if self._characters >= _FEWEST_CHARACTERS:
            return self._characters / self._tokens
        return self._first_prompt or _USUAL_RATIO

    def grew(self, characters: int, tokens: int) -> None:
        if tokens / 2 <= characters <= tokens * 10:  # else an image or hidden thoughts took part
            decay = _DECAY if self._characters > 10 * _FEWEST_CHARACTERS else 1
            self._characters, self._tokens = self._characters * decay + characters, self._tokens * decay + tokens

    def began(self, characters: int, tokens: int) -> None:
        if max(tokens, _FEWEST_CHARACTERS) <= characters <= tokens * 10:
            self._first_prompt = characters / tokens


@dataclass
class Gauge:
    """For one session of an engine."""

    characters: int = 0  # all that we know it to hold
    opening: int = 0  # those of its first prompt
    used: int = 0  # tokens after its last turn, if the engine said
    at_least: int = 0  # tokens that its last turn read and wrote
    floor: int = 0  # tokens after its first turn
    latest: int = 0  # tokens in the last report, even one from the middle of a turn
    shrinks: int = 0  # how often the agent has compacted it by itself

    def tokens(self, ratio: float) -> float:
        return self.used or max(self.characters / ratio, self.at_least)

    def report(self, used: int) -> None:
        self.shrinks += used < self.latest * 0.75
        self.latest = used

    def add(self, turn: Turn, calibration: Calibration) -> None:
        usage, size = turn.usage, turn.characters + _reply_size(turn)
        used = usage.context_used or 0
        # Some agents add up every model call of a turn, so only a turn with one says how much the model read.
        read = 0 if turn.calls or turn.last_attempt else usage.input_tokens or 0
        if not self.characters:
            self.opening, self.floor = turn.characters, used
            calibration.began(*((size, used) if used else (turn.characters, read)))
        elif used > self.used > 0:
            calibration.grew(size, used - self.used)
        if usage.context_size and usage.context_size >= SMALLEST_WINDOW:
            calibration.window = usage.context_size
        self.used = used or (self.used and self.used + round(size / calibration.ratio))
        self.characters, self.at_least = self.characters + size, read and read + (usage.output_tokens or 0)


def _reply_size(turn: Turn) -> int:
    size = 0
    for part in turn.parts:
        if isinstance(part, ToolCall):
            size += len(str(part.input or "")) + len(part.output)
        elif isinstance(part, Passage) and part.kind == "text":
            size += sum(map(len, part.chunks))
    return size
