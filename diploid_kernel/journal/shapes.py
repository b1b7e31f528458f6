"""What the fields of an event hold. A line that says otherwise is damaged, and must not spoil the rest of its chat."""

from collections.abc import Callable
from typing import Any

from ..rpc import Json, is_amount

Check = Callable[[Any], bool]


def _is_time(value: Any) -> bool:
    return is_amount(value) and value < 1e11  # which a calendar can show


def _is_number(value: Any) -> bool:
    return type(value) is int and is_amount(value)


def _is(*types: Any) -> Check:
    return lambda value: isinstance(value, types)


def _list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _texts_named(*names: str) -> Check:
    return lambda value: isinstance(value, dict) and all(isinstance(value.get(name), str) for name in names)


def _digests(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(each, str) for each in value.values())


def _each(names: str, check: Check) -> dict[str, Check]:
    return dict.fromkeys(names.split(), check)


_text, _text_or_none = _is(str), _is(str, type(None))
_COMMON = {"at": _is_time, "turn": _is_number, "session": _is_number, "memories": _list_of(_text)}
_MESSAGE = _each("id text slot message sender work", _text) | {"images": _list_of(_texts_named("mime", "data"))}
_OWN: dict[str, dict[str, Check]] = {
    "session": _each("base line", _is_number),
    "choice": {"key": _text},
    "link": _each("link id cwd how system", _text)
    | _each("default_model fixed_model", _text_or_none)
    | {"seconds": is_amount},
    "summary": {"text": _text, "turns": _list_of(_list_of(_is_number)), "events": _list_of(_is_number)}
    | {"seconds": is_amount, "usage": _is(dict)},
    "work": _each("id kind text by status result check assertion evidence cron plan step slot", _text)
    | _each("seconds tokens cost every idle", is_amount)
    | {"due": _is_time, "verified": _is(bool, type(None)), "limits": _is(dict), "needs": _list_of(_text)},
    "queued": _MESSAGE,
    "prompt": _MESSAGE | {"options": _is(dict)},
    "sent": _each("engine link", _text) | {"model": _text_or_none, "characters": is_amount, "blocks": _is(dict)},
    **{kind: {"text": _text} for kind in ("text", "thought", "notice", "attached", "retry")},
    "speech": _each("key sender text by", _text),
    "tool": _each("id title name kind status output diff approval check", _text)
    | {"paths": _list_of(_text), "outputs": _list_of(_is(dict))},
    "image": _each("mime data", _text),
    "plan": {"steps": _list_of(_texts_named("text", "status"))},
    "usage": _each("input_tokens output_tokens cached_tokens context_used context_size session_cost", is_amount)
    | {"currency": _text_or_none},
    "evidence": _each("inputs results", _digests) | {"binds": _list_of(_text), "error": _text},
    "recorded": {"id": _text},
    "end": _each("stop_reason error", _text) | {"cursor": _text_or_none, "seconds": is_amount},
}
# The lack of any other field shows as its event is applied.
_READ_LATER = {"choice": {"value"}, "link": {"seconds"}, "summary": {"seconds", "usage"}}
_FIELDS = {kind: _COMMON | own for kind, own in _OWN.items()}


def is_sound(event: Json) -> bool:
    """Types and fields that are not listed pass, since a later release may add some."""
    checks = _FIELDS.get(kind := str(event.get("type")), _COMMON)
    if kind in _READ_LATER and not _READ_LATER[kind] <= event.keys():
        return False
    return all(checks[name](event[name]) for name in checks.keys() & event.keys())
