"""Shows a recording, and runs its kernel code again."""

import difflib
import time
from collections.abc import Iterable
from datetime import datetime

from ..chat.approval import by_guards, denying_rule, put
from ..chat.chat import Chat
from ..chat.request import Audience, Question
from ..chat.runner import Runner, result_event
from ..errors import ReplayError
from ..journal.turn import Turn
from ..rpc import Json
from ..tools.tool import SERVER_NAME, ToolError
from ..wording import clip, count
from ..workspace.sameness import comparable
from .recording import Recording
from .staleness import Verdict, changed_later


async def approve(recording: Recording, others: Iterable[Recording], chat: Chat, audience: Audience) -> None:
    """Code that someone else recorded runs only with approval, which covers the `others` of its notebook too."""
    for code in recording.steps:
        call = {"name": f"mcp__{SERVER_NAME}__run_python", "kind": "execute", "input": {"code": code}}
        if rule := denying_rule(call, chat.settings):
            raise ReplayError(f"The recording's code is denied by the rule {rule}. Use --fresh to ask the agent.")
        if ruling := await by_guards(call, chat.plugins, replayed=True):
            raise ReplayError(f"The recording's code is {ruling[1]}. Use --fresh to ask the agent.")
    if not recording.steps or recording.trusted or chat.settings.approve in ("recorded", "all"):
        return
    foreign = {each.id: each for each in (*others, recording) if each.steps and not each.trusted}.values()
    if chat.settings.approve == "ask" and audience.can_ask:
        steps = [f"# For: {' '.join(each.prompt.split())}\n{code}" for each in foreign for code in each.steps]
        title = f"Run the code that was recorded elsewhere ({count(len(steps), 'step')})"
        if await put(Question(title, "execute", "\n\n".join(steps), "replay"), audience) != "deny":
            for each in foreign:
                each.trust()
            return
    raise ReplayError(
        "This recording's code was made elsewhere, and is not approved. Allow it in JupyterLab, read it and set "
        "DIPLOID_APPROVE=recorded, or use --fresh to ask your own agent."
    )


async def play(
    recording: Recording, turn: Turn, verdict: Verdict, runner: Runner, chat: Chat, audience: Audience, *, pinned: bool
) -> Verdict:
    """Returns a stale verdict if a step now gives other text; that step has run, and no later one."""

    def show(event: Json) -> None:
        turn.apply(event)
        audience.tell(event)

    started = time.monotonic()
    turn.sent, turn.replayed, turn.engine, turn.model = True, True, recording.engine, recording.model or None
    audience.begin(turn)
    for part in recording.parts:
        if not part.get("ran") or verdict.skip:
            show(part)
            continue
        show({**part, "status": "in_progress", "output": "", "outputs": []})
        try:
            result = await runner.run(chat.toolbox.tools["run_python"], part["input"])
        except ToolError as error:
            return Verdict("its code is not valid here", str(error))
        show(result_event(part["id"], result))
        if result.stopped:
            turn.stop_reason = "cancelled"
            raise ReplayError(f"The replay stopped at step {len(runner.evidence.steps)}. {result.text[-200:]}")
        is_different = "check" in part and result.check not in (None, part["check"])
        reason = changed_later(recording, runner.evidence)
        if not reason and (is_different or (result.failed and part.get("status") != "failed")):
            reason = f"step {len(runner.evidence.steps)} now gives other output (--pin keeps the recording)"
        if reason and not pinned:
            old, new = (comparable(part["input"]["code"], each) for each in (part.get("outputs", []), result.outputs))
            return Verdict(reason, diff(old, new))
        verdict.remarks += [reason.partition(" (")[0]] * bool(reason)

    shown_only = [call for call in turn.calls.values() if not call.code and not (call.ours and call.kind == "read")]
    turn.remarks = [
        f"replayed from {datetime.fromtimestamp(recording.at):%Y-%m-%d}",
        *([f"code not run: {verdict.skip}"] if verdict.skip and recording.steps else []),
        *([f"{count(len(shown_only), 'tool call')} shown, not repeated"] if shown_only else []),
        *verdict.remarks,
    ]
    show({"type": "end", "stop_reason": recording.stop_reason, "seconds": time.monotonic() - started})
    return verdict


def diff(old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), "recorded", "now", lineterm="")
    return clip("\n".join(lines), 3000)
