from ...errors import UsageError
from ...journal.turn import Turn
from ..base import Plugin

_CUT_OFF = ("timeout", "max_tokens", "max_turn_requests")  # a person's Stop is final, and an error may come again


class AutoContinue(Plugin):
    """Goes on from a turn that ran into a limit of time, length or tool calls, a few times at most."""

    def __init__(self, most: int = 3, delay: float = 2) -> None:
        if most < 0 or not delay >= 0:
            raise UsageError("auto_continue takes `most` and `delay` as numbers, 0 or more.")
        self.most, self.delay = most, delay
        self.state = {"in_a_row": 0}

    def after_turn(self, turn: Turn) -> None:
        is_ours = turn.work.startswith("continue-")
        done = self.state["in_a_row"] = self.state["in_a_row"] + 1 if is_ours else 0
        if turn.stop_reason in _CUT_OFF and turn.sent:
            if done < self.most:
                self._chat.work.continue_later(turn, min(self.delay * 2**done, 60))
            else:
                self.notice(f"auto_continue has reached its limit of {self.most}")

    def view(self) -> str:
        return f"It has continued {self.state['in_a_row']} of at most {self.most} times in a row."
