"""The one approval path: guards and deny rules, then policy, then a person. Nothing that the agent says can approve."""

import asyncio
import json
import shlex
from typing import TYPE_CHECKING, Any

from ..errors import Refused
from ..plugins.base import Call
from ..rpc import Json
from ..settings.machine import machine_command
from ..settings.rules import Action
from ..settings.schema import Settings
from ..wording import one_line
from .request import Audience, Decision, Question
from .sender import Sender

if TYPE_CHECKING:
    from ..plugins.plugins import Plugins

_SUBJECT_FIELDS = ("command", "code", "url", "path", "file_path", "filePath")


Ruling = tuple[Decision, str]  # with the words that say where it came from


def by_policy(call: Json, settings: Settings, *, asks: bool, sender: Sender | None = None) -> Ruling | None:
    """None if it is for a person to say. Some of our tools ask only for a sender: those that read, and the user's."""
    if sender:
        settings, asks = sender.policy(settings), not sender.answers_by(call)
    if denying := denying_rule(call, settings):
        return "deny", f"denied by the rule {denying}"
    if settings.approve == "none" and (asks or call.get("kind") != "read"):
        return "deny", "denied, since approve is none"
    if not asks:
        return "allow", ""
    if settings.approve == "all":
        return "allow", "allowed, since approve is all"
    rule = next((rule for rule in settings.allow if rule.allows(_action(call))), None)
    return ("allow", f"allowed by the rule {rule}") if rule else None


async def by_guards(call: Json, plugins: "Plugins", *, replayed: bool = False) -> Ruling | None:
    """A plugin can only refuse."""
    try:
        action = _action(call) if plugins.has("before_tool") else None
        if action:
            await plugins.guard("before_tool", call=Call(action.tool, action.kind, action.everything, replayed))
    except Refused as refusal:
        return "deny", f"denied, since {one_line(str(refusal), 400).rstrip('.')}"
    return None


class Approver:
    def __init__(self) -> None:
        self._always: set[tuple[str, ...]] = set()
        self._one_at_a_time = asyncio.Lock()

    def sibling(self) -> "Approver":
        """It knows what is always allowed, and its questions do not hold up ours."""
        other = Approver()
        other._always = self._always
        return other

    async def by_person(self, call: Json, audience: Audience) -> Ruling:
        action = _action(call)
        # A yes to one shell command is no yes to every other.
        one_command = action.kind == "execute" and not action.tool.startswith("mcp__")
        subjects = (action.subjects or [action.everything]) if one_command else ()
        sender = audience.sender.label if audience.sender else ""
        scope = (sender, action.tool, action.kind, *subjects)
        async with self._one_at_a_time:
            if scope in self._always:
                return "always", "always allowed"
            if not audience.can_ask:
                return "deny", "denied, since there is nobody to ask"
            title = (call.get("title") or action.tool) + f" (for {sender})" * bool(sender)
            always = "this command" if one_command else one_line(action.tool.rpartition("__")[2], 60)
            always = "" if call.get("each_time") else always
            decision = await put(Question(title, action.kind, action.everything, action.tool, always), audience)
        if decision == "always" and always:
            self._always.add(scope)
        return decision, {"allow": "allowed", "always": "always allowed", "deny": "denied"}[decision]


def denying_rule(call: Json, settings: Settings) -> str:
    action = _action(call) if settings.deny or call.get("kind") != "read" else None
    if action and (rule := next((rule for rule in settings.deny if rule.denies(action)), None)):
        return str(rule)
    if action and (program := machine_command(action)):
        is_lifted = any(program in (rule.pattern or "") and rule.allows(action) for rule in settings.allow)
        return "" if is_lifted else f"against {program}"
    return ""


async def put(question: Question, audience: Audience) -> Decision:
    audience.ask(question)
    try:
        return await asyncio.wrap_future(question.decision)
    finally:
        question.decision.cancel()


def _action(call: Json) -> Action:
    given = call.get("input")
    fields = given if isinstance(given, dict) else {"input": given} if given else {}
    subjects = [_plain(fields[name]) for name in _SUBJECT_FIELDS if fields.get(name)] + call.get("paths", [])
    if not subjects and call.get("kind") == "execute":
        subjects = [call.get("title", "")]

    main = next((name for name in ("command", "code") if name in fields), None)
    lines = [_plain(fields[main])] if main else []
    lines += [f"{name}: {_plain(value)}" for name, value in fields.items() if name != main]
    if not fields and not (call.get("ours") and call.get("diff")):  # some agents describe the call only in words
        lines = [call.get("title", ""), call.get("output", ""), *call.get("paths", [])]
    everything = "\n".join(filter(None, (call.get("diff", "").rstrip("\n"), *lines)))
    tool = call.get("name") or call.get("title") or "a tool"
    return Action(tool, call.get("kind", "other"), tuple(dict.fromkeys(subjects)), everything)


def _plain(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
        return shlex.join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
