"""The rows in a record file. A row is known by its prompt, its type, and how many like it come before it."""

from collections import Counter
from dataclasses import asdict
from functools import cache
from typing import Any

from ..chat.typed import OutputType
from ..journal.parts import ToolCall
from ..masking import current_masker
from ..replay.record_file import RecordFile
from ..replay.store import short_digest
from ..reply import Reply
from ..rpc import Json
from ..settings.schema import Settings
from ..workspace.evidence import Evidence
from .brief import Brief
from .row import Row

VERSION = 1


class Ledger:
    def __init__(self, file: RecordFile, prompts: list[str], output: OutputType | None, brief: Brief) -> None:
        self.file, self._output = file, output
        self.reasons: Counter[str] = Counter()  # why recorded rows were not used
        schema, seen = short_digest(output.schema) if output else "", Counter[str]()
        self._places = []
        for prompt in prompts:
            key = short_digest(prompt, schema)
            self._places.append(f"row {key}:{seen[key]}")
            seen[key] += 1
        engine, identity = brief.target.engine, brief.settings.identity
        self._who = {
            "engine": engine.name,
            "model": brief.target.model or "",
            "identity": "" if identity == Settings.identity else short_digest(identity),
            "persona": brief.persona,
        }
        self._who = current_masker().value(self._who)
        self._could_ask = brief.settings.replay != "only" and bool(engine.program)
        self._names_engine = brief.names_engine
        self._digest_now = cache(Evidence(None, brief.folder, current_masker).now)

    def replies(self) -> list[Reply | None]:
        known = self.file.by_place()
        return [self._best(known.get(place, [])) for place in self._places]

    def keep(self, position: int, row: Row) -> None:
        reply = row.reply
        if reply.error or not self._has_its_value(reply):
            return
        calls = [{name: value for name, value in asdict(call).items() if value} for call in reply.tool_calls]
        details = {"model": reply.model, "tool_calls": calls, "inputs": row.files}
        who = {name: value for name, value in self._who.items() if value}
        entry = {"version": VERSION, "asked": who, "text": reply.text} | {k: v for k, v in details.items() if v}
        self.file.append(self._places[position], entry)

    def _best(self, entries: list[Any]) -> Reply | None:
        """The newest that holds, and for choice one from whoever would answer now."""
        holding, reasons = [], []
        for entry in reversed(entries):
            try:
                if reason := self._staleness(entry):
                    reasons.append(reason)
                    continue
                calls = [ToolCall(**call) for call in entry.get("tool_calls", ())]
                value = self._output.read(entry["text"]) if self._output else None
                holding.append(Reply("" + entry["text"], value, calls, model=entry.get("model"), replayed=True))
                if not self._differences(entry):
                    return holding[-1]
            except ValueError:
                reasons.append("the value no longer fits the type")
            except (LookupError, TypeError, AttributeError):
                reasons.append("the recording cannot be read")
        self.reasons.update([] if holding else reasons[:1])
        return holding[0] if holding else None

    def _staleness(self, entry: Json) -> str:
        if entry["version"] != VERSION:
            return "the recording is of an unknown version"
        # Someone who has chosen nothing, or has no agent, gets the rows as their author did.
        theirs = entry["asked"]["engine"]
        is_strict = self._could_ask and (self._names_engine or theirs in (self._who["engine"], "starter"))
        for name in self._differences(entry):
            if is_strict or (name != "engine" and self._who[name]) or (name == "identity" and self.file.is_private):
                return f"the {name} has changed"
        changed = (label for label, digest in entry.get("inputs", {}).items() if self._digest_now(label) != digest)
        return "a file that the agent used has changed" if any(changed) else ""

    def _differences(self, entry: Json) -> list[str]:
        return [name for name, value in self._who.items() if entry["asked"].get(name, "") != value]

    def _has_its_value(self, reply: Reply) -> bool:
        """A value is read from the recorded text, and a mask there must not change it."""
        try:
            return not self._output or "[masked" not in reply.text or self._output.read(reply.text) == reply.value
        except Exception:
            return False
