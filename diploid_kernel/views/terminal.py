"""A turn as it happens, in a terminal."""

import sys
import textwrap
from typing import TextIO

from ..chat.report import Report
from ..chat.request import Decision, Question
from ..journal.act import Speech
from ..rpc import Json
from .escape import printable, revealed
from .plain import call_line, footer, plan_lines, report_text
from .speech import is_aside, line
from .view import View

_ANSWERS: dict[str, Decision] = {"y": "allow", "yes": "allow", "a": "always", "always": "always"}


def ask_by_input(question: Question, out: TextIO) -> None:
    always = f", [a]lways allow {question.always}" if question.always else ""
    text = f"Allow? {question.title}\n{textwrap.indent(question.detail, '    ')}\n[y]es{always}, [N]o: "
    print(revealed(text), end="", file=out, flush=True)
    try:
        question.answer(_ANSWERS.get(input().strip().lower(), "deny"))
    except EOFError:
        question.answer("deny")


class TerminalView(View):
    """The reply goes to `out`, if there is one, and all else to `aside`."""

    def __init__(self, out: TextIO | None, aside: TextIO) -> None:
        super().__init__()
        self.can_ask = bool(sys.stdin and sys.stdin.isatty())
        self._out, self._aside = out, aside
        self._open_line: TextIO | None = None
        self._shown_status = ""
        self._calls: dict[str, str] = {}
        self._last_kind = ""

    def sequel(self, *, text: bool) -> View:
        view = TerminalView(self._out if text else None, self._aside)
        view.can_ask = False  # reading the keyboard would hold up the loop
        return view

    def show(self, event: Json) -> None:
        super().show(event)
        kind, turn = event["type"], self.turn
        if kind == "text" and self._out:
            self._write(self._out, event["text"], kind)
        elif kind == "speech" and self._out and turn:
            self._speak(self._out, turn.speeches[event["key"]], event)
        elif kind == "thought" and self.thoughts:
            self._write(self._aside, event["text"], kind)
        elif kind in ("notice", "attached", "retry"):
            self._line(event["text"])
        elif kind == "image":
            self._line(f"[{event['mime']}]")
        elif kind == "plan" and turn and turn.plan:
            self._line("\n".join(plan_lines(turn.plan)))
        elif kind == "tool" and turn:
            call = turn.calls[event["id"]]
            if self._calls.get(call.id) != (shown := call_line(call)):
                self._calls[call.id] = shown
                self._line(shown)
            code = call.code if event.get("status") == "in_progress" else ""
            for detail in (event.get("diff"), code, event.get("outputs") and call.output):
                if detail:
                    self._line(textwrap.indent(detail.rstrip(), "    "))

    def ask(self, question: Question) -> None:
        self._end_line()
        ask_by_input(question, self._aside)

    def tick(self) -> None:
        status = printable(self.status)
        if self._open_line and not status.startswith("still"):
            return
        if self._aside.isatty() and status not in (self._shown_status, "working…"):
            self._end_line()
            self._shown_status = status
            print(f"\x1b[2m{status}\x1b[0m", end="", file=self._aside, flush=True)

    def finish(self, report: Report | None) -> None:
        self._end_line()
        if self._out and report and not (self.turn and self.turn.speeches):
            print(report_text(Report(*report.unsaved, *report.blocks)), file=self._out)
        elif self._out and self.turn and self.turn.sent:
            self._line(footer(self.turn))

    def _speak(self, out: TextIO, speech: Speech, event: Json) -> None:
        """A speaker is named again whenever another has come between."""
        is_quiet = speech.act and is_aside(speech.act)
        if event["text"] and not is_quiet:
            name = "" if self._last_kind == speech.key else f"{speech.sender}: "
            self._write(out, name + event["text"], speech.key)
        if "act" in event and speech.act:
            self._write(out, f"{line(speech.act)}\n", "line")

    def _line(self, text: str) -> None:
        self._write(self._aside, f"{text}\n", "line")

    def _write(self, stream: TextIO, text: str, kind: str) -> None:
        if kind != self._last_kind or self._shown_status:
            self._end_line()
        text = printable(text)
        is_dim = kind in ("line", "thought") and stream.isatty()
        print(f"\x1b[2m{text}\x1b[0m" if is_dim else text, end="", file=stream, flush=True)
        self._open_line, self._last_kind = None if text.endswith("\n") else stream, kind

    def _end_line(self) -> None:
        if self._shown_status:
            print("\r\x1b[K", end="", file=self._aside, flush=True)
        if self._open_line:
            print(file=self._open_line, flush=True)
        self._open_line, self._shown_status = None, ""
