"""The `diploid` command: its arguments, and how it ends."""

import argparse
import json
import os
import sys
from pathlib import Path

from .. import __version__
from ..errors import DiploidError
from ..settings.files import NAME
from ..settings.schema import APPROVALS
from ..views.escape import printable

_IDENTITY = "whose persona, memory and chats"


def main() -> int:
    parser = _parser()
    options, extra = parser.parse_known_args(sys.argv[1:] or ["--help"])
    if extra and options.run != "lab":
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    try:
        from . import commands  # only now, so that --help and a mistyped option are answered at once

        return int(getattr(commands, options.run)(options))
    except DiploidError as error:
        if getattr(options, "json", False):
            print(json.dumps({"error": str(error), "type": type(error).__name__}))
        print(printable(f"diploid: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "diploid",
        description="Any ACP agent, in your notebook or your shell.",
        epilog="In a notebook, run `%load_ext diploid_kernel`, and then `%agent /help`.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    engine = argparse.ArgumentParser(add_help=False)
    engine.add_argument("--engine", help="a preset's name or a command line")
    engine.add_argument("--model", help="one of that engine's; `diploid ask /models` lists them")
    engine.add_argument("--approve", choices=APPROVALS, help="what may run without a question (default: ask)")
    engine.add_argument("--folder", default=".", help="where the agent works (default: here)")
    chat = argparse.ArgumentParser(add_help=False, parents=[engine])
    chat.add_argument("--identity", help=_IDENTITY)
    chat.add_argument("--session", "--chat", metavar="NAME", help="go on with this chat (default: a new one)")

    ask = commands.add_parser("ask", parents=[chat], help="send a prompt, or a /command")
    ask.add_argument("prompt", nargs="*", help="default, or -: read it from standard input")
    ask.add_argument("--json", action="store_true", help="print one JSON object in place of the text")
    ask.add_argument("--show-memory", action="store_true", help="also print the memories that the turn used")
    ask.set_defaults(run="ask")

    run = commands.add_parser("run", parents=[engine], help="do one bounded task, with no identity and no memory")
    run.add_argument("prompt", nargs="*", metavar="task", help="default, or -: read it from standard input")
    run.add_argument("--check", default="", metavar="COMMAND", help="the task is verified if this exits with 0")
    for limit, unit in (("timeout", "SPAN"), ("tokens", "N"), ("cost", "AMOUNT"), ("steps", "TOOL_CALLS")):
        run.add_argument(f"--{limit}", metavar=unit, help=f"default: the setting work.{limit}")
    run.add_argument("--json", action="store_true", help="print one JSON object in place of the text")
    run.set_defaults(run="run")

    commands.add_parser("doctor", parents=[chat], help="check the settings and the engine").set_defaults(run="doctor")

    serve = commands.add_parser("serve", parents=[engine], help="run the bridges that are set up, or else HTTP")
    serve.add_argument("--identity", help=_IDENTITY)
    serve.add_argument("--host", help="for HTTP (default: 127.0.0.1)")
    serve.add_argument("--port", help="for HTTP (default: 4003)")
    serve.add_argument("--drain", default="60", metavar="SPAN", help="how long running turns may take at the end")
    serve.set_defaults(run="serve")

    replay = commands.add_parser("replay", help="run notebooks with no engine, and change no file")
    replay.add_argument("notebooks", nargs="+", type=Path, metavar="NOTEBOOK")
    replay.set_defaults(run="replay")

    export = commands.add_parser("export", help="write a session as .ipynb, .md or .jsonl")
    export.add_argument("file", type=Path)
    export.add_argument("--session", "--chat", metavar="NAME", help="the chat (default: the one used last)")
    export.add_argument("--number", default="", help="which of its sessions (default: its current one)")
    export.add_argument("--identity", help=_IDENTITY)
    export.add_argument("--code", action="store_true", help="only the Python that worked, as ordinary cells")
    export.set_defaults(run="export")

    trust = commands.add_parser("trust", help=f"trust a project's {NAME}, until it changes")
    trust.add_argument("folder", nargs="?", default=".")
    trust.set_defaults(run="trust")

    commands.add_parser("lab", add_help=False, help="start JupyterLab, with its own arguments").set_defaults(run="lab")
    return parser
