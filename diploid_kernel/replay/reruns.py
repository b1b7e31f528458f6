"""What a command does when Run All comes to it again."""

from collections import defaultdict
from contextlib import nullcontext

from ..chat import commands
from ..chat.chat import Chat
from ..chat.commands.table import Command
from ..chat.report import Markdown, Report
from ..chat.request import Audience, Request
from ..errors import UsageError
from ..journal.turn import Turn
from ..journal.work import Work
from ..work import reports
from .place import Place
from .recording import Recording
from .shelf import Shelf
from .unrepeated import Unrepeated, variables_in

_OF_ONE_ENGINE = ("model", "mode")  # their names mean nothing to a colleague's other engine


class Reruns:
    def __init__(self, chat: Chat, shelf: Shelf, unrepeated: Unrepeated) -> None:
        self._chat, self._shelf, self._unrepeated = chat, shelf, unrepeated
        # For each identity: a session's number in another chat's recording → its number here.
        self._sessions: defaultdict[str, dict[int, int]] = defaultdict(lambda: {1: 1})

    async def run(
        self, command: Command, request: Request, audience: Audience, key: str, place: Place
    ) -> Turn | Report:
        chat, shown = self._chat, self._shelf.shown.get(place.slot)
        # Only the cell's last use counts, since one cell can be a chat box in which /new is typed twice.
        known = (each for each in self._shelf.gather(place, key)[0] if each.slot == place.slot or each.key == key)
        last = shown or next(known, None)
        earlier = last if isinstance(last, Recording) and last.key == key and chat.settings.replay != "off" else None
        # Running the cell once more in the same kernel is the way to ask for the real thing.
        is_rerun = chat.settings.replay == "only" or bool(earlier and not shown)
        work = self._started_by(earlier) if earlier and command.rerun == "shown" else None
        live = chat.work.live_of(work) if work and work.is_open and not work.watches else None
        is_for_one_engine = command.name in _OF_ONE_ENGINE and commands.parts(request.text)[1]
        engine = chat.target().engine.name if is_for_one_engine else ""

        if earlier and command.rerun == "session":
            report = await self._return(earlier, request, audience)
        elif live:  # a second one would do the same work twice, and the first would show nowhere
            for each in (live, *filter(None, map(chat.work.live_of, chat.work.steps(live.work)))):
                each.move_to(audience)
            report = reports.following(live.work, chat.work)
        elif is_rerun and earlier and earlier.engine not in ("", engine):
            skipped = f"This was for {earlier.engine}, and the engine here is {engine}, so it was not applied."
            report = Report(skipped, "To apply it, run this cell once more.")
        elif is_rerun and (command.rerun == "shown" or (earlier and earlier.id in chat.journal.state.applied)):
            saved = earlier.report if earlier else []  # the journal may know what has become of it since
            report = Report.from_json(reports.report(work, chat.work).as_json() if work else saved)
            names = {*(earlier.binds if earlier else ()), *self._unrepeated.variables_of(work)}
            report.blocks += [f"Its {words}." for words in self._unrepeated.tell(names, place)]
            report.blocks.append(f"/{command.name} was not run again. To run it, run this cell once more.")
        else:
            with chat.journal.held() if is_rerun else nullcontext():
                result = await commands.run(chat, request.text, audience, is_rerun=is_rerun)
            if isinstance(result, Turn):
                result.recording = self._record(Report(Markdown(result.text)), key, place, turn=result).saved()
                return result
            report, earlier = result, earlier if is_rerun else None
        recording = earlier or self._record(report, key, place, engine=engine)
        report.recording = self._shelf.keep(recording, place) if earlier else recording.saved()
        if command.rerun == "once" and recording.id not in chat.journal.state.applied:
            with chat.journal.held() if is_rerun else nullcontext():
                chat.journal.write({"type": "applied", "id": recording.id})

        def record_the_ending() -> None:
            if report.is_final and self._shelf.shown.get(place.slot) is recording:
                report.recording = self._record(report, key, place).saved()

        report.listeners.append(record_the_ending)
        return report

    def _started_by(self, earlier: Recording) -> Work | None:
        return reports.subject(earlier.report, self._chat.work) if self._shelf.is_this_chats(earlier) else None

    def _record(
        self, report: Report, key: str, place: Place, *, engine: str = "", turn: Turn | None = None
    ) -> Recording:
        session = self._chat.journal.state.session.line
        recording = Recording(key, engine=engine, report=report.as_json(), session=session)
        work = reports.subject(recording.report, self._chat.work)
        recording.binds = sorted(variables_in(turn.evidence) if turn else self._unrepeated.variables_of(work))
        self._shelf.seal(recording, place)
        self._shelf.keep(recording, place)
        return recording

    async def _return(self, earlier: Recording, request: Request, audience: Audience) -> Report:
        """To the session that the command chose the first time, or to one made like it in another chat."""
        chat, state = self._chat, self._chat.journal.state
        sessions = self._sessions[chat.settings.identity]
        number = earlier.session if earlier.chat == chat.name else sessions.get(earlier.session)
        if number is not None and number in state.sessions:
            state.return_to(number)
        else:
            with chat.journal.held():
                try:
                    await commands.run(chat, request.text, audience)
                except UsageError:  # it names a turn, a session or a file that only the other chat had
                    await commands.run(chat, "/branch", audience)
            sessions[earlier.session] = state.session.line
        return Report.from_json(earlier.report)
