"""The paths for messages and commands. Four of them keep diploid-agent's bodies."""

from ...chat.chat import Chat
from ...chat.commands import is_command
from ...chat.report import Report
from ...chat.request import Request
from ...errand import Errand
from ...errors import UsageError, suggest
from ...identity.identity import identity_names
from ...journal.journal import new_chat_name
from ...journal.parts import Passage
from ...journal.turn import Turn
from ...rpc import Json
from ...views.plain import report_text
from ...views.view import View
from ...wording import quoting
from ..web import Rejection
from .handler import Handler

_PAGE = 100  # turns


def turn_json(turn: Turn) -> Json:
    notices = [part.text for part in turn.parts if isinstance(part, Passage) and part.kind == "notice"]
    calls = [{"title": call.label, "status": call.status, "approval": call.approval} for call in turn.calls.values()]
    return {
        "reply": turn.text,
        "notice": "\n".join(filter(None, (*notices, turn.error))) or None,
        "session_number": turn.session,
        "turn_number": turn.number,
        "stop_reason": turn.stop_reason,
        "model": turn.model,
        "tool_calls": calls,
        "metrics": {**vars(turn.usage), "seconds": turn.seconds},
    }


class _Asking(Handler):
    async def ask(self, chat: Chat, request: Request, view: View) -> Json:
        result = await self.hub.respond(chat, request, view)
        self.hub.heard_from(self.bridge, place := f"{chat.settings.identity}/{chat.name}")
        reply: Json = {"chat_id": self.chat_id, "session_id": f"{chat.name}-{chat.journal.state.session.number}"}
        reply |= {"notice": None, "continuation": False, "dispatch_id": None, "transient": False}
        if isinstance(result, Turn):
            reply |= turn_json(result)
        else:
            report = Report(*result.unsaved, *result.blocks)
            reply |= {"reply": report_text(report), "blocks": report.live()["blocks"]}
            reply |= {"session_number": chat.journal.state.session.number, "turn_number": None, "metrics": None}
        if notice := self.bridge.notices.pop(place, ""):
            reply["notice"] = f"{notice}\n{reply['notice'] or ''}".strip()
        return reply

    async def command(self, line: str) -> None:
        async def run(view: View) -> Json:
            return await self.ask(await self.chat(), Request(line, is_command=True), view)

        await self.answer(run)


class Message(_Asking):
    async def post(self) -> None:
        text, model = self.field("message", str), self.field("model", str, "") or None
        if (quote := self.field("reply_to", str, "").strip()) and text.strip():
            text = quoting(quote, text)

        async def run(view: View) -> Json:
            return await self.ask(await self.chat(), Request(text, model=model), view)

        await self.answer(run)


class Dialogue(_Asking):
    async def post(self) -> None:
        request = Request(self.field("text", str), model=self.field("model", str, "") or None)
        name, identity = self.field("session", str, "") or new_chat_name(), self.field("identity", str, "").strip()
        folder = self.folder()
        if identity and identity not in (known := {*identity_names(), self.hub.main.settings.identity}):
            raise Rejection(404, f"There is no identity {identity}. {suggest(identity, known)}")

        async def run(view: View) -> Json:
            chat = await self.hub.chat(name, identity=identity, folder=folder)
            reply = await self.ask(chat, request, view)
            said = {name: reply[name] for name in ("notice", "stop_reason")}
            return {"identity": chat.settings.identity, "session": name, "answer": reply["reply"], **said}

        await self.answer(run)


class Command(_Asking):
    async def post(self) -> None:
        if not is_command(line := self.field("command", str)):
            raise Rejection(400, "A command starts with a slash. /help lists them.")
        await self.command(line.strip())


class SwitchModel(_Asking):
    async def post(self) -> None:
        if not (model := self.field("model", str).strip()):
            raise Rejection(400, "The body needs model.")
        await self.command(f"/model {model}")


class Stop(_Asking):
    async def post(self) -> None:
        await self.command("/stop")


class GracefulRestart(_Asking):
    async def post(self) -> None:
        await self.command(f"/graceful-restart {self.field('reason', str, '')}")


class Dispatch(_Asking):
    async def post(self) -> None:
        request = Request(self.field("context", str))

        async def register(view: View) -> Json:
            chat = await self.chat()

            async def add(errand: Errand) -> str:
                return chat.work.add("dispatch", request, errand).work.id

            return {
                "chat_id": self.chat_id,
                "dispatch_id": _dispatch_id(self.chat_id, await self.hub.carry_out(chat, view, add)),
            }

        await self.answer(register)


class Continue(_Asking):
    async def post(self) -> None:
        """With a dispatch's id and result; or with neither, from a turn that did not finish."""
        if not (given := self.field("dispatch_id", str, "")):
            await self.command("/continue")
            return
        name, _, id = given.rpartition("/")
        if not (result := self.field("result", str).strip()):
            raise Rejection(400, "The result is empty.")
        self.body["chat_id"] = name or self.chat_id
        work = (await self.chat()).journal.state.work.get(id)
        if not work or work.kind != "dispatch":
            raise Rejection(404, f"There is no dispatch {given}.")
        repeat = Rejection(409, f"{given} has ended, and is continued only once.")
        if not work.is_open:
            raise repeat
        try:
            await self.command(f"/continue {id} {result}")
        except UsageError as error:  # another may have come first, while both waited for their turn
            raise error if work.is_open else repeat from None


class Turns(Handler):
    async def get(self) -> None:
        """For what background work has said, and for a client that lost its connection."""
        state, after = (await self.chat()).journal.state, self.number("after")
        turns = filter(None, map(state.turns.get, range(after + 1, min(after + _PAGE, state.last_turn) + 1)))
        listed = [
            {"message": turn.prompt, "sender": turn.sender, "work": turn.work, **turn_json(turn)} for turn in turns
        ]
        self.send({"turns": listed, "last_turn": state.last_turn})


class Approval(Handler):
    def post(self, id: str) -> None:
        if not (question := self.bridge.questions.get(id)):
            raise Rejection(404, "That question is no longer open.")
        match self.field("decision", str):
            case "allow" | "deny" as decision:
                question.answer(decision)
            case "always" if question.always:
                question.answer("always")
            case _:
                raise Rejection(400, "decision must be allow or deny, or always where that is offered.")
        self.send({})


def _dispatch_id(chat_id: str | None, id: str) -> str:
    """It names its chat, since whoever hands in the result may know nothing else."""
    return f"{chat_id}/{id}" if chat_id else id
