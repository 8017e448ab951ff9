"""A text as words and markup, each with its position."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import regex

from llama_recipes_ext.documents.formats.prose.splicing import Span

TokenKind = Literal[
    "text",
    "space",
    "open",
    "close",
    "word",  # is not translated, but has a place in its sentence: code, an address
    "mark",  # has no place in the grammar: an icon, a comment
    "break",  # a forced new line
    "boundary",  # no sentence goes across it
]
SPACES = " \t\n\r\f"
LONGEST_ADDRESS = 16  # tokens


def _enclosed(opening: str, closing: str) -> str:
    """It gives up at the next opening, which keeps the time linear."""
    return rf"{opening}(?:(?!{opening}|</)[\s\S]){{1,2000}}?{closing}"


TEMPLATE = "|".join(
    [_enclosed(r"\{\{", r"\}\}+"), _enclosed(r"\{%", r"%\}"), _enclosed(r"\{#", r"#\}"), _enclosed("<%", "%>")]
)
# What these enclose is conditional or repeated, so no word may move across them.
_STATEMENT = re.compile(r"\{%|<%(?![=-])|<\?(?!=|php\s+echo)|\{\{[-~ ]*(?:[#/^<%>]|(?:if|else|end|range|with)\b)")
_IN_URL = r"[^\s<>()\[\]\"`\u2e80-\uffef]"
URL = (
    rf"(?<![A-Za-z0-9])(?:(?:https?|ftp)://|www\.)(?=\w)(?:{_IN_URL}|\({_IN_URL}{{0,256}}+\)){{1,2000}}"
    r"(?<![?!.,:;*_~'’”»\\])"
)
EMAIL = r"(?<![A-Za-z0-9.+-])[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,63}"
_ADDRESS = re.compile(rf"[a-z]+://\S+|{EMAIL}|[@#][\w.@-]+|(?:[\w-]+\.)+[a-z]{{2,}}(?:/\S*)?")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uff60]"
_WRAP_WITHOUT_SPACE = regex.compile(rf"(?<={_UNSPACED})[ \t]*+[\r\n][{SPACES}]*+(?={_UNSPACED})")
_SPACE = re.compile(f"[{SPACES}]+")


class Token(NamedTuple):
    kind: TokenKind
    start: int
    end: int
    text: str = ""  # without escapes; for markup, its name

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


def text_tokens(source: str, start: int, end: int, unescape: Callable[[str], str] = str) -> Iterator[Token]:
    """With the space at either end apart."""
    raw = source[start:end]
    first = end - len(raw.lstrip(SPACES))
    last = max(first, start + len(raw.rstrip(SPACES)))
    if start < first:
        yield Token("space", start, first, source[start:first])
    if first < last:
        yield Token("text", first, last, unescape(source[first:last]))
    if last < end:
        yield Token("space", last, end, source[last:end])


def template_token(written: str, span: tuple[int, int]) -> Token:
    return Token("boundary" if _STATEMENT.match(written) else "word", *span, written)


def spell_an_address(tokens: Iterable[Token]) -> bool:
    """Also a file's name, a mention or a hashtag. Mastodon spreads a URL over three elements."""
    shown = [token for token in tokens if token.kind in ("text", "space", "word")]
    text = "".join("www.example.com/" if (token.kind, token.text) == ("word", "url") else token.text for token in shown)
    return bool(_ADDRESS.fullmatch(text.strip()))


def unwrapped(text: str) -> str:
    """On one line, as a browser shows it."""
    return _SPACE.sub(" ", text if text.isascii() else _WRAP_WITHOUT_SPACE.sub("", text))
