"""What the model is shown. It reads all of it again for each reply, slowly, so everything has a budget."""

from .model import Model

WINDOW = 2048
REPLY_TOKENS = 512
_WORDS_TOKENS = 896
_NEW_NOTES_TOKENS = 384
_SEVERAL_NOTES_TOKENS = 704  # a client sends remembered facts apart, and they must stay whole
_ALL_NOTES_TOKENS = 512
_MAX_NOTES = 8
_MAX_CHARACTERS_PER_TOKEN = 16
_INSTRUCTION = "You are a helpful assistant in a Jupyter notebook. Answer briefly."


class Conversation:
    def __init__(self) -> None:
        self._exchanges: list[tuple[str, str]] = []
        self._old_notes: list[str] = []
        self._new_notes: list[str] = []

    def note(self, context: list[str]) -> None:
        """Earlier context stays for a while, because a client sends some of it only once."""
        earlier = [note for note in self._old_notes + self._new_notes if note not in context]
        self._old_notes, self._new_notes = earlier[-_MAX_NOTES:], context[-_MAX_NOTES:]

    def add(self, words: str, reply: str) -> None:
        if reply:  # shown an empty reply, the model would imitate it
            self._exchanges.append((words, reply))

    def render(self, words: str, model: Model) -> list[int]:
        """The system message, the newest exchanges that fit, and the question."""
        notes = self._notes(model)
        system = model.message("system", model.encode(_INSTRUCTION) + notes)
        tail = _user_message(words, model, max(len(notes) - _ALL_NOTES_TOKENS, 0)) + model.opening("assistant")
        for asked, reply in reversed(self._exchanges):
            exchange = _user_message(asked, model) + model.message("assistant", model.encode(reply))
            if len(system) + len(exchange) + len(tail) > WINDOW - REPLY_TOKENS:
                break
            tail = exchange + tail
        return system + tail

    def _notes(self, model: Model) -> list[int]:
        new = _share(self._new_notes, _SEVERAL_NOTES_TOKENS if self._new_notes[1:] else _NEW_NOTES_TOKENS, model)
        room = _ALL_NOTES_TOKENS - len(new)
        return (_share(self._old_notes, room, model) if room >= _ALL_NOTES_TOKENS - _NEW_NOTES_TOKENS else []) + new


def _user_message(words: str, model: Model, lent: int = 0) -> list[int]:
    return model.message("user", _clip(words, _WORDS_TOKENS - lent, model))


def _share(notes: list[str], budget: int, model: Model) -> list[int]:
    """Each note gets an equal part of the budget, and what a short one leaves goes to the longer ones."""
    clipped: dict[str, list[int]] = {}
    for position, note in enumerate(sorted(notes, key=len)):
        clipped[note] = _clip(f"\n\n{note}", budget // (len(notes) - position), model)
        budget -= len(clipped[note])
    return [token for note in notes for token in clipped[note]]


def _clip(text: str, limit: int, model: Model) -> list[int]:
    """Cut the middle: the start says what a text is, and the end holds the latest news or the question."""
    reach = limit * _MAX_CHARACTERS_PER_TOKEN
    tokens = model.encode(text if len(text) <= 2 * reach else text[:reach] + text[-reach:])
    if len(tokens) <= limit:
        return tokens
    gap = model.encode(" ... ")
    head = limit // 3
    return tokens[:head] + gap + tokens[len(tokens) - (limit - head - len(gap)) :]
