"""Keeps secrets out of whatever we store or pass on: key-like environment values and token patterns."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

_SHORTEST_SECRET = 8
_LONGEST_TOKEN = 8192

_KEY_LIKE = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?\d*(_|$)|(^|_)(PASS|PAT|AUTH)$|_PWD$", re.I
)
# In code and data `key` and `token` are everyday words, so there the value must look the part too.
_SECRET_NAME = re.compile(r"(api_?key|access_?key|private_?key|secret(_?key)?|password|passwd)\d*$", re.I)
_SECRET_VALUE = re.compile(r"(?=.*\d.*\d)(?=.*[A-Z]|[a-f\d-]+$)(?=.*[a-z])[\w+=-]{20,200}", re.A)
_LABEL = re.compile(r"key|secret|passw(?:or)?d|token")
_ASSIGNED = re.compile(
    r"""["']?[ \t]{0,9}(?P<sign>[:=])(?P<space>[ \t]{0,9})"""
    r"""(?:(?P<quote>["'])(?P<quoted>.{8,200}?)(?P=quote)|(?P<bare>[^\s"']{8,200}))"""
)
_NAME_BEFORE = re.compile(r"(?:^|(?P<first>\n[ \t+-]*(?:export )?)|\W)(?P<name>\w+)\Z", re.A)
_CODE = re.compile(r"[\w.]*[(\[{$].*|[a-z_.]+[,)]*", re.I)
_RECOGNISABLE = 16  # characters; a repr or a table can cut a secret short
_NEVER_SECRET = re.compile(r"[-+]?[\d.]+|disabled|required|optional", re.I)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)([^\s/@]{8,})(?=@)")

# A token's prefix, and what must follow it.
_TOKENS = {
    "sk-": r"(?=[\w-]{0,64}[A-Z\d])[\w-]{20,}",
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "hf_", "gsk_", "npm_"), r"[A-Za-z\d]{30,}"),
    **dict.fromkeys(("github_pat_", "glpat-", "xoxb-", "xoxp-", "xapp-", "sk_live_"), r"[\w-]{20,}"),
    **dict.fromkeys(("AKIA", "ASIA"), r"[A-Z\d]{16}\b"),
    "AIza": r"[\w-]{35,}",
    "eyJ": r"(?:(?![-_]eyJ)[\w-]){10,}+\.[\w-]{10,}+\.[\w-]{10,}",
    "PRIVATE KEY-----": r"[\w+/=\\\r\n]{40,}",
}
_MID_WORD = "\0"  # stands for the letter that ended the text already released
_LETTER = rf"[A-Za-z\d{_MID_WORD}]"
_PATTERNS = {p: re.compile(rf"{p}(?<!{_LETTER}{p}){rest}", re.A) for p, rest in _TOKENS.items()}
_PARTIAL_PREFIXES = "|".join({prefix[:n] for prefix in _TOKENS for n in range(1, len(prefix))})
_UNFINISHED = re.compile(
    rf"(?:(?<!{_LETTER})(?:{_PARTIAL_PREFIXES}|(?:{'|'.join(_TOKENS)})[\w.-]*|PRIVATE KEY-----[\w+/=\\\r\n]*)"
    r"|:/?|://[^\s/@]*)\Z",
    re.A,
)


