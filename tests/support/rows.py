"""Prompts for `map`, and a look at the engines that answer them."""

from contextlib import suppress

import psutil

from diploid_kernel.plugins import Refuse, Rewrite

from .scripted import do


class Censor:
    def before_turn(self, message):
        return Refuse("classified") if "top secret" in message else Rewrite(message.replace("Ada", "someone"))

    def before_tool(self, call):
        return Refuse("nothing is removed") if "rm " in call.detail else None


def row(text, *before):
    return do(*before, ("say", text))


def costing(amount):
    cost = {"amount": amount, "currency": "USD"}
    return ("update", {"sessionUpdate": "usage_update", "used": 10, "size": 100_000, "cost": cost})


def texts(replies):
    return [reply.text for reply in replies]


def engines(scripted):
    """The scripted agents that are running, whoever started them."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if str(scripted.log) in process.cmdline():
                found.append(process)
    return found
