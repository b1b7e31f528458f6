"""Answers a request from a recording if one still holds; else has the chat answer it, and records that."""

from dataclasses import dataclass, replace
from functools import partial

from ..chat import commands
from ..chat.chat import Chat
from ..chat.report import Report
from ..chat.request import Audience, Request
from ..chat.runner import Runner
from ..errors import ReplayError
from ..journal.turn import Turn
from ..rpc import Json
from ..workspace.mentions import mentions
from .background import BackgroundCells
from .place import Place, Places
from .playback import approve, diff, play
from .position import Position
from .recording import Gist, Recording, excerpt, request_key
from .reruns import Reruns
from .shelf import Shelf
from .staleness import Verdict, changed_conversation, judge
from .unrepeated import Unrepeated


@dataclass
class _Attempt:
    request: Request
    audience: Audience
    runner: Runner
    prompt: str  # masked
    key: str
    place: Place
    known: list[Recording]
    problem: str

    @property
    def candidates(self) -> list[Recording]:
        return [each for each in self.known if (each.key, each.nth) == (self.key, self.place.nth)]


class Replayer:
    def __init__(self, chat: Chat, places: Places, scope: str = "") -> None:
        self._chat, self._places, self._scope = chat, places, scope
        self._shelf = Shelf(chat, places, scope)
        self._position = Position(chat)
        self._unrepeated = Unrepeated(chat, places)
        self._reruns = Reruns(chat, self._shelf, self._unrepeated)
        self._later = BackgroundCells(chat)
        self._to_keep: dict[str, Turn] = {}  # by key

    def keep(self, turn: Turn, place: Place) -> Json:
        """Record a turn that no cell asked for, as this place's."""
        self._chat.journal.write({"type": "kept", "turn": turn.number, "slot": place.slot, "cell": place.cell})
        self._position.ancestry.forget()  # an older turn gets a slot and a recording
        return self._record(turn, request_key(turn.prompt), place, None, typed=False)

    def keep_when_asked(self, turn: Turn) -> None:
        """For a cell whose id we cannot choose: it is the first to make the same request."""
        self._to_keep[request_key(turn.prompt)] = turn

    async def respond(self, request: Request, audience: Audience) -> Turn | Report:
        chat = self._chat
        command = commands.find(request.text, chat) if request.is_command else None
        if request.dry_run or not request.text.strip() or (command and command.rerun == "again"):
            return await chat.respond(request, audience)
        chat.refresh_settings(leniently=bool(command))
        schema = request.output.schema if request.output else ""
        key = request_key(request.text, schema, request.engine, request.model, self._scope + chat.variant(request))
        if not (place := self._places.locate(key)) or not (place.cell or chat.settings.record):
            return await (chat.respond if request.is_command else chat.ask)(request, audience)
        if command:
            return await self._reruns.run(command, request, audience, key, place)
        chat.plugins.refresh()
        request = replace(request, options=request.options and {**request.options, "key": key})
        async with chat.its_turn(audience):
            if kept := self._to_keep.pop(key, None):
                self.keep(kept, place)
            runner, prompt = Runner(chat, audience, chat.masker), chat.masker().text(request.text)
            attempt = _Attempt(request, audience, runner, prompt, key, place, *self._shelf.gather(place, key))
            outcome = await self._replay(attempt)
            return outcome if isinstance(outcome, Turn) else await self._ask(attempt, outcome)

    async def _replay(self, attempt: _Attempt) -> Turn | Verdict:
        """The replayed turn, or why there is none."""
        request, runner, place = attempt.request, attempt.runner, attempt.place
        shown = self._shelf.shown.get(place.slot)
        is_chat_box = shown and shown.key != attempt.key and self._position.is_newest(place.slot)
        if request.fresh or self._chat.settings.replay == "off" or (is_chat_box and not request.pin):
            return Verdict()
        rejections = []
        for recording in attempt.candidates:
            turn = Turn(0, 0, attempt.prompt, recording.at, recording=recording.saved())
            verdict = await self._judge(recording, turn, attempt)
            if not verdict.stale:
                await approve(recording, self._shelf.at_opening(), self._chat, attempt.audience)
                verdict = await play(recording, turn, verdict, runner, self._chat, attempt.audience, pinned=request.pin)
            if not verdict.stale:
                turn.remarks += [f"{attempt.problem}, so another is used"] * bool(attempt.problem)
                turn.remarks += self._unrepeated.of_turn(turn, place, is_known=self._shelf.is_this_chats(recording))
                self._position.replayed(place.slot, recording, attempt.prompt, request.options)
                self._shelf.keep(recording, place)
                return turn
            if runner.evidence.steps:
                return verdict
            rejections.append(verdict)
        if attempt.problem or rejections:
            return Verdict(attempt.problem) if attempt.problem else rejections[0]
        if old := self._previous(attempt):
            return Verdict("its prompt or options have changed", diff(old.prompt, excerpt(attempt.prompt)))
        return Verdict()

    async def _judge(self, recording: Recording, turn: Turn, attempt: _Attempt) -> Verdict:
        request, chat, evidence = attempt.request, self._chat, attempt.runner.evidence
        if recording.unusable or (not request.pin and self._has_outgrown(recording, request)):
            return Verdict(recording.unusable or "it was made by starter, and another engine is now set")
        if not request.pin and self._shelf.is_anothers(recording):
            return Verdict("it was answered as another identity")

        def check() -> Verdict:
            if not evidence.inputs and "@" in request.text:
                evidence.note_mentions(mentions(request.text, chat.workspace, chat.folder))
            try:
                turn.value = request.output and request.output.read(recording.text)
            except ValueError as error:
                return Verdict("its value no longer fits the type", str(error))
            shown = self._shelf.shown.get(attempt.place.slot)
            ran_here = bool(shown and shown.id == recording.id)
            return judge(recording, evidence, pinned=request.pin, ran_here=ran_here)

        verdict = await attempt.runner.do(check)
        if verdict.stale or request.pin:
            return verdict
        reason = changed_conversation(recording, self._shelf.answers, attempt.place.slot)
        return Verdict(reason) if reason else verdict

    def _has_outgrown(self, recording: Recording, request: Request) -> bool:
        settings = self._chat.settings
        is_set = request.engine or settings.engine or settings.replay != "only"
        return (
            recording.engine == "starter"
            and bool(is_set)
            and self._chat.target(request.engine).engine.name != "starter"
        )

    async def _ask(self, attempt: _Attempt, verdict: Verdict) -> Turn | Report:
        chat, slot, evidence = self._chat, attempt.place.slot, attempt.runner.evidence
        if chat.settings.replay == "only":
            reason = verdict.stale or ("it has --fresh" if attempt.request.fresh else "it has no recording")
            cause = f"Cannot replay {attempt.prompt[:60]!r}: {reason}."
            advice = "Replay is `only`, so no agent is asked. Restore its inputs, or run it with an agent and save it."
            raise ReplayError("\n".join(filter(None, (cause, verdict.diff, advice))))
        if attempt.request.is_command:
            await commands.require_theirs(chat, attempt.request.text, attempt.audience)
        if attempt.request.background and (
            earlier := await self._later.earlier(attempt.request, attempt.prompt, slot, attempt.audience)
        ):
            return earlier
        replayed = evidence if evidence.steps else None
        request = replace(attempt.request, slot=slot, reason=verdict.stale, replayed=replayed)
        request.images = self._pasted_images(attempt)
        self._position.before_asking(slot, attempt.prompt)
        state = chat.journal.state
        if request.background:
            seen = self._position.recent_slots(state.session.head)
            return self._later.start(request, attempt.audience, partial(self._join, attempt, seen))
        number = state.last_turn + 1
        try:
            return await chat.take_turn(request, attempt.audience)
        finally:
            if turn := state.turns.get(number):
                self._record(turn, attempt.key, attempt.place, self._previous(attempt), typed=bool(request.output))

    def _pasted_images(self, attempt: _Attempt) -> list[Json]:
        """A cell that was kept from the panel cannot hold them, so only its author's journal has them."""
        old = self._chat.journal.state.slots.get(attempt.place.slot)
        images = old.images if old and old.prompt == attempt.prompt else []
        if not images and any(each.images for each in attempt.candidates):
            cause = "This prompt was first asked with a pasted image, which the notebook does not hold."
            raise ReplayError(f"{cause} Mention an image file with @, or reword the prompt to ask without it.")
        return images

    def _record(self, turn: Turn, key: str, place: Place, previous: Gist | None, *, typed: bool) -> Json:
        recording = self._seal(turn, key, place, previous, self._position.recent_slots(turn.parent), typed=typed)
        if not recording.unusable:
            self._position.shown(place.slot, recording)
            self._chat.journal.write({"type": "recorded", "turn": turn.number, "id": recording.id})
        return recording.saved()

    def _join(self, attempt: _Attempt, seen: list[str], turn: Turn) -> None:
        typed = bool(attempt.request.output)
        recording = self._seal(turn, attempt.key, attempt.place, self._previous(attempt), seen, typed=typed)
        if not recording.unusable:
            self._position.join(attempt.place.slot, recording, turn.prompt, turn.options)
            turn.number = self._chat.journal.state.last_turn
            self._chat.journal.write()

    def _seal(
        self, turn: Turn, key: str, place: Place, previous: Gist | None, seen: list[str], *, typed: bool
    ) -> Recording:
        recording = Recording.of(turn, key, thoughts=bool(self._chat.chosen("thoughts")), typed=typed)
        self._shelf.seal(recording, place, self._shelf.answers.get(place.slot) or previous, seen)
        turn.recording = self._shelf.keep(recording, place)
        return recording

    def _previous(self, attempt: _Attempt) -> Gist | None:
        """What this request's place held before. An output copied from another cell does not count."""
        slot, answers = attempt.place.slot, self._shelf.answers
        own = (each.gist for each in attempt.known if each.first and each.slot == slot)
        renumbered = (each.gist for each in attempt.candidates if each.slot not in answers)
        return next(own, None) or answers.get(slot) or next(renumbered, None)