class Masker:
    def __init__(self, environment: Iterable[tuple[str, str]]) -> None:
        found = {}
        for name, value in environment:
            if address := _URL_PASSWORD.search(value):
                found[address[2]] = name
            elif is_key_like(name) and _can_be_secret(value.strip()):
                found[value.strip()] = name
        # Longest first, since one secret may hold another.
        self._names = dict(sorted(found.items(), key=lambda item: -len(item[0])))

    def text(self, text: str) -> str:
        if len(text) < _SHORTEST_SECRET:
            return text
        for secret, name in self._names.items():
            if secret[:_RECOGNISABLE] in text:
                first, *rest = text.split(secret[:_RECOGNISABLE])
                ends = (_after_common_start(part, secret[_RECOGNISABLE:]) for part in rest)
                text = f"[masked {name}]".join([first, *ends])
        for prefix, pattern in _PATTERNS.items():
            if prefix in text:
                text = pattern.sub("[masked]", text)
        return _URL_PASSWORD.sub(r"\1[masked]", text)

    def data(self, text: str) -> str:
        """For the user's own code, files and values, where a secret may be known only by its label."""
        text = self.text(text)
        pieces, position = [], 0
        lower = text.lower() if text.isascii() else text.encode("ascii", "replace").decode().lower()
        for label in _LABEL.finditer(lower):
            if label.start() >= position and (span := _labelled_secret(text, label.end())):
                pieces += [text[position : span[0]], "[masked]"]
                position = span[1]
        return "".join(pieces) + text[position:]

    def bundle(self, bundle: dict[str, Any]) -> dict[str, Any]:
        """A MIME bundle. Base64 is left alone, since a pattern could match it by chance."""
        is_binary = {mime: mime.startswith("image/") and "svg" not in mime for mime in bundle}
        return {
            mime: data if is_binary[mime] else self.data(data) if isinstance(data, str) else self.value(data)
            for mime, data in bundle.items()
        }

    def value(self, value: Any) -> Any:
        """A copy of a JSON value with every string masked."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return value

    def settled(self, text: str) -> int:
        """How much of the text cannot be part of a secret that later text completes."""
        cut, rest = len(text), text
        for secret in self._names:
            start = text.find(secret[0], max(len(text) - len(secret), 0), cut)
            while start >= 0 and not secret.startswith(text[start:]):
                start = text.find(secret[0], start + 1, cut)
            cut = cut if start < 0 else start
            rest = rest.replace(secret, "]" * len(secret))  # a token may start right after one
        for end in dict.fromkeys((len(text), cut)):  # what is held back may also belong to a token
            # Tokens hold no space, apart from one prefix, so only the last two words matter.
            last_words = rest.rfind(" ", 0, max(rest.rfind(" ", 0, end), 0))
            if token := _UNFINISHED.search(rest, max(last_words, end - _LONGEST_TOKEN, 0), end):
                cut = min(cut, token.start())
        for secret in self._names:
            if (start := text.find(secret, max(cut - len(secret) + 1, 0), cut + len(secret) - 1)) >= 0:
                cut = start
        return cut


class MaskedStream:
    """Masks text that arrives in chunks, holding back only an ending that may begin a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._held = ""
        self._lead = ""

    def feed(self, chunk: str, *, last: bool = False) -> str:
        lead, text = self._lead, self._lead + self._held + chunk
        cut = len(text) if last else self._masker.settled(text)
        if not last and "\ud800" <= text[cut - 1 : cut] <= "\udbff":
            cut -= 1  # agents written in JavaScript can end a chunk in the middle of an emoji
        self._held = text[cut:]
        masked = self._masker.text(text[:cut].encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        self._lead = _MID_WORD if not last and re.match(_LETTER, masked[-1:], re.A) else ""
        return masked[len(lead) :]


def current_masker(extra: Mapping[str, str] | None = None) -> Masker:
    """A masker for the environment as it is now, and for `extra` variables."""
    # Decoding the environment would be the largest cost of a turn, so its stored form is the cache's key.
    return _masker(tuple(getattr(os.environ, "_data", os.environ).items()), tuple((extra or {}).items()))


@lru_cache(maxsize=4)
def _masker(environment: object, extra: tuple[tuple[str, str], ...]) -> Masker:
    return Masker((*os.environ.items(), *extra))


def _labelled_secret(text: str, name_end: int) -> tuple[int, int] | None:
    value = _ASSIGNED.match(text, name_end)
    label = value and _NAME_BEFORE.search(("\n" + text[max(name_end - 80, 0) : name_end])[-80:])
    if not value or not label:
        return None
    group = "quoted" if value["quote"] else "bare"
    # Unquoted, `password=variable` is code, unless the line has the look of a settings file.
    is_setting = label["first"] and (value["sign"] == ":" or (label["name"].isupper() and not value["space"]))
    is_code = group == "bare" and _CODE.fullmatch(value["bare"]) and not (is_setting and value["bare"][0] != "$")
    return value.span(group) if not is_code and is_secret(label["name"], value[group]) else None


def is_secret(name: str, value: str) -> bool:
    """Whether a variable, or a field in a file, holds a secret."""
    if len(value) < _SHORTEST_SECRET or not is_key_like(name) or value.startswith("[masked"):
        return False
    return bool(_SECRET_NAME.search(name) or _SECRET_VALUE.fullmatch(value)) and _can_be_secret(value)


@lru_cache(maxsize=2**16)
def is_key_like(name: str) -> bool:
    return bool(_KEY_LIKE.search(name))


def _can_be_secret(value: str) -> bool:
    is_file = os.path.isabs(value) and os.path.exists(value)
    return len(value) >= _SHORTEST_SECRET and not _NEVER_SECRET.fullmatch(value) and not is_file


def _after_common_start(text: str, other: str) -> str:
    differences = (index for index, (a, b) in enumerate(zip(text, other, strict=False)) if a != b)
    return text[next(differences, len(other)) :]
