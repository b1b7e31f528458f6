"""A chat, as the sum of its events. Each event costs the same, however long the journal is."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..rpc import Json
from .gauge import Calibration
from .parts import Usage, update
from .session import Link, Session
from .spending import Spending
from .totals import Totals
from .turn import Summary, Turn
from .turns import Named, Turns
from .work import Work


class ChatState:
    def __init__(self, events: Iterable[Json | None] = (), checkpoint: Path = Path()) -> None:
        self.session = Session(1, 1)
        self.sessions = {1: self.session}
        self.turns = Turns(checkpoint)
        self.slots = Named(self.turns, "slot")  # each slot's newest turn
        self.recordings = Named(self.turns, "recording")
        self.queue: dict[str, Json] = {}  # messages that have been accepted, and are no turn yet
        self.work: dict[str, Work] = {}
        self.unsettled: dict[str, Work] = {}  # open, or with a result that the agent has not had
        self.applied: set[str] = set()  # the recordings of commands that must change this chat only once
        self.spent_on_turns = self.spent_on_work = Spending()
        self.last_turn = 0
        self.choices: dict[str, Json] = {}
        self.connections: defaultdict[str, list[float]] = defaultdict(list)  # how → seconds, each time
        self.engines_used: set[str] = set()
        self.calibrations: defaultdict[str, Calibration] = defaultdict(Calibration)  # by engine
        self.summarised: list[int] = []  # the turns that have a summary
        self.forgotten: set[int] = set()
        self.last_answered: Turn | None = None
        self.totals, self.summaries = Totals(), Totals()
        self.totals_by_model: defaultdict[str, Totals] = defaultdict(Totals)
        self.events = self.damaged_lines = 0
        self.fold(events)

    def fold(self, events: Iterable[Json | None]) -> None:
        for event in events:
            try:
                self.apply(event or {})
            except (KeyError, TypeError, ValueError, AttributeError):
                self.damaged_lines += 1

    def apply(self, event: Json) -> None:
        self.events += 1
        if event.get("turn", 0) > self.last_turn:
            self.last_turn = event["turn"]
        elif event["type"] == "prompt" and event["turn"] in self.turns:
            raise ValueError("a turn's number is never used again")
        match event["type"]:
            case "session":
                base = self.turns.get(event.get("base", 0))
                plugins = self._plugins_for(base, is_rewind="line" in event)
                line = event.get("line") or event["session"]
                self.session = Session(event["session"], line, base, base, plugins=plugins, opening=plugins)
                self.sessions[self.session.number] = self.session
            case "resume":
                self.session = self.sessions[event["session"]]
            case "choice":
                self.choices[event["key"]] = event
            case "link":
                self._link(event)
            case "unlink":
                session = self.sessions[event["session"]]
                session.links.pop(event["link"], None)
                session.retired[event["link"]] = event["how"]
            case "summary":
                self.turns.to_change(event["last"]).summary = Summary(event["text"], event["turns"], event["events"])
                self.summarised.append(event["last"])
                self.summaries.add_call(update(Usage(), event["usage"]), event["seconds"])
            case "forgotten":
                self._forget(event["turn"])
            case "prompt":
                self._begin(event)
            case "plugin":
                self._change_plugin(event)
            case "applied":
                self.applied.add(event["id"])
            case "work":
                self._advance_work(event)
            case "queued":
                self.queue[event["id"]] = event
            case "unqueued":
                self.queue.pop(event["id"], None)
            case "kept":
                turn = self.slots[event["slot"]] = self.turns.to_change(event["turn"])
                turn.slot, turn.kept_in = event["slot"], event["cell"]
            case "recorded":
                turn = self.recordings[event["id"]] = self.turns.to_change(event["turn"])
                turn.recording_id = event["id"]
            case _ if "turn" in event:
                self._advance(self.turns.to_change(event["turn"]), event)

    def link_to_follow(self, key: str, session: Session | None = None) -> Link | None:
        """A session's own link to an engine, else the one that it could be forked from."""
        session = session or self.session
        if key in session.links or key in session.retired or not session.base:
            return session.links.get(key)
        return self.sessions[session.base.session].links.get(key)

    def spent(self, running: Turn | None) -> Spending:
        unended = Spending.of(running) if running and running.stop_reason is None else Spending()
        return self.spent_on_turns + self.spent_on_work + unended

    def return_to(self, number: int) -> None:
        """Make the newest session of that one's line current. The next prompt's event records it."""
        if (line := self.sessions[number].line) != self.session.line:
            *_, self.session = (session for session in self.sessions.values() if session.line == line)

    def _begin(self, event: Json) -> None:
        turn = Turn(event["turn"], number := event["session"], event["text"], event["at"])
        session = self.session = self.sessions.get(number) or self.sessions.setdefault(number, Session(number, number))
        turn.follows, turn.earlier = session.head.number if session.head else None, session.trail
        turn.events = self.events, self.events
        turn.slot, turn.options, turn.adopted = event.get("slot", ""), event.get("options", {}), "adopted" in event
        turn.images = self.queue.pop(event.get("message", ""), event).get("images", [])
        turn.work, turn.sender, turn.plugins = event.get("work", ""), event.get("sender", ""), session.plugins
        if session.first_asked is None and not turn.work:
            session.first_asked = turn.number
        session.head = turn
        self.turns.add(turn)
        if turn.slot:
            self.slots[turn.slot] = turn

    def _forget(self, number: int) -> None:
        """Summaries from then on, and the engines' sessions, may hold its text too."""
        self.forgotten.add(number)
        self.turns.to_change(number).forgotten = True
        for last in (last for last in self.summarised if last >= number):
            self.turns.to_change(last).summary = None
        for session in self.sessions.values():
            if session.head and session.head.number >= number:
                session.retired |= dict.fromkeys(session.links, "rebuilt")
                session.links = {}

    def _plugins_for(self, base: Turn | None, *, is_rewind: bool) -> Json:
        """A new session goes on with the states as they are, and a branch with those of its base."""
        if base is self.session.head or not (base or is_rewind):
            return self.session.plugins
        return base.plugins if base else self.session.opening

    def _change_plugin(self, event: Json) -> None:
        name, session, changed, gone = event["name"], self.sessions[event["session"]], event["changed"], event["gone"]
        kept = {key: value for key, value in session.plugins.get(name, {}).items() if key not in gone}
        session.plugins = {**session.plugins, name: kept | changed}
        if not session.head:
            session.opening = session.plugins
        elif session.head is not session.base:
            self.turns.to_change(session.head.number).plugins = session.plugins
        if event.get("turn") in self.turns:
            turn = self.turns.to_change(event["turn"])
            earlier = turn.plugin_changes.get(name, {"changed": {}, "gone": []})
            kept = {key: value for key, value in earlier["changed"].items() if key not in gone}
            turn.plugin_changes[name] = {"changed": kept | changed, "gone": [*earlier["gone"], *gone]}

    def _advance_work(self, event: Json) -> None:
        work = self.unsettled[event["id"]] = self.work.setdefault(event["id"], Work(event["id"]))
        work.apply(event)
        self.spent_on_work += work.spent if "tokens" in event else Spending()
        if work.told and not work.is_open:
            del self.unsettled[work.id]

    def _link(self, event: Json) -> None:
        self.connections[event["how"]].append(event["seconds"])
        session = self.sessions[event["session"]]
        if event["how"] not in ("resumed", "loaded"):
            knows = self.turns.get(event.get("knows", 0))
            models = event.get("default_model"), event.get("fixed_model")
            link = Link(event["id"], event["cwd"], *models, knows, how=event["how"], system=event.get("system", ""))
            if link.how == "forked" and (origin := self.link_to_follow(event["link"], session)):
                link.system, link.memories = origin.system, set(origin.memories)
                link.gauge = replace(origin.gauge, used=0, at_least=0, latest=0)
            link.since, session.links[event["link"]] = self.last_turn, link
            session.retired.pop(event["link"], None)

    def _count(self, turn: Turn) -> None:
        if turn.sent:
            self.last_answered, model = turn, " ".join(filter(None, (turn.engine, turn.model)))
            for totals in (self.totals, self.sessions[turn.session].totals, self.totals_by_model[model]):
                totals.add(turn)

    def _advance(self, turn: Turn, event: Json) -> None:
        turn.apply(event)
        turn.events = turn.events[0], self.events
        if event["type"] == "end" and not turn.adopted:
            self.spent_on_turns += Spending.of(turn)
            self._count(turn)
        if (link := self.sessions[turn.session].links.get(turn.link)) is None:
            return
        if event["type"] == "sent":
            link.last_sent = turn
            link.system = "?" if "identity" in event.get("blocks", ()) else link.system
            self.engines_used.add(turn.engine)
        elif event["type"] == "end":
            link.gauge.add(turn, self.calibrations[turn.link])
            link.knows = turn if event.get("remembered") else link.knows
        elif "memories" in event:
            link.memories.update(event["memories"])
        elif "context_used" in event:
            link.gauge.report(event["context_used"])
        elif "session_cost" in event:
            total = event["session_cost"]
            spent = total - link.cost if total >= link.cost else total  # it restarts with the engine
            turn.usage.cost, link.cost = (turn.usage.cost or 0) + spent, total
