"""The options that the bridges to other agents share."""

import re
from collections.abc import Mapping
from typing import Any

from ...settings import values

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,127}")
# Blocks of the prompt that a peer's turn lacks unless they are shared, since its answer leaves without approval.
PRIVATE_BLOCKS = ("promoted", "recall", "persona_memory")


def peer_name(value: Any) -> str:
    if not NAME.fullmatch(name := values.text(value)):
        raise ValueError("must be a name of up to 128 ASCII letters, digits and _ . : -")
    return name


PEER_OPTIONS: Mapping[str, values.Parser] = {
    "name": peer_name,
    "key_file": values.text,
    "max_turns": values.at_least(1, "turns"),
    "sends_per_turn": values.at_least(1, "messages"),
    "plain_http": values.yes_or_no,
    "share": lambda value: [values.one_of((*PRIVATE_BLOCKS, "folder"))(name) for name in values.texts(value)],
}
