"""Carries out `/room`."""

from dataclasses import fields, replace
from typing import Any

from ..chat.commands.options import leading_options
from ..chat.commands.table import Call
from ..chat.report import Action, Block, Report, Table
from ..errors import UsageError, suggest
from ..journal.parts import Passage
from ..settings import values
from ..views.speech import trace_report
from ..wording import count, one_line
from .chat import RoomChat, room_of, rooms_of
from .commands import SETTING_UP
from .forks import fork
from .requests import VERBS, request_for, typed_act
from .rules import RULES
from .setup import Seat, Setup

_SEAT_OPTIONS = ("engine", "model", "identity", "role", "view", "follows", "function", "person")
_SHOWN = 100  # acts


async def run(call: Call) -> Report:
    verb, name, rest, *_ = [*call.argument.split(None, 2), "", "", ""]
    if (verb := verb.lower()) in ("", "list"):
        return _listing(call)
    if verb not in (verbs := (*SETTING_UP, *VERBS)):
        if name:
            raise UsageError(f"/room cannot {verb}. {suggest(verb, verbs)}")
        return _overview(room_of(call.chat, verb))
    if not name:
        raise UsageError(f"Name the room: /room {verb} ROOM …")
    room = room_of(call.chat, name, create=verb == "new")
    if verb in SETTING_UP:
        return _set_up(call, room, verb, rest)
    if verb == "interrupt" and (cut := room.interrupt("user")):
        return trace_report([cut])
    options, rest = leading_options(rest, ("to",)) if verb in ("ask", "say") else ({}, rest)
    act = typed_act(verb, rest, values.texts(options.get("to", "")))
    turn = await room.ask(request_for(act), call.audience)
    notices = (part.text for part in turn.parts if isinstance(part, Passage) and part.kind in ("notice", "attached"))
    return Report(*trace_report(turn.acts).blocks, *notices)


def _set_up(call: Call, room: RoomChat, verb: str, words: str) -> Report:
    first, rest, *_ = [*words.split(None, 1), "", ""]
    try:
        match verb:
            case "new":
                seats = [
                    Seat(name, engine=engine or None) for name, _, engine in (w.partition("=") for w in words.split())
                ]
                room.declare(Setup())
                for seat in seats:
                    room.seat(seat)
            case "seat":
                room.seat(_seat(call, first, rest))
            case "unseat":
                room.unseat(first)
            case "rule":
                rules = () if first == "none" else dict.fromkeys((*room.setup.rules, _rule(call, first, rest)))
                room.declare(replace(room.setup, rules=tuple(rules)))
            case "limit":
                parsers: dict[str, Any] = {"turns": values.at_least(1, "turns"), "cost": values.amount}
                limits = values.fields(parsers, _only_options(words, tuple(parsers)))
                room.declare(replace(room.setup, **{f"max_{name}": value for name, value in limits.items()}))
            case "fork":
                upto = values.at_least(0, "acts")(rest.removeprefix("#")) if rest else None
                other = fork(room, first, upto)
                return Report(f"{other.room_name} is a fork of {room.room_name}, up to #{other.so_far.last}.")
    except ValueError as error:
        raise UsageError(f"/room {verb} {error}") from None
    return Report(_summary(room))


def _seat(call: Call, name: str, words: str) -> Seat:
    options, brief = leading_options(words, _SEAT_OPTIONS, flags=["person"])
    given: dict[str, Any] = {**options, "person": "person" in options}
    given["follows"] = tuple(values.texts(options.get("follows", "")))
    given["function"] = _variable(call, options["function"]) if "function" in options else None
    return Seat(name, brief=brief, **given)


def _rule(call: Call, kind: str, words: str) -> Any:
    if kind.startswith("@"):
        return _variable(call, kind)
    if not (rule := RULES.get(kind.lower())):
        raise UsageError(f"There is no rule {kind}. {suggest(kind, (*RULES, 'none'))}")
    names = [each.name for each in fields(rule)]
    parsers = {"quorum": values.at_least(1, "votes"), "roles": values.texts}
    given = _only_options(words.lower(), tuple(names))
    try:
        return rule(**values.fields({name: parsers.get(name, values.text) for name in names}, given))
    except TypeError:
        raise UsageError(f"The rule {kind} needs {'--to and --roles' if 'roles' in names else '--by ROLE'}.") from None


def _variable(call: Call, name: str) -> Any:
    variables = call.chat.workspace.namespace if call.chat.workspace else {}
    if not callable(found := variables.get(name.removeprefix("@"))):
        raise UsageError(f"There is no function {name}. Define it in an earlier cell.")
    return found


def _only_options(text: str, known: tuple[str, ...]) -> dict[str, str]:
    given, rest = leading_options(text, known)
    if rest:
        raise UsageError(f"Cannot read {one_line(rest, 40)!r}. Only options may follow: --{', --'.join(known)}.")
    return given


def _summary(room: RoomChat) -> str:
    setup = room.setup
    rules = f" It has {count(len(setup.rules), 'rule')}." * bool(setup.rules)
    return f"{room.room_name} seats {', '.join(setup.seats)}.{rules}"


def _listing(call: Call) -> Report:
    rooms = rooms_of(call.chat)
    rows = [(room.room_name, ", ".join(room.setup.seats), f"{room.state.last:,}") for room in rooms]
    return Report(Table(rows, ("Room", "Seats", "Acts")) if rows else "There is none. Create one: /room new NAME SEAT…")


def _overview(room: RoomChat) -> Report:
    setup, state, name = room.setup, room.state, room.room_name
    rows = [
        (seat.name, seat.role, " ".join(filter(None, (seat.engine, seat.model, seat.identity))) or seat.nature)
        for seat in setup.seats.values()
    ]
    rules = "; ".join(getattr(rule, "__name__", None) or repr(rule) for rule in setup.rules) or "none"
    limits = f"Rules: {rules}. A round has at most {count(setup.max_turns, 'turn')} and a cost of {setup.max_cost:g}."
    acts = list(state.acts.values())
    earlier: list[Block] = [f"{count(len(acts) - _SHOWN, 'earlier act')} not shown."] if len(acts) > _SHOWN else []
    ours = [number for number in state.votes if any("user" in hold.judges for hold in state.acts[number].holds)]
    controls = [Action(f"{v.title()} #{n}", f"/room {v} {name} {n}") for n in ours for v in ("approve", "reject")]
    blocks = [
        Table(rows, ("Seat", "Role", "Is")),
        room.masker().text(limits),
        *earlier,
        *trace_report(acts[-_SHOWN:]).blocks,
    ]
    return Report(*blocks, controls=controls, refresh=f"/room {name}" * bool(controls))
