"""A session as a notebook: either `%%agent` cells that replay, or the plain Python that worked."""

import json
import time
from typing import Any

from ..journal.turn import Turn
from ..rpc import Json
from ..views.escape import fenced, literal
from ..views.markdown import transcript, turn_blocks
from ..views.pages import closing_bundle, paginate
from .place import slot_of
from .recording import Recording, request_key
from .store import short_digest

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def replaying_cells(turns: list[Turn]) -> list[Json]:
    cells = [_cell("code", "%load_ext diploid_kernel")]
    made: set[str] = set()
    for order, turn in enumerate(turns):
        as_typed = turn.asked == turn.prompt  # else the key of its options is that of another prompt
        key = turn.options["key"] if as_typed and "key" in turn.options else request_key(turn.asked)
        recording = Recording.of(turn, key, thoughts=False, typed=False)
        if recording.unusable or "[masked" in turn.asked or (turn.options.get("line") and not as_typed):
            cells.append(_cell("markdown", transcript([turn])))
            continue
        wanted = {label.rpartition("variable ")[2].removeprefix("@") for label in recording.inputs}
        if needs := sorted(name for name in wanted - made if not name.startswith("cell ")):
            cells.append(
                _cell("markdown", literal(f"The next cell replays if these are as they were: {', '.join(needs)}."))
            )
        made |= wanted | {*recording.binds}

        cell = _cell("code", f"%%agent {turn.options.get('line', '')}".rstrip() + f"\n{turn.asked}")
        cell["id"] = short_digest(turn.at, turn.number, time.time())
        recording.at = recording.first = recording.since = round(turn.at + order / 1000, 3)
        recording.slot = slot_of(cell["id"], 0)
        if not turn.adopted:  # what someone else recorded stays theirs
            recording.sign()
        cells.append(cell | {"outputs": outputs_of(turn, recording.saved())})
    return cells


def outputs_of(turn: Turn, recording: Json) -> list[Json]:
    bundles = [*paginate(turn_blocks(turn, thoughts=False)), closing_bundle(turn, recording)]
    return [{"output_type": "display_data", "data": bundle, "metadata": {}} for bundle in bundles]


def plain_cells(turns: list[Turn]) -> list[Json]:
    cells = []
    for turn in turns:
        if steps := [call.code for call in turn.calls.values() if call.code and call.status == "completed"]:
            cells += [_cell("markdown", fenced(turn.asked, "text")), *(_cell("code", code) for code in steps)]
    return cells


def notebook_file(cells: list[Json], mark: str) -> bytes:
    """`mark` names the export and its cells' sources, so that a later export can tell that nobody has edited it."""
    cells = [{"id": short_digest(number, cell["source"]), **cell} for number, cell in enumerate(cells)]
    metadata = {mark: sources_digest(cells), "kernelspec": _KERNEL}
    lines = ",\n".join(map(json.dumps, cells))  # a cell on each, since `indent` takes as long as all the rest
    head = f'"metadata": {json.dumps(metadata)}, "nbformat": 4, "nbformat_minor": 5'
    return f'{{{head}, "cells": [\n{lines}\n]}}\n'.encode()


def sources_digest(cells: list[Json]) -> str:
    return short_digest(["".join(cell["source"]) for cell in cells])


def _cell(kind: str, source: str) -> Json:
    code: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return {"cell_type": kind, "metadata": {}, "source": source, **code}
