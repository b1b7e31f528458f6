"""A session as a notebook: either `%%agent` cells that replay, or the plain Python that worked."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

from ..journal.turn import Turn
from ..rpc import Json
from ..views.escape import fenced, literal
from ..views.markdown import transcript, turn_blocks
from ..views.pages import closing_bundle, paginate
from .place import slot_of
from .recording import Recording, request_key
from .signing import signing_key
from .store import short_digest

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def replaying_cells(turns: list[Turn]) -> Iterator[Json]:
    yield _cell("code", "%load_ext diploid_kernel")
    made: set[str] = set()
    key = signing_key()
    for order, turn in enumerate(turns):
        asked, line = turn.asked, turn.options.get("line", "")
        as_typed = asked == turn.prompt  # else the key of its options is that of another prompt
        request = turn.options["key"] if as_typed and "key" in turn.options else request_key(asked)
        recording = Recording.of(turn, request, thoughts=False, typed="--as" in line)
        if recording.unusable or "[masked" in asked or (line and not as_typed):
            yield _cell("markdown", transcript([turn]))
            continue
        if recording.inputs:
            wanted = {label.rpartition("variable ")[2].removeprefix("@") for label in recording.inputs}
            if needs := sorted(name for name in wanted - made if not name.startswith("cell ")):
                yield _cell(
                    "markdown", literal(f"The next cell replays if these are as they were: {', '.join(needs)}.")
                )
            made |= wanted
        made.update(recording.binds)

        cell = _cell("code", f"%%agent {line}".rstrip() + f"\n{asked}")
        recording.at = recording.first = recording.since = round(turn.at + order / 1000, 3)
        recording.slot = slot_of(cell["id"], 0)
        if not turn.adopted:  # what someone else recorded stays theirs
            recording.sign(key)
        cell["outputs"] = outputs_of(turn, recording.saved())
        yield cell


def outputs_of(turn: Turn, recording: Json) -> list[Json]:
    bundles = [*paginate(turn_blocks(turn, thoughts=False)), closing_bundle(turn, recording)]
    return [{"output_type": "display_data", "data": bundle, "metadata": {}} for bundle in bundles]


def plain_cells(turns: list[Turn]) -> list[Json]:
    cells = []
    for turn in turns:
        if steps := [call.code for call in turn.calls.values() if call.code and call.status == "completed"]:
            cells += [_cell("markdown", fenced(turn.asked, "text")), *(_cell("code", code) for code in steps)]
    return cells


def notebook_file(cells: Iterable[Json], mark: str) -> Iterator[bytes]:
    """`mark` names the export and its cells' sources, so that a later export can tell that nobody has edited it."""
    from pydantic_core import PydanticSerializationError, to_json  # three times as quick as `json`

    sources: list[str] = []
    yield b'{"cells": ['
    for cell in cells:
        yield b",\n" if sources else b"\n"
        sources.append(cell["source"])
        try:
            yield to_json(cell)
        except PydanticSerializationError:  # half a surrogate pair
            yield json.dumps(cell).encode()
    metadata = json.dumps({mark: short_digest(sources), "kernelspec": _KERNEL})
    yield f'\n], "metadata": {metadata}, "nbformat": 4, "nbformat_minor": 5}}\n'.encode()


def sources_digest(cells: list[Json]) -> str:
    return short_digest(["".join(cell["source"]) for cell in cells])


def _cell(kind: str, source: str) -> Json:
    code: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return {"id": os.urandom(8).hex(), "cell_type": kind, "metadata": {}, "source": source, **code}
