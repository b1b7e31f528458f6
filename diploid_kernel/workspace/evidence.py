"""What a turn saw of the user's world, as digests. Its recording holds only while they stay the same."""

import ast
import re
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..journal.parts import ToolCall
from ..masking import Masker
from ..rpc import Json
from ..tools.tool import Result
from . import named_files
from .describe import summary
from .digests import digest, file_digest, text_digest
from .mentions import Mention
from .names import Names
from .sameness import comparable, drew_at_random, generator_states, steady
from .workspace import Workspace

MISSING = "missing"
LATER = "later "  # starts the label of a variable that an earlier step of the turn may have changed

_ABOUT_AN_ERROR = re.compile(r"\b(fix|repair|error|exception|traceback|fail|why|wrong|broke|bug|debug|crash)", re.I)


class Evidence:
    """Inputs are labelled `@NAME`, `variable NAME`, `file PATH` or `cell DIGEST`. Call it on the caller's thread."""

    def __init__(self, workspace: Workspace | None, folder: Path, masker: Callable[[], Masker]) -> None:
        self.inputs: dict[str, str] = {}
        self.steps: list[tuple[str, Result]] = []
        self.namespace = workspace.namespace if workspace else {}
        self._workspace, self._folder, self._masker = workspace, folder, masker
        self._failure = workspace.last_error() if workspace else ""
        self.error = self._failure and text_digest(steady(self._failure))
        self._mentioned: dict[str, str] = {}  # label → variable
        self._mentioned_files: dict[str, Path] = {}
        self._contents: dict[str, set[int]] = {}  # variable → the ids of the objects in it
        self._used: set[str] = set()
        self._bound: set[str] = set()
        self._random: set[str] = set()
        self._written: set[str] = set()

    def note_mentions(self, mentions: Iterable[Mention]) -> None:
        for mention in mentions:
            label = f"@{mention.name}"
            if mention.kind == "variable":
                self.inputs[label], self._mentioned[label] = (
                    self._of_variable(mention.name, mention.value),
                    mention.name,
                )
            elif mention.kind == "file":
                self.inputs[label], self._mentioned_files[label] = file_digest(mention.value), mention.value
            elif mention.kind == "cell":
                self.inputs[label] = text_digest(mention.value.partition("\nOutput:\n")[0])

    def note(self, labels: Iterable[str]) -> None:
        for label in labels:
            name = label.removeprefix("variable ")
            is_known = label in self.inputs or LATER + label in self.inputs or f"@{name}" in self._mentioned
            if not is_known and name.partition(".")[0] not in self._bound and label not in self._written:
                found = self.now(label)
                self.inputs[LATER + label if self._is_entangled(name) else label] = found

    def now(self, label: str) -> str:
        kind, _, name = label.partition(" ")
        if kind == "file" or label in self._mentioned_files:
            return file_digest(self._mentioned_files.get(label) or self._folder / name)
        if kind == "cell":
            sources = self._workspace.cell_sources() if self._workspace else ()
            return "present" if name in map(source_digest, sources) else MISSING
        name = self._mentioned.get(label, name)
        first, *attributes = name.split(".")
        try:
            value = self.namespace[first]
            for attribute in attributes:
                value = getattr(value, attribute)
        except Exception:
            return MISSING
        return self._of_variable(name, value)

    def files_named_by(self, values: Iterable[Any]) -> dict[str, tuple[int, int]]:
        """Their labels, each with a stamp that changes when it is written."""
        return self._files(named_files.in_code(ast.Module([], []), values), Path.cwd())

    def run_step(self, code: str, run: Callable[[], Result]) -> Result:
        """Run the agent's code, noting first what it reads."""
        assert self._workspace
        tree = self._workspace.parse(code)
        names = Names.of(tree)
        read = [name for name in sorted(names.reads) if self._workspace.holds(name)]
        self.note(f"variable {name}" for name in read)
        paths = named_files.in_code(tree, (self.namespace[name] for name in read))
        read_earlier, files = set(self.inputs), self._files(paths, Path.cwd())
        self.note(files)
        old_values = {name: id(self.namespace.get(name)) for name in names.rebinds}
        generators = generator_states()

        result = run()

        for label, stamp in self._files(paths, Path.cwd()).items():
            if stamp != files.get(label) and label not in read_earlier:
                self._written.add(label)
                self.inputs.pop(label, None)
        self._used |= names.reads | names.rebinds
        self._bound |= {n for n, old in old_values.items() if not result.failed or old != id(self.namespace.get(n))}
        if names.reads & self._random or drew_at_random(code, generators):
            self._random |= names.rebinds | names.changes
        else:
            result.check = text_digest(comparable(code, result.outputs))
        self.steps.append((code, result))
        return result

    def conclude(self, prompt: str, calls: Iterable[ToolCall]) -> Json:
        for call in calls:
            if not call.ours and call.status != "denied":  # it is not repeated, so its files count as they are now
                named = self._files(named_files.in_call(call), self._folder).keys() - self._written
                named |= {label for label, path in self._mentioned_files.items() if self._label(path) in named}
                self.inputs |= {label: self.now(label) for label in sorted(named)}
        changeable = [each for each in self.inputs if not each.startswith((LATER, "cell ", "@In["))]
        after = {label: self.now(label) for label in changeable} if self.steps else {}
        results = {label: found for label, found in after.items() if found != self.inputs[label]}
        binds = sorted(self._bound & self.namespace.keys())
        if results:  # all that must hold for the turn to count as already applied
            others = (f"variable {name}" for name in binds if f"@{name}" not in after)
            results |= {label: self.now(label) for label in others if label not in after}
        return {
            "inputs": self.inputs,
            "results": results,
            "binds": binds,
            "error": self.error,
            "fixes": self._fixes(prompt),
        }

    def _fixes(self, prompt: str) -> bool:
        """Whether the turn was about the error, and did not just happen to follow it."""
        failed_code = self._failure.partition("\n\nTraceback")[0]
        shares_names = self._used & {*re.findall(r"\w+", failed_code)} & self.namespace.keys()
        return bool(self.error and (_ABOUT_AN_ERROR.search(prompt) or (shares_names and not self._mentioned)))

    def _of_variable(self, name: str, value: Any) -> str:
        if type(value) is str and (masked := self._masker().text(value)) != value:
            return digest(masked)  # a weak password could be guessed from its digest
        if type(value) is types.ModuleType:
            return digest(value)
        return f"{digest(value, self._contents.setdefault(name, set()))} {summary(value)}"

    def _is_entangled(self, name: str) -> bool:
        """Whether it holds, or is held by, something that an earlier step has used: a figure and its axes."""
        used = {each: self.namespace.get(each) for each in self._used}
        inside, own_id = self._contents.get(name, ()), id(self.namespace.get(name, self))
        return any(
            (id(value) in inside or own_id in self._contents.get(each, ())) and type(value) is not types.ModuleType
            for each, value in used.items()
        )

    def _files(self, names: list[str], base: Path) -> dict[str, tuple[int, int]]:
        own = self._workspace.own_file if self._workspace else None
        return {self._label(path): stamp for path, stamp in named_files.stamps(names, base).items() if path != own}

    def _label(self, path: Path) -> str:
        return f"file {(path.relative_to(self._folder) if path.is_relative_to(self._folder) else path).as_posix()}"


def source_digest(source: str) -> str:
    return text_digest(source.strip())
