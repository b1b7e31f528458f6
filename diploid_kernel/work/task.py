"""A bounded task: one turn in a chat of its own, within limits, and then the user's check."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..acp.engine import Engine
from ..advice import without_dialogue
from ..chat.chat import Chat
from ..chat.mind import Mind
from ..chat.mind_tools import memory_tools, skill_reader
from ..chat.request import Audience, Request
from ..chat.runner import Runner
from ..errors import DiploidError
from ..identity.identity import Understudy
from ..journal.journal import Journal
from ..journal.spending import Spending
from ..journal.turn import Turn
from ..rpc import Json
from ..settings.schema import Settings
from ..tools.tool import Tool
from ..tracebacks import format_error
from ..wording import duration
from ..workspace.workspace import Workspace
from .checks import by_command, by_expression
from .guards import ParentsGuards

_LOOK_EVERY = 0.1
_POLICY = ("approve", "allow", "deny")
_ENDINGS = {"end_turn": "finished", "cancelled": "stopped", "timeout": "timed out"}


class TaskChat(Chat):
    """It cannot start work of its own. Unless it is `itself`, it has no persona, memory or skills either."""

    def __init__(
        self, path: Path, folder: Path, arguments: Json, workspace: Workspace | None = None, *, itself: bool = False
    ) -> None:
        self._is_itself = itself
        self._switches: Json = {}  # the parent's choices of servers and skills
        self._parent: Chat | None = None
        self._policy: Json = {}  # the parent's, as last seen
        super().__init__(lambda identity: Journal(path), folder, arguments, workspace)

    @classmethod
    def of(cls, parent: Chat, id: str, *, itself: bool) -> "TaskChat":
        target = parent.target()
        chosen = {"engine": parent.chosen("engine"), "model": target.model, "mode": target.mode}
        arguments = parent.arguments | {name: value for name, value in chosen.items() if value}
        arguments["identity"] = parent.settings.identity
        path = parent.journal.file.path.with_suffix(".work") / f"{id}.jsonl"
        child = cls(path, parent.folder, arguments, parent.workspace, itself=itself)
        child.plugins, child.approver = ParentsGuards(child, parent), parent.approver.sibling()
        child._parent, child._policy = parent, _policy(parent.settings)
        child._switches = {
            key: choice for key, choice in parent.journal.state.choices.items() if key.startswith(("mcp ", "skill "))
        }
        theirs = {tool.name for plugin in parent.plugins.registry.loaded.values() for tool in plugin.tools}
        added = parent.toolbox.tools.keys() - parent.toolbox.own - theirs
        child.toolbox.tools.update({name: parent.toolbox.tools[name] for name in added})
        return child

    @property
    def is_for_outsiders(self) -> bool:
        return bool(self._parent and self._parent.is_for_outsiders)

    def refresh_settings(self, *, leniently: bool = False) -> None:
        given = self._parent.arguments if self._parent else {}
        self.arguments |= {name: given[name] for name in _POLICY if name in given}
        super().refresh_settings(leniently=leniently)
        if not self._is_itself:
            denied = [*self.settings.budget.get("deny", ()), "skill", "skills"]
            self.settings = replace(self.settings, memory={}, budget={**self.settings.budget, "deny": denied})

    def follow_policy(self) -> None:
        """What the user allows or denies meanwhile counts here too, even in the middle of a turn."""
        if self._parent and (policy := _policy(self._parent.settings)) != self._policy:
            self._policy, self.settings = policy, replace(self.settings, **policy)

    def chosen(self, setting: str, engine: Engine | None = None) -> Any:
        return self._switches[setting]["value"] if setting in self._switches else super().chosen(setting, engine)

    def _own_tools(self) -> list[Tool]:
        own = [*memory_tools(self), skill_reader(self)] if self._is_itself else []
        return [*self.workspace.tools(), *own] if self.workspace else own

    def _switched_tools(self) -> list[Any]:
        return []

    def _new_mind(self, name: str) -> Mind:
        mind = super()._new_mind(name)
        mind.identity = mind.identity if self._is_itself else Understudy(name)
        return mind


def _policy(settings: Settings) -> Json:
    return {name: getattr(settings, name) for name in _POLICY}


@dataclass
class Ending:
    status: str = "stopped"
    result: str = ""
    verified: bool | None = None
    evidence: str = ""
    seconds: float = 0
    tokens: int = 0
    cost: float = 0
    currency: str = ""


class Task:
    def __init__(self, chat: Chat, limits: Callable[[], Json], check: str = "", assertion: str = "") -> None:
        """`limits` are asked for again and again, so that a change counts at once."""
        self.chat, self._limits, self._check, self._assertion = chat, limits, check, assertion
        self.ending = Ending()
        self.turn: Turn | None = None
        self._excess: tuple[str, str] | None = None
        self._worked = 0.0  # seconds

    @property
    def spent(self) -> Spending:
        turn = self.chat.running.turn if self.chat.running else self.turn
        return Spending.of(turn) if turn else Spending()

    async def respond(self, request: Request, audience: Audience) -> Turn:
        """However it ends, `ending` says how, and no process is left."""
        chat, started, ending = self.chat, time.monotonic(), self.ending
        watching = asyncio.ensure_future(self._watch())
        try:
            try:
                chat.arguments = chat.arguments | {"turn_timeout": math.inf}  # the task has its own
                chat.refresh_settings()
                chat.journal.watchers.append(self._note)
                await chat.respond(request, audience)
            finally:
                watching.cancel()
                self._conclude()
                await chat.engines.stop_all()
            if ending.status == "finished" and (self._check or self._assertion):
                audience.tell({"type": "status", "text": "checking"})
                await self._verify(audience)
        except Exception as error:  # also from the validator of a type
            why = (
                without_dialogue(error) if isinstance(error, DiploidError) else chat.masker().data(format_error(error))
            )
            ending.status = ending.status if self._excess or ending.status == "timed out" else "failed"
            ending.result = f"{ending.result}\n\n{why}".strip()
            if not self.turn:
                raise
        finally:
            ending.seconds = round(time.monotonic() - started, 3)
            await chat.close()
        assert self.turn
        return self.turn

    def _conclude(self) -> None:
        state = self.chat.mind.opened.state if self.chat.mind.opened else None
        if not state or not (turn := state.turns.get(state.last_turn)) or not turn.is_current:
            return
        self.turn, ending = turn, self.ending
        ending.status, ending.result = _ENDINGS.get(turn.stop_reason or "", "failed"), turn.final_segment
        if self._excess and ending.status != "finished":
            ending.status, ending.result = self._excess[0], f"{ending.result}\n\n{self._excess[1]}".strip()
        elif ending.status == "failed" and not turn.error:
            ending.result += f"\n\nIt ended early ({turn.stop_reason})."
        vars(ending).update(vars(Spending.of(turn)))

    async def _verify(self, audience: Audience) -> None:
        chat, outcomes = self.chat, []
        if self._check:
            outcomes.append(await by_command(self._check, chat.folder, self._limits()["timeout"], chat.masker()))
        if self._assertion and (workspace := chat.workspace):
            outcomes.append(
                await Runner(chat, audience, chat.masker).do(lambda: by_expression(self._assertion, workspace))
            )
        self.ending.verified = bool(outcomes) and all(passed for passed, _ in outcomes)
        self.ending.evidence = chat.masker().data("\n".join(words for _, words in outcomes))

    async def _watch(self) -> None:
        while not self._excess:
            await asyncio.sleep(_LOOK_EVERY)
            self._worked += _LOOK_EVERY if self.chat.running and not self.chat.running.is_waiting else 0
            self._look()

    def _note(self, event: Json) -> None:
        """A call is journalled before it is approved, so none slips through between two looks."""
        if event["type"] == "tool":
            self._look()

    def _look(self) -> None:
        if isinstance(self.chat, TaskChat):
            self.chat.follow_policy()
        if (running := self.chat.running) and not self._excess:
            self._excess = _excess(running.turn, self._worked, self._limits())
            if self._excess:
                running.stop()


def _excess(turn: Turn, seconds: float, limits: Json) -> tuple[str, str] | None:
    spent = Spending.of(turn)
    if seconds > limits["timeout"]:
        return "timed out", f"It was stopped after {duration(limits['timeout'])}, its timeout."
    for name, used in (("tokens", spent.tokens), ("cost", spent.cost), ("steps", len(turn.calls))):
        if limits.get(name) and used > limits[name]:
            return "over budget", f"It was stopped at its limit of {name}, {limits[name]:,}."
    return None
