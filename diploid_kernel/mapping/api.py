"""A map, from the caller's thread: replay what is recorded, and wait for the rest."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..chat.chat import Chat
from ..chat.request import Approve, Request
from ..chat.typed import OutputType
from ..errors import ReplayError, UsageError
from ..exchange import Exchange
from ..loop import on_loop, submit
from ..replay.record_file import RecordFile
from ..reply import Reply
from ..wording import count
from . import arguments
from .brief import Brief
from .cell_store import cell_store
from .ledger import Ledger
from .pool import LocalPool, Pool
from .progress import Progress
from .run import Run
from .tally import Tally

_WORKERS = 4


def map_prompts(
    chat: Chat,
    approve: Approve | None,
    given: Iterable[str],
    *,
    hint: Any,
    workers: int | None,
    client: Any,
    record: Any,
    max_cost: float | None,
    max_tokens: int | None,
    fresh: bool,
) -> list[Reply]:
    workers, path = arguments.whole_number("workers", workers), arguments.record_path(record)
    limits = arguments.limit("max_cost", max_cost), arguments.limit("max_tokens", max_tokens)
    output = None if hint is None else OutputType(hint)
    if client is not None:
        _cluster().check_client(client)
    prompts, store = arguments.read_prompts(given), cell_store()
    if not prompts:
        return []

    brief = submit(Brief.of(chat)).result()
    file = _record_file(path, brief, store)
    ledger = Ledger(file, prompts, output, brief) if file else None
    known: list[Reply | None] = [None] * len(prompts)
    if ledger and not fresh and brief.settings.replay != "off":
        known = ledger.replies()
    missing = sum(reply is None for reply in known)
    tally = Tally(len(prompts), *limits, replayed=len(prompts) - missing)
    if tally.replayed and file and file.is_private:
        tally.notes.append("Replayed from this machine's store. fresh=True asks again; record= makes a file to share.")
    if not missing:
        Progress(tally).finish(None)
        return [reply for reply in known if reply]

    reasons = [f"For {count(number, 'row')}, {reason}." for reason, number in ledger.reasons.items()] if ledger else []
    _check_may_ask(brief, known, ledger, reasons)
    on_loop(chat.plugins.registry.require_guards)
    tally.notes += [*brief.notices, *(f"Asked again: {reason[0].lower()}{reason[1:]}" for reason in reasons)]
    if file:
        file.prepare()
    pool: Pool
    if client is None:  # each process of a local model holds a copy of it
        pool = LocalPool(brief, output, workers or (1 if brief.target.engine.small else _WORKERS), chat)
    else:
        if chat.plugins.has("before_tool"):  # a guard that cannot be heard refuses
            brief = replace(brief, settings=replace(brief.settings, approve="none"))
            tally.notes.append("A plugin guards tool calls and cannot do so on a cluster, so rows are denied any.")
        pool = _cluster().ClusterPool(client, brief, output, approve, workers)
    run = Run(prompts, known, pool, ledger, tally, chat)
    try:
        Exchange(chat, Request(""), Progress(tally), approve, run).wait()
    except BaseException as error:
        _hand_over(error, run.replies, is_recorded=bool(file))
        raise
    return run.replies


def _record_file(path: Path | None, brief: Brief, store: Path | None) -> RecordFile | None:
    if named := path or (brief.settings.record and brief.folder / brief.settings.record):
        return RecordFile(named)
    return RecordFile(store, is_private=True) if store else None


def _check_may_ask(brief: Brief, known: list[Reply | None], ledger: Ledger | None, reasons: list[str]) -> None:
    if brief.settings.replay == "only":
        missing = [position for position, reply in enumerate(known) if reply is None]
        where = f"from {ledger.file.path.name}" if ledger and not ledger.file.is_private else "without record="
        cause = f"Cannot replay {count(len(missing), 'row')} of {len(known):,} {where}; the first is row {missing[0]}."
        advice = "Replay is `only`, so no agent is asked. Run the map with an agent and record=, and keep that file."
        raise ReplayError("\n".join([cause, *reasons, advice]))
    if brief.target.refusal:
        raise brief.target.refusal


def _hand_over(error: BaseException, replies: list[Reply], *, is_recorded: bool) -> None:
    """What has been paid for goes with the exception."""
    error.replies = replies  # type: ignore[attr-defined]
    if isinstance(error, KeyboardInterrupt):
        where = "Run it again to do the rest." if is_recorded else "They are in this exception's .replies."
        words = f"Interrupted, with {count(sum(not reply.error for reply in replies), 'row')} finished. {where}"
        error._render_traceback_ = lambda: [words]  # type: ignore[attr-defined]
        error.add_note(words)


def _cluster() -> Any:
    try:
        from . import cluster
    except ImportError:
        raise UsageError('client needs Dask. In a clone of diploid-kernel, run: pip install ".[dask]"') from None
    return cluster
