"""Bounded tasks: one turn each, with no identity and no memory."""

from dataclasses import asdict

from ...chat.commands import powers
from ...chat.request import Request
from ...errand import Errand
from ...errors import SettingsError
from ...home import home
from ...journal.journal import new_chat_name
from ...rpc import Json
from ...views.view import View
from ...work.commands import task_limits
from ...work.guards import ParentsGuards
from ...work.task import Task, TaskChat
from ..web import Rejection
from .handler import Handler


class Tasks(Handler):
    async def post(self) -> None:
        main, id = self.hub.main, new_chat_name()
        text, check = self.field("text", str, "") or self.field("task", str, ""), self.field("check", str, "")
        if not text.strip():
            raise Rejection(400, "The body needs text.")
        main.refresh_settings()
        request = Request(text, model=self.field("model", str, "") or None)
        try:
            wanted = task_limits({name: str(value) for name, value in self.body.items() if value})
        except SettingsError as error:
            raise Rejection(400, str(error)) from None
        # A request may only tighten them, and 0 means none.
        limits = main.work.limits | {
            name: min(value, main.work.limits[name] or value) for name, value in wanted.items() if value
        }
        chat = TaskChat(home() / "tasks" / f"{id}.jsonl", self.folder() or main.folder, dict(main.arguments))
        main.plugins.refresh()
        chat.plugins, task = ParentsGuards(chat, main), Task(chat, lambda: limits, check)

        async def perform(errand: Errand) -> Json:
            if check:
                await powers.require(main, "subagent", f"--check {check}", errand)
            await task.respond(request, errand)
            ending = asdict(task.ending)
            return {"id": id, "answer": ending.pop("result"), "finished": ending["status"] == "finished", **ending}

        async def run(view: View) -> Json:
            return await self.hub.carry_out(chat, view, perform)

        await self.answer(run)
