"""The options of `%%agent`."""

import argparse
import keyword
import re
import typing
from typing import Any, NoReturn

from ..errors import UsageError, suggest


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"%%agent: {message}. See %agent?")


def _variable(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise argparse.ArgumentTypeError(f"{name} cannot be a variable's name")
    return name


_parser = _Parser(add_help=False, allow_abbrev=False)
_parser.add_argument("-o", dest="name", type=_variable)
_parser.add_argument("--as", dest="type")
_replay = _parser.add_mutually_exclusive_group()
_replay.add_argument("--fresh", action="store_true")
_replay.add_argument("--pin", action="store_true")
_parser.add_argument("--dry-run", action="store_true")
_parser.add_argument("--background", action="store_true")
_parser.add_argument("--chat")
_parser.add_argument("--room")
_parser.add_argument("--to")
_parser.add_argument("--engine")
_parser.add_argument("--model")

FLAGS = tuple(_parser._option_string_actions)

_LONGEST_LINE = 10_000
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_QUOTED = re.compile(r"""^(--[\w-]+=)?(["'])(.*)\2$""")


def parse_options(line: str) -> argparse.Namespace:
    if len(line) > _LONGEST_LINE:
        raise UsageError(f"The options of %%agent have over {_LONGEST_LINE:,} characters. Put the prompt below them.")
    words: list[str] = []
    for word in _WORD.findall(line):
        # A type such as `dict[str, int] | None` may have spaces.
        is_type = words[-2:-1] == ["--as"] or "".join(words[-1:]).startswith("--as=")
        if is_type and not word.startswith("-"):
            words[-1] += f" {word}"
        else:
            words.append(_QUOTED.sub(r"\1\3", word))
    options, extra = _parser.parse_known_args(words)
    if extra and extra[0].startswith("-"):
        raise UsageError(f"%%agent has no option {extra[0]}. {suggest(extra[0], FLAGS)}")
    if extra:
        raise UsageError("Only options may follow %%agent. Put the prompt on the lines below it, or use %agent.")
    if options.type and not options.name:
        raise UsageError("--as needs -o NAME, the variable that gets the value.")
    if options.to and not options.room:
        raise UsageError("--to names seats of a room, and so needs --room NAME.")
    for name in ("type", "engine", "model", "chat", "background", "dry_run") if options.room else ():
        if getattr(options, name):
            flag = {"type": "as", "dry_run": "dry-run"}.get(name, name)
            raise UsageError(f"--{flag} does not go with --room, whose seats each have their own engine and model.")
    return options


def read_type(expression: str, namespace: dict[str, Any]) -> Any:
    """`Literal` and its like need no import."""
    try:
        return eval(expression, {name: getattr(typing, name) for name in typing.__all__} | namespace)
    except Exception as error:
        raise UsageError(f"Cannot read --as {expression}: {error}. Define the type in an earlier cell.") from None
