"""The options of `%%agent`."""

import argparse
import keyword
import re
from typing import NoReturn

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
_parser.add_argument("--chat")
_parser.add_argument("--engine")
_parser.add_argument("--model")

FLAGS = tuple(_parser._option_string_actions)

_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_QUOTED = re.compile(r"""^(--[\w-]+=)?(["'])(.*)\2$""")


def parse_options(line: str) -> argparse.Namespace:
    options, extra = _parser.parse_known_args([_QUOTED.sub(r"\1\3", word) for word in _WORD.findall(line)])
    if extra and extra[0].startswith("-"):
        raise UsageError(f"%%agent has no option {extra[0]}. {suggest(extra[0], FLAGS)}")
    if extra:
        raise UsageError(
            "Only options may follow %%agent. Put the prompt on the lines below it, or use %agent."
        )
    return options
