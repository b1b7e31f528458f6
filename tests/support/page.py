"""The page's end of the panel's protocol, for what is quicker to try without a browser."""

import time
import uuid
from pathlib import Path


class Page:
    def __init__(self, kernel):
        self.kernel, self.state, self.turns, self.replies = kernel, {}, {}, {}
        kernel.on_other = self._receive
        code = "__import__('importlib').import_module('diploid_kernel.notebook.page').greet()"
        greeting = {"diploid": {"root": str(Path.cwd()), "path": "a.ipynb", "cells": []}}
        assert kernel.request({"code": code, "silent": True}, greeting).wait().reply["status"] == "ok"
        self._apply(self.call("open"))

    def call(self, action, **arguments):
        """The result, or the error's text."""
        key = uuid.uuid4().hex
        content = {"call": key, "action": action, "arguments": arguments, "cells": ["first"]}
        self.kernel.client.control_channel.send(self.kernel.client.session.msg("diploid", content))
        reply = self.until(lambda: self.replies.get(key))
        return reply["error"]["text"] if "error" in reply else reply["result"]

    def send(self, text):
        assert self.call("send", id=uuid.uuid4().hex, text=text, quote="", images=[]) is None

    def allow(self):
        self.call("answer", id=self.until(lambda: self.state["questions"])[0]["id"], decision="allow")

    def until(self, condition):
        deadline = time.monotonic() + 60  # a status that counts the seconds would keep the pump going for ever
        while not (result := condition()):
            assert time.monotonic() < deadline, f"it never happened: {self.state}"
            self.kernel.pump()
        return result

    def text(self, number):
        return "".join(part.get("text", "") for part in self.turns.get(number, {}).get("parts", ()))

    def ended(self, number):
        self.until(lambda: number in self.turns and self.turns[number]["facts"]["over"])
        return self.turns[number]["facts"]["footer"]

    def _receive(self, message):
        if message["msg_type"] == "diploid":
            content = message["content"]
            self.replies[content.get("call")] = content
            self._apply(content.get("update") or content)

    def _apply(self, update):
        self.state |= update.get("state", {})
        for change in update.get("changes", ()):
            turn = self.turns[change["number"]]
            turn["facts"] = change["facts"]
            for each in change["parts"]:
                if "more" in each:
                    turn["parts"][each["index"]]["text"] += each["more"]
                else:
                    turn["parts"][each["index"] : each["index"] + 1] = [each["part"]]
        for turn in (*update.get("page", {}).get("turns", ()), *update.get("turns", ())):
            self.turns[turn["number"]] = turn
