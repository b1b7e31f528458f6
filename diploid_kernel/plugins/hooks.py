"""The hooks. A plugin's method may leave out any of the arguments.

They run on the background loop, so they must be quick. The `before_` ones may be `async`, and are guards:
one that raises has refused.
"""

from typing import TYPE_CHECKING

from .base import Answer, Call, Refuse, Rewrite, Run

if TYPE_CHECKING:
    from ..journal.parts import ToolCall
    from ..journal.turn import Turn
    from ..journal.work import Work

GUARDS = ("before_turn", "before_tool", "before_command", "before_work")


class Hooks:
    def before_turn(self, message: str) -> Answer | Run | Rewrite | Refuse | None:
        """Before a message goes to the model."""

    def prompt(self, message: str) -> str | None:
        """Text for the model, which is sent when it changes."""

    def on_stream(self, text: str, kind: str) -> None:
        """More of the reply, whose `kind` is "text" or "thought"."""

    def after_turn(self, turn: "Turn") -> None:
        """However it ended: see its `stop_reason` and `error`."""

    def before_tool(self, call: Call) -> Refuse | None:
        """Before one of our tools runs or replays, or the agent gets permission for one of its own."""

    def after_tool(self, call: "ToolCall") -> None:
        """Any tool call has ended."""

    def before_command(self, line: str) -> Refuse | None:
        """Before a slash command, apart from /plugin, /stop and /help."""

    def before_work(self, work: "Work") -> Refuse | None:
        """Before a subagent starts."""

    def on_work(self, work: "Work") -> None:
        """A subagent, dispatch, wake or plan is new, or its status has changed."""

    def on_wake(self, work: "Work") -> None:
        """It is about to start a turn that no person asked for."""

    def on_session(self, number: int) -> None:
        """Another session is current, and `state` is now that one's."""

    def on_memory(self, change: str, id: str) -> None:
        """A memory was "retained", "edited", "promoted", "demoted" or "forgotten" in this process."""

    def on_choice(self, name: str, value: object) -> None:
        """A command has chosen, for example, "skill NAME", "mcp NAME", "engine" or "model"."""

    def on_cell_error(self, error: str) -> Answer | Run | None:
        """A cell has failed. An answer shows below its traceback."""

    def on_event(self, event: str, argument: str) -> str | None:
        """For `/state PLUGIN EVENT ARGUMENT`. Returns Markdown, or None if it knows no such event."""

    def on_shutdown(self) -> None:
        """The chat closes, or the plugin is disabled or replaced."""

    def view(self) -> str | None:
        """Its state as Markdown."""
