"""The agent's tools for its memory and its skills. Their docstrings are what it reads."""

from typing import TYPE_CHECKING

from ..errors import UsageError
from ..memory.record import is_meant_as_id
from ..skills.skill import skill_path, skill_text, write_skill
from ..tools.tool import Result, Tool
from ..wording import clip, count, one_line
from .recall import as_used, line, memories

if TYPE_CHECKING:
    from .chat import Chat

_MOST_RESULTS = 30
_LONGEST_RESULT = 4000


def memory_tools(chat: "Chat") -> list[Tool]:
    def source() -> str:
        return f"agent, turn {chat.running.turn.number} of {chat.name}" if chat.running else "agent"

    def memory_recall(query: str, limit: int = 10, tags: list[str] | None = None) -> Result:
        """Search your memory of this project, and your promoted facts, by keywords. The best come first."""
        hits = chat.memory.recall(query, _bounded(limit), tags=tags or ())
        lines = [clip(line(hit), _LONGEST_RESULT) for hit in hits] or ["Nothing matches."]
        found = f"Found {memories(len(hits))}. {hits.notice}".strip()
        return Result.private("\n".join([*lines, hits.notice]).strip(), found, as_used(hits))

    def memory_retain(text: str, tags: list[str] | None = None, corrects: str = "") -> Result:
        """Remember one self-contained fact for later sessions in this project. The user sees it.

        If it replaces a memory, give that one's id as `corrects`.
        """
        id = chat.memory.retain(text, tags or (), source=source(), corrects=corrects or None, once=True)
        return Result(f"Remembered as {id}. Source: {source()}.")

    def memory_promote(fact: str) -> Result:
        """Put a fact in every prompt, in every project. Give a memory's id, or the fact itself. The user sees it."""
        record = chat.memory.get(chat.memory.promote(fact.strip(), source=source()))
        return Result(f"Promoted {record.id}. Source: {record.source}.", memories=as_used([record]))

    def history_search(query: str, limit: int = 10) -> Result:
        """Search what was said in earlier turns, sessions and chats, by keywords."""
        turns = chat.memory.history(query, _bounded(limit))
        passages = [
            f"[{turn.when:%Y-%m-%d}; chat {turn.chat}, session {turn.session}, turn {turn.turn}]\n"
            f"<user>{clip(turn.prompt, 1000)}</user>\n{clip(turn.excerpt, _LONGEST_RESULT)}"
            for turn in turns
        ]
        where = "; ".join(f"turn {turn.turn} of {turn.chat}" for turn in turns)
        found = f"Found {count(len(turns), 'turn')}{where and ': '}{where}. {turns.notice}".strip()
        return Result.private("\n\n".join(passages) or "Nothing matches.", found)

    def promotion(fact: str) -> str:
        """An older memory is not quoted in a reply, which is saved."""
        return _added(f"the memory {fact.strip()}, which /recall shows" if is_meant_as_id(fact) else fact)

    return [
        Tool(memory_recall, "read", title=lambda query, **_: f"Recall {one_line(query, 80)}", anywhere=True),
        Tool(
            memory_retain,
            title=lambda **_: f"Remember (source: {source()})",
            anywhere=True,
            diff=lambda text, **_: _added(text),
        ),
        Tool(memory_promote, title=lambda fact: f"Promote (source: {source()})", anywhere=True, diff=promotion),
        Tool(history_search, "read", title=lambda query, **_: f"Search history {one_line(query, 80)}", anywhere=True),
    ]


def skill_reader(chat: "Chat") -> Tool:
    def skill_read(name: str) -> Result:
        """Get the instructions of one of the skills that you were told about."""
        skill = chat.skills.get(name)
        if chat.skills.state(skill) == "off" or not skill.is_for_model:
            raise UsageError(f"The skill {skill.name} is not available to you.")
        chat.skills.called.add(skill.name)
        text = chat.skills.instructions(skill)
        if chat.running:
            chat.running.briefing.has("skill", skill.name, text)
        return Result.private(text, f"Read the skill {skill.name}.")

    return Tool(skill_read, "read", title=lambda name: f"Read the skill {one_line(name, 64)}", anywhere=True)


def skill_writer(chat: "Chat") -> Tool:
    def text_of(name: str, description: str, instructions: str) -> str:
        skill_path(chat.skills.folder("library"), name)
        taken = chat.skills.catalogue().skills.get(name.lower())
        if taken and taken.origin != "library":
            raise UsageError(f"There is a {taken.origin} skill {taken.name} already. Choose another name.")
        return chat.masker().data(skill_text(name, description, instructions))

    def skill_save(name: str, description: str, instructions: str) -> Result:
        """Add a procedure that has worked, and is worth repeating, to your library, once the user approves it.

        `description` says when to use it. Saving under the name of an earlier one replaces that.
        """
        write_skill(skill_path(chat.skills.folder("library"), name), text_of(name, description, instructions))
        return Result(f"The skill {name.lower()} is in the library.")

    return Tool(
        skill_save,
        "edit",
        asks=True,
        each_time=True,
        title=lambda name, **_: f"Save the skill {one_line(name, 64)} in the library",
        anywhere=True,
        diff=lambda **arguments: _added(text_of(**arguments)),
    )


def _added(text: str) -> str:
    return "".join(f"+{each}\n" for each in text.strip().splitlines())


def _bounded(limit: int) -> int:
    return min(max(limit, 1), _MOST_RESULTS)
