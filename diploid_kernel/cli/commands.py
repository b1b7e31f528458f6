"""What each of the shell's commands does. Each returns the exit status."""

import argparse
import json
import os
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from ..chat.chat import Chat
from ..chat.commands import find, is_command
from ..chat.commands.doctor import FAILED
from ..chat.commands.sessions import numbered
from ..chat.commands.transfer import export_session
from ..chat.recall import memories
from ..chat.report import Report
from ..chat.request import Request
from ..errors import UsageError, suggest
from ..exchange import Exchange
from ..home import home
from ..journal import file as journal_file
from ..journal.journal import Journal, identity_folder, journal_path, new_chat_name
from ..journal.state import ChatState
from ..journal.turn import Turn
from ..loop import submit
from ..replay.check import check
from ..reply import Reply
from ..settings.files import NAME, project_file
from ..settings.layers import load_settings
from ..settings.schema import parse
from ..views.escape import printable, revealed
from ..views.terminal import TerminalView
from ..work.commands import task_limits
from ..work.task import Task, TaskChat
from ..work.timing import seconds


def ask(options: argparse.Namespace) -> int:
    text = _prompt(options)
    text = "/memory" if options.show_memory and not text.strip() else text
    options.session = options.session or new_chat_name()
    view = TerminalView(None if options.json else sys.stdout, sys.stderr)
    result, chat = _respond(options, Request(text, is_command(text), settles=True), view)
    used = result.memories if isinstance(result, Turn) else []
    if options.json:
        reply = asdict(Reply.of(Report(*result.unsaved, *result.blocks) if isinstance(result, Report) else result))
        del reply["error"]  # here a failure is raised, and printed as an object of its own
        who = {"identity": chat.settings.identity, "session": options.session}
        shown = {"memories": used} if options.show_memory else {}
        print(json.dumps({**who, "answer": reply["text"], **reply, **shown}))
    elif options.show_memory and isinstance(result, Turn):
        lines = (f"  {memory['id']}  {memory['text']}" for memory in used)
        print(printable("\n".join([f"Used {memories(len(used))}{':' if used else '.'}", *lines])), file=sys.stderr)
    return 0


def run(options: argparse.Namespace) -> int:
    """The status is 0 only if it has finished, and no check has failed."""
    arguments = parse({name: getattr(options, name) for name in ("engine", "model", "approve")}, "diploid")
    path, limits = home() / "tasks" / f"{new_chat_name()}.jsonl", task_limits(vars(options))
    chat = TaskChat(path, _folder(options), arguments)
    task = Task(chat, lambda: chat.work.limits | limits, options.check)
    view = TerminalView(None if options.json else sys.stdout, sys.stderr)
    Exchange(chat, Request(_prompt(options)), view, None, task).wait()
    ending = asdict(task.ending)
    is_finished, answer = ending["status"] == "finished", ending.pop("result")
    if options.json:
        print(json.dumps({"answer": answer, "finished": is_finished, **ending, "journal": str(path)}))
    else:
        check = {True: "verified", False: "the check failed", None: "not verified"}[ending["verified"]]
        why = "" if is_finished else answer.rpartition("\n\n")[2]
        print(
            printable("\n".join(filter(None, (why, ending["evidence"], f"{ending['status']}, {check}")))),
            file=sys.stderr,
        )
    return not is_finished or ending["verified"] is False


def _prompt(options: argparse.Namespace) -> str:
    text = " ".join(options.prompt)
    if text == "-" or (not options.prompt and not sys.stdin.isatty()):
        return sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    return text


def doctor(options: argparse.Namespace) -> int:
    result, _ = _respond(options, Request("/doctor", is_command=True), TerminalView(sys.stdout, sys.stderr))
    return FAILED in Reply.of(result).text


def _respond(options: argparse.Namespace, request: Request, view: TerminalView) -> tuple[Turn | Report, Chat]:
    arguments = parse({name: getattr(options, name) for name in ("engine", "model", "identity", "approve")}, "diploid")
    name = options.session or "doctor"
    chat = Chat(lambda identity: Journal(journal_path(identity, name)), _folder(options), arguments)
    command = find(request.text)
    confirm = (lambda question: True) if command and command.name == "forget" else None  # typing it here is the yes
    try:
        return Exchange(chat, request, view, confirm).wait(), chat
    finally:
        submit(chat.close()).result()


def serve(options: argparse.Namespace) -> int:
    from ..bridges.service import Service

    arguments = parse({name: getattr(options, name) for name in ("engine", "model", "identity")}, "diploid")
    http = {name: value for name in ("host", "port") if (value := getattr(options, name))}
    if Service(_folder(options), arguments, seconds(options.drain)).run(http, options.approve):
        os.execv(sys.executable, sys.orig_argv)
    return 0


def replay(options: argparse.Namespace) -> int:
    failures = 0
    for path in options.notebooks:
        passed, report = check(path)
        print(report, flush=True)
        failures += not passed
    return bool(failures)


def export(options: argparse.Namespace) -> int:
    """It only reads the journal, so a kernel may have the chat open."""
    identity = load_settings(Path.cwd(), parse({"identity": options.identity}, "diploid")).identity
    chats = sorted((identity_folder(identity) / "chats").glob("*.jsonl"), key=lambda path: -path.stat().st_mtime)
    path = journal_path(identity, options.session) if options.session else next(iter(chats), None)
    if not path or path not in chats:
        recent = [chat.stem for chat in chats[:10]]
        raise UsageError(f"There is no such chat. {suggest(options.session or '', recent)}")
    state = ChatState(journal_file.read(path))
    session = numbered(state.sessions, options.number, "session") if options.number else state.session
    print(export_session(session, path, options.file, code=options.code))
    return 0


def trust(options: argparse.Namespace) -> int:
    if not (file := project_file(_folder(options))):
        raise UsageError(f"There is no {NAME} in or above {_folder(options)}.")
    file.values  # noqa: B018 - an invalid file is refused now, not at the next prompt
    file.trust()
    print(f"{revealed(file.text)}\n{file.path} is trusted, until it changes.")
    return 0


def lab(options: argparse.Namespace) -> int:
    if not find_spec("jupyterlab"):
        raise UsageError("JupyterLab is not installed here. Install it with: pip install jupyterlab")
    from jupyterlab.labapp import LabApp

    LabApp.launch_instance(sys.argv[2:])
    return 0


def _folder(options: argparse.Namespace) -> Path:
    folder = Path(options.folder).expanduser().resolve()
    folder = folder.parent if folder.name == NAME else folder
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}.")
    return folder
