"""Makes an agent's Markdown safe for Jupyter, which trusts fresh outputs.

Markdown renderers disagree about what is code, so safety never rests on guessing theirs: markup
survives only in a fence that starts at the margin, which they all read alike.
"""

import re
import textwrap

_FENCE = re.compile(
    r"^(?P<lead>[ \t>]*(?:(?:[-*+]|\d{1,9}[.)]) +)?)(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`\n]*)(?:\n|\Z)"
    r"(?P<code>.*?)(?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)",
    re.M | re.S,
)
_INDENTED_CODE = re.compile(r"(?:\A|^(?![-*+] |\d+[.)] )\S.*\n)\n+((?:(?:    |\t).*(?:\n+|\Z))+)", re.M)
_BLOCK_START = re.compile(r"\n(?<!\n\n)\n++(?=[^\s>*+\-\d]|\*\*)")

_SAFE_TARGET = r"[ \t]*(?:https?://|mailto:|[\w./#%?=-]+(?:[\s)]|\Z))"
_IN_PARAGRAPH = r"(?:[^\n]|\n(?![ \t]*\n))"
_INLINE = re.compile(
    rf"""(?=[\\`$<!\]~])(?:
      (?P<ticks>(?<!`)`++)(?P<code>{_IN_PARAGRAPH}{{1,2000}}?)(?<!`)(?P=ticks)(?!`)
    | \$\$(?P<display>{_IN_PARAGRAPH}{{1,1500}}?)\$\$
    | \\\[(?P<brackets>\s{_IN_PARAGRAPH}{{1,1500}}?|[^\]\n\\^_=]{{0,500}}+[\\^_=][^\]\n]{{0,1000}}?)\\\]
    | (?P<environment>\\begin\{{(?P<name>[a-z]+\*?)\}}{_IN_PARAGRAPH}{{1,1500}}?\\end\{{(?P=name)\}})
    | \$(?P<inline>[^\s$`](?:[^$`\n]{{0,500}}[^\s$`\\])?)\$(?!\w)
    | \\\((?P<parentheses>[^\n]{{1,500}}?)\\\)
    | (?P<kept><https?://[\w./#%?=:@+,-]+> | !\[[\w .,-]*\]\(\w[\w-]*(?:[./][\w-]+)+\))
    | (?P<markup>\\?(?:[$`] | <(?=[A-Za-z/!?]) | !(?=\[) | ~(?=~~))
        | \](?=[(:](?!{_SAFE_TARGET})) | \\(?=begin))
    | \\\\
    )""",
    re.X,
)
_ACTIVE = re.compile(r"[<$]|!\[|\][(:]|```|~~~|\\begin")
_ACTIVE_IN_A_BLOCK = re.compile(r"<[A-Za-z/!?]|!\[|\][(:]|```|~~~")
_UNSAFE_TEX = re.compile(r"[`$]|~~~|\\(?:href|url|require|style|class|cssId|data|unicode|mmlToken|bbox|includeg)")
_PUNCTUATION = re.compile(r"[&<>\"'`*_\[\]\\|~$#!@:]|(?<=www)\.")
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_HIDDEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")


def printable(text: str) -> str:
    """Without the control characters that steer a terminal, or that renderers take for line ends."""
    return text if text.replace("\n", "").isprintable() else _CONTROL.sub("", text)  # the test is far quicker


def revealed(text: str) -> str:
    """With invisible and reordering characters spelt out, for someone who must judge the text."""
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text)


def literal(text: str) -> str:
    """Text that reads as itself on one line, in Markdown and in HTML."""
    return entities(printable(" ".join(text.split())))


def entities(text: str) -> str:
    return _PUNCTUATION.sub(lambda match: _character(match[0]), text)


def fenced(code: str, language: str = "") -> str:
    code = printable(code).rstrip("\n")
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"


def safe_blocks(markdown: str) -> list[str]:
    """The text as top-level blocks, each safe by itself. Join them with blank lines."""
    text = printable(markdown)
    blocks: list[str] = []
    position = 0
    for match in _FENCE.finditer(text) if "```" in text or "~~~" in text else ():
        _add_prose(blocks, text[position : match.start()])
        _add_code(blocks, match)
        position = match.end()
    _add_prose(blocks, text[position:])
    return blocks


def _add_code(blocks: list[str], match: re.Match[str]) -> None:
    lead = match["lead"]
    code = re.sub(rf"(?m)^[ \t{'>' * ('>' in lead)}]{{0,{len(lead)}}}", "", match["code"]) if lead else match["code"]
    language = re.sub(r"[^\w+#-].*", "", match["info"].strip())
    block = fenced(code, "" if language.lower() == "mermaid" else language)  # diagrams can load images
    if lead.isspace() and len(lead) < 4 and not _ACTIVE_IN_A_BLOCK.search(code):
        _add(blocks, textwrap.indent(block, lead))  # harmless however it is read, so it stays in its list
    else:
        blocks.append(block)


def _add_prose(blocks: list[str], text: str) -> None:
    position = 0
    for match in _INDENTED_CODE.finditer(text) if "\n    " in text or "\n\t" in text else ():
        _add_paragraphs(blocks, text[position : match.start(1)])
        blocks.append(fenced(textwrap.dedent(match[1])))
        position = match.end()
    _add_paragraphs(blocks, text[position:])


def _add_paragraphs(blocks: list[str], text: str) -> None:
    for block in _BLOCK_START.split(text):
        if block.strip():
            safe = block.strip("\n")
            if any(character in safe for character in "\\`$<!]~"):  # far quicker than the pattern's own scan
                safe = _INLINE.sub(_inline, safe)
            # One dollar sign alone cannot open maths.
            _add(blocks, safe.replace(_character("$"), "$") if block.count("$") == 1 else safe)


def _add(blocks: list[str], block: str) -> None:
    if blocks and block[0] == " ":
        blocks[-1] += "\n\n" + block
    else:
        blocks.append(block)


def _inline(match: re.Match[str]) -> str:
    match kind := match.lastgroup:
        case "code":
            is_inert = not _ACTIVE.search(match[0]) and "\n" not in match[0]
            return match[0] if is_inert else f"<code>{literal(match['code'])}</code>"
        case "markup":
            return _character(match[0][-1])
        case "kept" | None:
            return match[0]
    tex = match[kind]
    if _UNSAFE_TEX.search(tex):
        return literal(match[0])
    tex = re.sub(r"(?<=\])(?=[(:])|(?<=!)(?=\[)", "{}", tex.replace("<", r"\lt "))
    return tex if kind == "environment" else f"${tex.strip()}$" if kind in ("inline", "parentheses") else f"$${tex}$$"


def _character(character: str) -> str:
    # MathJax sees through entities, but does not pair dollar signs across elements.
    return "<span>&#36;</span>" if character == "$" else "&lt;" if character == "<" else f"&#{ord(character)};"
