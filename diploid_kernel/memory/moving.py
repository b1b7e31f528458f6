"""Brings the memories and the dialogue of a project's former folder to its present one."""

import os
from dataclasses import replace

from ..errors import UsageError
from .hindsight import Hindsight
from .ledger import Ledger
from .projects import Projects, find_beside, mark_of
from .spool import Spool, spool_folder


class Mover:
    def __init__(self, project: str, ledger: Ledger, hindsight: Hindsight | None) -> None:
        self._project, self._ledger, self._hindsight = project, ledger, hindsight
        self._home = ledger.store.path.parent
        self._projects = Projects(self._home)
        self._has_arrived = False
        self.is_newcomer = False  # the identity had not worked in this folder, under any path, and nobody is told yet

    def arrive(self) -> None:
        """Note which folder this is. If it is surely one that we knew by another path, take that over."""
        if self._has_arrived or not self._home.parent.is_dir():
            return
        with self._ledger.failures():
            if os.path.isdir(self._project) and self._projects.marks().get(self._project) != mark_of(self._project):
                with self._ledger.exclusively():
                    self._move_in()
        self._has_arrived = True

    def left_behind(self) -> dict[str, int]:
        """The folders that are gone, and how many memories each has."""
        self.arrive()
        others: dict[str, int] = self._ledger.read_or({}, lambda index: index.other_projects())
        return {project: size for project, size in others.items() if not os.path.isdir(project)}

    def take_over(self, old: str) -> int:
        """Returns how many memories came."""
        if os.path.isdir(old):
            raise UsageError(f"{old} still exists, so its memories stay its own. To share one, /promote it there.")
        with self._ledger.failures():
            if old not in self.left_behind() and old not in self._projects.marks():
                raise UsageError(f"Nothing is remembered of {old[:200]}. /memory lists the folders that are gone.")
        with self._ledger.exclusively():
            return self._bring(old, self._project)

    def _move_in(self) -> None:
        mark, marks = mark_of(self._project), self._projects.marks()
        known = marks.get(self._project, mark)
        if known != mark and (renamed := find_beside(self._project, known)):
            # It was set aside, and this folder only has its name.
            if marks.get(renamed, known) != known:  # that path has another's memories: these wait until it is opened
                renamed = f"{renamed} (formerly {self._project})"
            self._bring(self._project, renamed)
            self._projects.note_mark(renamed, known)
        former = [old for old in marks if mark and marks[old] == mark != mark_of(old)]  # else it is mounted twice
        for old in former:
            self._bring(old, self._project)
        self._projects.note_mark(self._project, mark)
        self.is_newcomer = not former and self._project not in marks

    def _bring(self, old: str, new: str) -> int:
        records = [replace(record, project=new) for record in self._ledger.store.records_of(old)]
        if records:
            self._ledger.append(*records)
        Spool(spool_folder(self._home, old)).hand_over(spool_folder(self._home, new))
        if self._hindsight:
            for record in records:
                self._hindsight.retain(record)  # under the new folder's tag
        self._ledger.drop_other_indexes()
        self._projects.note_move(old, new)  # last, so that a move cut short is made again
        return len(records)
