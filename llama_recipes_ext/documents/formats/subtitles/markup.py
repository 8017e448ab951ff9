"""A cue's text as tokens, and new text as a cue's."""

import html
import re
from collections.abc import Iterator

from llama_recipes_ext.documents.formats.prose.splicing import Span
from llama_recipes_ext.documents.formats.prose.tokens import EMAIL, URL, Token, TokenKind, text_tokens

TIMESTAMP = "time"
NESTING = {"open": 1, "close": -1}
_TAG = r"</?(?P<name>[A-Za-z]++)[^<>\r\n]*+>"
_OVERRIDE = r"\{(?:\\|[A-Za-z]:)[^{}\r\n]*+\}"  # {\an8}
_STYLING = rf"(?:<[^<>\r\n]*+>|{_OVERRIDE}|[ \t])"
_DASH = r"(?:[-‐–—]++(?!\d)|>>|&gt;&gt;)"
_MARKUP = re.compile(
    rf"(?P<boundary></?v(?![A-Za-z])[^<>\r\n]*+>|[♪♫]|\\[Nn])|(?P<x><rt>[^<>]*+</rt>|{_OVERRIDE}|\\h)"
    rf"|(?P<{TIMESTAMP}><\d[\d:.]++>)|{_TAG}|(?P<url>{URL}|{EMAIL})"
)
_LINE = re.compile(rf"(?:{_STYLING}*+(?P<dash>{_DASH}))?[^\r\n]*")
_LINE_END = re.compile(r"[\r\n][ \t\r\n]*")
_KINDS: dict[str | None, TokenKind] = {"boundary": "boundary", "x": "mark", TIMESTAMP: "mark", "url": "word"}
_SECOND_SPEAKER = re.compile(r"(?<=[.!?…] )[-–—](?= ?\w)")
# SRT has no escapes, so what players would take for markup gives way to a character that looks like it.
_MARKUP_IN_SRT = re.compile(r"-->|<(?! ?\d)|\{(?=\\|[A-Za-z]:|$)|\\(?=[Nnh]|$)")
_LOOK_ALIKES = {"-->": "→", "<": "‹", "{": "｛", "\\": "＼"}


def cue_tokens(source: str, cue: Span) -> Iterator[Token]:
    """Their text is still escaped. A speaker's dash is a boundary."""
    position = cue.start
    for dash in _dashes(source, cue):
        yield from _tokens(source, position, dash.start)
        yield Token("boundary", *dash)
        position = dash.end
    yield from _tokens(source, position, cue.end)


def unescaped(text: str, is_vtt: bool) -> str:
    return html.unescape(text) if is_vtt else text


def escaped(text: str, is_vtt: bool) -> str:
    return html.escape(text, quote=False) if is_vtt else _MARKUP_IN_SRT.sub(lambda found: _LOOK_ALIKES[found[0]], text)


def _dashes(source: str, cue: Span) -> Iterator[Span]:
    for line in _LINE.finditer(source, *cue):
        if line["dash"]:
            yield Span(*line.span("dash"))
            yield from (Span(*found.span()) for found in _SECOND_SPEAKER.finditer(source, line.end("dash"), line.end()))


def _tokens(source: str, start: int, end: int) -> Iterator[Token]:
    for found in _MARKUP.finditer(source, start, end):
        yield from _words_and_spaces(source, start, found.start())
        if found["name"]:
            yield Token("close" if found[0][1] == "/" else "open", *found.span(), found["name"].lower())
        else:
            yield Token(_KINDS[found.lastgroup], *found.span(), str(found.lastgroup))
        start = found.end()
    yield from _words_and_spaces(source, start, end)


def _words_and_spaces(source: str, start: int, end: int) -> Iterator[Token]:
    for found in _LINE_END.finditer(source, start, end):
        yield from text_tokens(source, start, found.start())
        yield Token("space", *found.span(), found[0])
        start = found.end()
    yield from text_tokens(source, start, end)
