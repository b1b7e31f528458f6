"""What a turn saw of the user's world, as digests. Its recording holds only while they stay the same."""

import ast
import os
import random
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ..journal.turn import ToolCall
from ..masking import Masker
from ..rpc import Json
from ..tools.tool import Result
from .describe import summary
from .digests import ADDRESS, VAGUE, digest, file_digest, text_digest
from .mentions import Mention
from .names import Names
from .workspace import Workspace

MISSING = "missing"

_INCIDENTAL = re.compile(
    r"""^(?:CPU\ times|Wall\ time):.* | ^.*\ per\ loop\ \(mean.* | ^\ +File\ ".*(?:\n\ {4}.*)* | ^\ +\[….*frames.*
    | ^\S.*:\d+:\ \w*Warning:.*(?:\n\ \ .*)? | \[\d\d:\d\d<.*?\]
    | \b\d[\d.]*\ ?(?:ns|[µμu]s|ms|s|secs?|seconds?|it/s|s/it)\b""",
    re.M | re.X,
)
_MOST_WORDS = 200


class Evidence:
    """Inputs are labelled `@NAME`, `variable NAME`, `file PATH` or `cell DIGEST`. Call it on the caller's thread."""

    def __init__(self, workspace: Workspace | None, folder: Path, masker: Callable[[], Masker]) -> None:
        self.inputs: dict[str, str] = {}
        self.error = error_digest(workspace)
        self.steps: list[tuple[str, Result]] = []
        self._workspace, self._folder, self._masker = workspace, folder, masker
        self._namespace = workspace.namespace if workspace else {}
        self._mentioned: dict[str, str] = {}  # label → variable
        self._bound: set[str] = set()
        self._random: set[str] = set()
        self._written: set[str] = set()

    def note_mentions(self, mentions: Iterable[Mention]) -> None:
        for mention in mentions:
            if mention.kind == "variable":
                self.inputs[f"@{mention.name}"] = self._of_value(mention.value)
                self._mentioned[f"@{mention.name}"] = mention.name
            elif mention.kind == "file":
                self.inputs[f"@{mention.name}"] = file_digest(mention.value)
            elif mention.kind == "cell":
                self.inputs[f"@{mention.name}"] = text_digest(mention.value.partition("\nOutput:\n")[0])

    def note(self, labels: Iterable[str]) -> None:
        for label in labels:
            name = label.removeprefix("variable ")
            is_known = label in self.inputs or f"@{name}" in self._mentioned
            if not is_known and name.partition(".")[0] not in self._bound:
                self.inputs[label] = self.now(label)

    def now(self, label: str) -> str:
        kind, _, name = label.partition(" ")
        if kind == "file":
            return file_digest(self._folder / name)
        if kind == "cell":
            sources = self._workspace.cell_sources() if self._workspace else ()
            return "present" if name in map(source_digest, sources) else MISSING
        first, *attributes = self._mentioned.get(label, name).split(".")
        try:
            value = self._namespace[first]
            for attribute in attributes:
                value = getattr(value, attribute)
        except Exception:
            return MISSING
        return self._of_value(value)

    def run_step(self, code: str, run: Callable[[], Result]) -> Result:
        """Run the agent's code, noting first what it reads."""
        assert self._workspace
        tree = self._workspace.parse(code)
        names = Names.of(tree)
        read = [name for name in sorted(names.reads) if self._workspace.holds(name)]
        self.note(f"variable {name}" for name in read)
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        files, generators = dict(self._files(texts, Path.cwd())), _generators()
        self.note(files.keys() - self._written)
        result = run()
        for label, stamp in self._files(texts, Path.cwd()):
            if stamp != files.get(label):
                self._written.add(label)
                self.inputs.pop(label, None)
        self._bound |= names.rebinds
        after = _generators()
        is_random = any(state != after[name] for name, state in generators.items()) or bool(names.reads & self._random)
        if is_random or ("random" in code and after.keys() != generators.keys()):
            self._random |= names.rebinds | names.changes
        else:
            result.check = text_digest(comparable(result.outputs))
        self.steps.append((code, result))
        return result

    def conclude(self, calls: Iterable[ToolCall]) -> Json:
        """The agent's own tools are not repeated, so their files count as they are now."""
        for call in calls:
            if not call.ours and call.status != "denied":
                named = dict(self._files(_words(call), self._folder)).keys() - self._written
                self.inputs |= {label: self.now(label) for label in sorted(named)}
        changeable = [label for label in self.inputs if label in self._mentioned or label.startswith("variable ")]
        results = {label: self.now(label) for label in changeable} if self.steps else {}
        return {
            "inputs": self.inputs,
            "results": {label: found for label, found in results.items() if found != self.inputs[label]},
            "binds": sorted(self._bound & self._namespace.keys()),
            "error": self.error,
        }

    def _of_value(self, value: Any) -> str:
        if type(value) is str and (masked := self._masker().text(value)) != value:
            return digest(masked)  # a weak password could be guessed from its digest
        return digest(value) if type(value) is types.ModuleType else f"{digest(value)} {summary(value)}"

    def _files(self, texts: Iterable[Any], base: Path) -> Iterator[tuple[str, tuple[int, int]]]:
        """The label of each file that the texts name, with a stamp that tells when it is written."""
        own = self._workspace.own_file if self._workspace else None
        for text in texts:
            if not isinstance(text, str) or len(text) > 1000:
                continue
            if os.path.isfile(path := base / os.path.expanduser(text)) and path != own:
                name = path.relative_to(self._folder) if path.is_relative_to(self._folder) else path
                yield f"file {name.as_posix()}", (path.stat().st_mtime_ns, path.stat().st_size)


def is_vague(found: str) -> bool:
    return found.startswith(VAGUE)


def source_digest(source: str) -> str:
    return text_digest(source.strip())


def error_digest(workspace: Workspace | None) -> str:
    error = workspace.last_error() if workspace else ""
    return error and text_digest(ADDRESS.sub("", _INCIDENTAL.sub("", error)))


def comparable(outputs: list[Json]) -> str:
    """A step's text, without what differs from run to run by itself."""
    texts = (str(bundle.get("text/plain", "")) for bundle in outputs if not any("image/" in mime for mime in bundle))
    lines = ADDRESS.sub("0x…", _INCIDENTAL.sub("", "\n".join(texts))).splitlines()
    return "\n".join(line.rstrip() for line in lines if line.strip())


def _words(call: ToolCall) -> list[str]:
    given = list(call.input.values()) if isinstance(call.input, dict) else []
    texts = [
        each for value in given for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
    ]
    command = str(call.input.get("command", "")) if isinstance(call.input, dict) else call.title
    return [*call.paths, *texts, *re.findall(r"[^\s'\",;|&<>()\[\]=]+", command)][:_MOST_WORDS]


def _generators() -> dict[str, object]:
    states: dict[str, object] = {"random": random.getstate()}
    if numpy := sys.modules.get("numpy.random"):
        _, words, *rest = numpy.get_state()
        states["numpy"] = words.tobytes(), rest
    if (torch := sys.modules.get("torch")) and hasattr(torch, "get_rng_state"):
        states["torch"] = torch.get_rng_state().tolist()
    return states
