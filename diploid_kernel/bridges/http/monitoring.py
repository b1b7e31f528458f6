"""Health, and metrics in Prometheus's text format."""

import time

from ... import __version__
from .handler import Handler


class Health(Handler):
    def get(self) -> None:
        hub = self.hub
        facts = {"version": __version__, "seconds": round(time.time() - hub.started), "under_way": hub.under_way}
        status = "draining" if hub.is_draining else "ok"
        bridges = {name: bridge.status() for name, bridge in hub.bridges.items()}
        self.send({"status": status, **facts, "bridges": bridges}, 503 if hub.is_draining else 200)


class Metrics(Handler):
    def get(self) -> None:
        hub = self.hub
        turns = {f'{{bridge="{bridge}",ending="{_label(how)}"}}': n for (bridge, how), n in hub.outcomes.items()}
        tokens = {f'{{direction="{way}"}}': hub.totals[way] for way in ("input", "output")}
        metrics: list[tuple[str, str, dict[str, int] | dict[str, float]]] = [
            ("turns_total", "Turns that came through a bridge.", turns),
            ("turn_seconds_total", "The time that they took.", {"": hub.totals["milliseconds"] / 1000}),
            ("tokens_total", "The tokens that engines reported for them.", tokens),
            ("requests_under_way", "Requests that run or wait.", {"": hub.under_way}),
            ("chats_open", "Chats that are open.", {"": len(hub.chats)}),
            ("engines_running", "Their engines.", {"": sum(len(chat.engines.connections) for chat in hub.chats)}),
            ("start_time_seconds", "When it started, in Unix time.", {"": round(hub.started)}),
        ]
        self.set_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        for name, meaning, samples in metrics:
            kind = "counter" if name.endswith("_total") else "gauge"
            self.write(f"# HELP diploid_{name} {meaning}\n# TYPE diploid_{name} {kind}\n")
            self.write("".join(f"diploid_{name}{labels} {value}\n" for labels, value in samples.items()))


def _label(stop_reason: str) -> str:
    """An engine chooses it."""
    return stop_reason if stop_reason.isidentifier() and stop_reason.isascii() else "other"
