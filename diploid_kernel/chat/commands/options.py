"""The options with which a command's argument begins. What follows them is free text, and is left as typed."""

import re
from collections.abc import Collection

from ...errors import UsageError, suggest

_NAME = re.compile(r"--([\w-]+)[\s=]*")
_VALUE = re.compile(r"""(?:"([^"]*)"|'([^']*)'|(?!--)(\S+))\s*""")


def leading_options(text: str, known: Collection[str], flags: Collection[str] = ()) -> tuple[dict[str, str], str]:
    """The options and the rest. `flags` are those of the known that take no value."""
    given, at = {}, 0
    while option := _NAME.match(text, at):
        if (name := option[1]) not in known:
            raise UsageError(f"There is no option --{name} here. {suggest(name, known)}")
        if name in flags:
            given[name], at = "", option.end()
        elif value := _VALUE.match(text, option.end()):
            given[name], at = value[value.lastindex or 0], value.end()
        else:
            raise UsageError(f"--{name} needs a value.")
    return given, text[at:]
