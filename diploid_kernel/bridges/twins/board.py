"""The shared task board: one JSON file that both agents edit. All of this blocks."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock

from ...errors import BridgeError, UsageError, suggest
from ...journal.file import parse
from ...rpc import Json
from .file import shared

STATUSES = ("pending", "in_progress", "done")
LISTS = ("agreed_items", "pending_items")
_LARGEST = 2**20


class Board:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> Json:
        content = b""
        if os.path.lexists(self.path):
            with shared(self.path, "rb") as file:
                content = file.read(_LARGEST + 1)
        board = parse(content if content.strip() else b"{}") if len(content) <= _LARGEST else None
        if board is None or not _is_well_formed(board):
            problem = "is not a task board in JSON of up to 1 MB"
            raise BridgeError(f"{self.path} {problem}. It is untouched: correct it, or try again if it is being saved.")
        return board

    def text(self) -> str:
        return json.dumps(board, indent=2, ensure_ascii=False) if (board := self.read()) else "The board is empty."

    def add(self, description: str, assigned_to: str, goal: str = "") -> str:
        """A subtask, under the task with that goal, or else the newest."""
        with self._changed() as board:
            tasks = board.setdefault("active_tasks", [])
            taken = {str(each.get("id")) for each in (*tasks, *_subtasks(board))}
            if not (task := next((each for each in reversed(tasks) if goal in ("", each.get("goal"))), None)):
                tasks.append(task := {"id": _new_id("t", taken), "goal": goal or description})
            subtask = {"id": _new_id("s", taken), "desc": description, "assigned_to": assigned_to}
            task.setdefault("subtasks", []).append({**subtask, "status": "pending", "result": None})
        return f"Added {subtask['id']} for {assigned_to}."

    def update(self, id: str, status: str, result: str = "", assigned_to: str = "") -> str:
        if status not in STATUSES:
            raise UsageError(f"There is no status {status}. {suggest(status, STATUSES)}")
        changes = {"status": status, "result": result, "assigned_to": assigned_to}
        with self._changed() as board:
            found = [each for each in _subtasks(board) if str(each.get("id")) == id]
            if len(found) != 1:
                nearest = suggest(id, (str(each.get("id")) for each in _subtasks(board)))
                raise UsageError(f"Several subtasks have the id {id}." if found else f"No subtask is {id}. {nearest}")
            found[0].update({name: value for name, value in changes.items() if value})
        return f"{id} is {status}."

    def record(self, item: str, state: str) -> str:
        """An item is in one of the two lists."""
        into, out_of = LISTS if state == "agreed" else reversed(LISTS)
        with self._changed() as board:
            board[out_of] = [each for each in board.get(out_of, []) if each != item]
            board[into] = [*(each for each in board.get(into, []) if each != item), item]
        return f"It is in {into}."

    @contextmanager
    def _changed(self) -> Iterator[Json]:
        """Fields that we do not know stay as they are, and no reader sees half a file."""
        draft = self.path.with_name(f".{os.urandom(8).hex()}")
        try:
            with FileLock(f"{self.path}.lock", timeout=10):
                yield (board := self.read())
                content = json.dumps(board, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
                if len(content) > _LARGEST:
                    raise UsageError("The board would be over 1 MB. Shorten this, or remove tasks that are done.")
                draft.write_bytes(content)
                if self.path.exists():
                    shutil.copymode(self.path, draft)
                draft.replace(self.path)
        except OSError as error:
            raise BridgeError(f"Cannot write {self.path}: {error.strerror or 'its lock is held'}.") from None
        finally:
            draft.unlink(missing_ok=True)


def _is_well_formed(board: Json) -> bool:
    def are_objects(value: object) -> bool:
        return isinstance(value, list) and all(isinstance(each, dict) for each in value)

    tasks = board.get("active_tasks", [])
    has_lists = all(isinstance(board.get(name, []), list) for name in LISTS)
    return has_lists and are_objects(tasks) and all(are_objects(task.get("subtasks", [])) for task in tasks)


def _subtasks(board: Json) -> list[Json]:
    return [subtask for task in board.get("active_tasks", []) for subtask in task.get("subtasks", [])]


def _new_id(prefix: str, taken: set[str]) -> str:
    return next(id for number in count(1) if (id := f"{prefix}{number}") not in taken)
