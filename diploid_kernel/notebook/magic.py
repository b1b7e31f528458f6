"""Carries out `%agent` and `%%agent`."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from IPython.core.interactiveshell import InteractiveShell

from ..chat.chat import Chat
from ..chat.commands import is_command, is_one_command
from ..chat.commands.info import agent_commands
from ..chat.commands.table import COMMANDS
from ..chat.interception import CellErrors
from ..chat.report import Report
from ..chat.request import Request
from ..chat.typed import OutputType
from ..exchange import Exchange
from ..journal.journal import Journal, journal_path
from ..journal.turn import Turn
from ..loop import on_loop, submit
from ..masking import current_masker
from ..ownership import close_with
from ..replay.replayer import Replayer
from ..reply import Reply
from ..views.terminal import TerminalView
from ..workspace.mentions import completions
from . import host
from .finder import ChatFinder
from .history import history_of
from .options import FLAGS, parse_options, read_type
from .places import NotebookPlaces
from .workspace import ShellWorkspace

if TYPE_CHECKING:
    from ..panel.panel import Panel
    from ..rooms.chat import RoomChat
    from ..rooms.trace import Trace


class AgentMagic:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell, self._notebook = shell, host.notebook_of(shell).settle()
        self.finder = ChatFinder(self._notebook)
        self._places = NotebookPlaces(shell, self._notebook)
        self._replayers: dict[Chat, Replayer] = {}
        self._workspace = ShellWorkspace(shell)
        self._chats: dict[str | None, Chat] = {}
        self._panel: Panel | None = None
        self.chat(None)  # whose /config settings the named chats share
        history_of(shell).on_error = self._on_error

    @property
    def replayer(self) -> Replayer:
        return self._replayers[self.chat(None)]

    @property
    def panel(self) -> "Panel":
        from ..panel.panel import Panel

        self._panel = self._panel or Panel(self._shell, self)
        return self._panel

    def line(self, line: str) -> Reply:
        text = line.strip() or "/help"
        return Reply.of(self._run(Request(text, is_command(text)), self.chat(None)))

    def cell(self, line: str, body: str) -> None:
        options = parse_options(line)
        prompt = body.removesuffix("\n")  # IPython ends every cell with one
        output = OutputType(read_type(options.type, self._shell.user_ns)) if options.type else None
        request = Request(prompt, is_one_command(prompt), options.engine, options.model, output, options.dry_run)
        request.fresh, request.pin = options.fresh, options.pin
        if kept := line.replace("--fresh", "").strip():
            request.options = {"line": current_masker().text(kept)}

        if options.room:
            self._speak(options, request)
            return

        def bind(result: Turn | Report) -> None:
            if options.name and not options.dry_run:
                self._shell.user_ns[options.name] = Reply.of(result).value if output else Reply.of(result)

        # A batch run has no cell ids, and would end before the reply had come.
        request.background = bind if options.background and host.cell_id(self._shell) else None
        if request.background and not request.is_command and not options.dry_run:
            self._shell.user_ns.pop(options.name, None)  # an older reply must not pass for this one
        if isinstance(result := self._run(request, self.chat(options.chat)), Turn) or request.is_command:
            bind(result)

    def room(self, name: str, *, create: bool = False) -> "RoomChat":
        from ..rooms.chat import room_of
        from ..rooms.replaying import RoomReplayer

        self.finder.saw(host.cell_id(self._shell))
        room = on_loop(lambda: room_of(self.chat(None), name, create=create))
        if room not in self._replayers:
            self._replayers[room] = RoomReplayer(room, self._places)
        return room

    def in_room(self, name: str, request: Request) -> "Trace":
        from ..rooms.trace import Trace

        result, cell = self._run(request, self.room(name)), self._shell.execution_count
        return Trace(result.acts if isinstance(result, Turn) else (), lambda: self._shell.execution_count == cell)

    def mentionable(self, typed: str) -> Iterable[str]:
        return completions(typed, self._workspace, self._notebook.folder)

    def choices(self, before: list[str], *, is_cell: bool) -> Iterable[str]:
        """What may come after these words on a magic's line."""
        chat = self.chat(None)
        if is_cell:
            takes_value = COMMANDS.get(before[-1].removeprefix("--")) if before else None
            return takes_value.complete(chat) if takes_value else FLAGS
        if not before:
            return (f"/{name}" for name in sorted({*COMMANDS, *chat.plugins.commands(), *agent_commands(chat)}))
        command = COMMANDS.get(before[0][1:]) if len(before) == 1 and before[0].startswith("/") else None
        return command.complete(chat) if command else ()

    def chat(self, name: str | None) -> Chat:
        def open_journal(identity: str) -> Journal:
            return self.finder.open(identity) if name is None else Journal(journal_path(identity, name))

        if name not in self._chats:
            arguments = self._chats[None].arguments if None in self._chats else {}
            self._chats[name] = Chat(open_journal, self._notebook.folder, arguments, self._workspace)
            self._replayers[self._chats[name]] = Replayer(self._chats[name], self._places, name or "")
            close_with(self, self._chats[name])
        return self._chats[name]

    def close(self) -> None:
        for chat in self._chats.values():
            submit(chat.close()).result()
        if self._panel:
            self._panel.close()

    def _speak(self, options: Namespace, request: Request) -> None:
        from ..rooms.requests import cell_request

        trace = self.in_room(options.room, cell_request(request, options.to or ""))
        if options.name:
            self._shell.user_ns[options.name] = trace

    def _on_error(self, traceback: str) -> None:
        if (chat := self.chat(None)).plugins.has("on_cell_error"):
            view = host.cell_view() or TerminalView(sys.stdout, sys.stdout)
            Exchange(chat, Request(traceback), view, None, CellErrors(chat)).wait()

    def _run(self, request: Request, chat: Chat) -> Turn | Report:
        self.finder.saw(host.cell_id(self._shell))
        view = host.cell_view() or TerminalView(sys.stdout, sys.stdout)
        self._places.enter()
        request.settles = not host.cell_id(self._shell)
        try:
            return Exchange(chat, request, view, None, self._replayers[chat]).wait()
        finally:
            if self._panel:
                self._panel.refresh()
