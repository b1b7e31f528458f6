"""Text as search terms, for any script and for identifiers."""

import re
import sqlite3
import threading
import unicodedata
from functools import cache, lru_cache

from .english import BASE_FORMS, STOP_WORDS

_UNSPACED = (  # Thai and Lao, Myanmar, Khmer, kana, Han, and Hangul, whose particles join the word
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af"
)
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff\u0f71-\u0fbc"  # Indic and Tibetan marks, which \w leaves out
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_ASCII_WORD = re.compile(r"\w+")
_ENDING = re.compile(r"['’](?:s|t|d|m|re|ve|ll)\b")
_PART = re.compile(r"_|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SUFFIXES = ("s", "ed", "ing", "y", "l", "i", "er", "or", "ion", "ism", "e", "ic", "nt", "ou")  # Porter's rules end so
_LONGEST_WORD = 80
_REMEMBERED = 2**16  # words
_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    return [term for word in _words(text) for term in _terms_of(word)]


def spaced_terms(text: str) -> str:
    """The same terms with spaces between, several times faster where there is much text."""
    return " ".join(map(_spaced.__getitem__, text.split()))


class _Spaced(dict[str, str]):
    """The terms of each run of characters between spaces. A plain lookup takes half the time of `lru_cache`."""

    def __missing__(self, run: str) -> str:
        if len(self) > _REMEMBERED:
            self.clear()
        spaced = " ".join(terms(run))
        return self.setdefault(run, spaced) if len(run) <= _LONGEST_WORD else spaced


_spaced = _Spaced()


def keywords(text: str) -> list[str]:
    """The distinct terms that say what a text is about."""
    distinct = dict.fromkeys(_words(text))
    words = [word for word in distinct if word.lower() not in STOP_WORDS or (word.isupper() and len(word) > 1)]
    return list(dict.fromkeys(term for word in words for term in _terms_of(word, True)))


def _words(text: str) -> list[str]:
    text = _ENDING.sub("", text)
    if text.isascii():
        return _ASCII_WORD.findall(text)
    accents, word, _ = _patterns()
    return word.findall(unicodedata.normalize("NFC", accents.sub("", unicodedata.normalize("NFKD", text))))


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """Slow to compile, and plain ASCII never needs them."""
    return (
        re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\u00ad\u200c\u200d]"),
        re.compile(rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]|[{_VOWEL_SIGNS}])+|[{_EMOJI}]"),
        re.compile(f"[{_UNSPACED}]"),
    )


@lru_cache(_REMEMBERED)
def _terms_of(word: str, is_query: bool = False) -> tuple[str, ...]:
    if not word.isascii() and _patterns()[2].match(word):
        # With no dictionary to find the words, overlapping pairs stand for them. One character can be a word too.
        pairs = [word[start : start + 2] for start in range(len(word) - 1)]
        singles = [character for character in word if character >= "\u3400"]
        return tuple((pairs or [word]) if is_query and len(word) < 3 else pairs + singles or [word])
    word = word[:_LONGEST_WORD]
    parts = [part for part in _PART.split(word) if part]
    if is_query and len(parts) > 1:
        return (_stem(word), *(_stem(part) for part in parts if part.lower() not in STOP_WORDS))
    return tuple(map(_stem, [word, *parts] if parts != [word] else parts))


@lru_cache(_REMEMBERED)
def _stem(word: str) -> str:
    word = word.casefold()
    word = BASE_FORMS.get(word, word)
    if not (word.isascii() and word.isalpha() and word.endswith(_SUFFIXES)):
        return word
    with _stemming:
        porter = _porter()
        porter.execute("INSERT INTO words VALUES (?)", (word,))
        try:
            return str(porter.execute("SELECT term FROM stems").fetchone()[0])
        finally:
            porter.rollback()


@cache
def _porter() -> sqlite3.Connection:
    """SQLite has Porter's stemmer, but shows its work only through a table."""
    porter = sqlite3.connect(":memory:", check_same_thread=False)
    porter.execute("CREATE VIRTUAL TABLE words USING fts5(word, tokenize='porter ascii', content='')")
    porter.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, row)")
    return porter


def match(words: list[str], operator: str = "OR") -> str:
    """An FTS5 query. Terms hold no quotes, and within quotes nothing is an operator."""
    return f" {operator} ".join(f'"{word}"' for word in words)
