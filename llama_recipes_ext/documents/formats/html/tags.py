"""HTML as tags and text, by the standard's rules for tokens.

The libraries give no positions of attributes, and take templates for broken markup.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from llama_recipes_ext.documents.formats.prose.splicing import Span
from llama_recipes_ext.documents.formats.prose.tokens import (
    EMAIL,
    SPACES,
    TEMPLATE,
    URL,
    Token,
    template_token,
    text_tokens,
)

_PROGRAM = r"<\?(?:php\b|=)[\s\S]*?(?:\?>|\Z)"
_INSERT = f"{TEMPLATE}|{_PROGRAM}"
_DOUBLE, _SINGLE = (rf"{quote}(?:[^{quote}{{<]++|{_INSERT}|[{{<])*+(?:{quote}|\Z)" for quote in "\"'")
_VALUE = rf"{_DOUBLE}|{_SINGLE}|(?:{_INSERT}|[^{SPACES}>])*+"
_KEY, _EQUALS = rf"[^{SPACES}/>][^{SPACES}/>=]*+", rf"[{SPACES}]*+=[{SPACES}]*+"
_ATTRIBUTE = re.compile(rf"{_INSERT}|(?P<key>{_KEY})(?:{_EQUALS}(?P<value>{_VALUE}))?")
_ATTRIBUTES = rf"(?:[{SPACES}]++|/(?!>)|{_INSERT}|{_KEY}(?:{_EQUALS}(?:{_VALUE}))?)*+"
_TAG = rf"</?(?P<name>[A-Za-z][^{SPACES}/>]*+){_ATTRIBUTES}(?P<end>/?>|\Z)"
_COMMENT = r"<!--(?:-?>|[\s\S]*?(?:--!?>|\Z))|<!\[CDATA\[[\s\S]*?(?:\]\]>|\Z)"
_MARKUP = re.compile(rf"(?=[<{{])(?:(?P<insert>{_INSERT})|(?P<comment>{_COMMENT})|{_TAG}|<[!?/][^>]*+>?)")
_VERBATIM = re.compile(rf"(?P<insert>{_INSERT})|{URL}(?:(?<=&[a-z]{{3}});|(?<=&[a-z]{{4}});)?|{EMAIL}")
_ENDLESS_REFERENCE = re.compile(r"&#[0-9]{100,};?")  # int() refuses it
_WITHOUT_TAGS = ("script", "style", "textarea", "title", "xmp", "iframe", "noembed", "noframes")
_ENDS = {name: re.compile(rf"</{name}[{SPACES}/>]|\Z", re.IGNORECASE) for name in _WITHOUT_TAGS}


class Attribute(NamedTuple):
    whole: Span
    inner: Span  # its value, without the quotes
    quote: str
    value: str


class Tag(NamedTuple):
    start: int
    end: int
    name: str  # in lower case, as the attributes' names are
    is_closing: bool
    closes_itself: bool
    attributes: dict[str, Attribute]

    @property
    def opening(self) -> Span:
        """`<name`"""
        return Span(self.start, self.start + 1 + len(self.name))

    def get(self, name: str) -> str:
        """In lower case."""
        return self.attributes[name].value.strip().lower() if name in self.attributes else ""


def tags_and_text(source: str, start: int, end: int) -> Iterator[Tag | Token]:
    position = start
    while found := _MARKUP.search(source, position, end):
        yield from plain_tokens(source, position, found.start())
        position = found.end()
        if found["insert"]:
            yield template_token(found[0], found.span())
        elif not found["end"]:
            yield Token("mark" if found["comment"] else "boundary", *found.span(), "x")
        else:
            yield (tag := _tag(source, found))
            if tag.name in _ENDS and not (tag.is_closing or tag.closes_itself):
                position = next(_ENDS[tag.name].finditer(source, position, end)).start()
                is_text = tag.name == "title"
                yield from (
                    plain_tokens(source, tag.end, position) if is_text else [Token("boundary", tag.end, position)]
                )
    yield from plain_tokens(source, position, end)


def plain_tokens(source: str, start: int, end: int) -> Iterator[Token]:
    """Of a stretch that has no tags."""
    for found in _VERBATIM.finditer(source, start, end):
        yield from text_tokens(source, start, found.start(), _unescaped)
        yield template_token(found[0], found.span()) if found["insert"] else Token("word", *found.span(), "url")
        start = found.end()
    yield from text_tokens(source, start, end, _unescaped)


def _unescaped(text: str) -> str:
    return html.unescape(_ENDLESS_REFERENCE.sub("\ufffd", text)) if "&" in text else text


def _tag(source: str, found: re.Match[str]) -> Tag:
    attributes: dict[str, Attribute] = {}
    for each in _ATTRIBUTE.finditer(source, found.end("name"), found.start("end")):
        if each["key"]:
            attributes.setdefault(each["key"].lower(), _attribute(source, each))
    name = found["name"].lower() if found["name"].isascii() else found["name"]
    return Tag(*found.span(), name, found[0][1] == "/", found["end"] == "/>", attributes)


def _attribute(source: str, found: re.Match[str]) -> Attribute:
    written = found["value"] or ""
    quote = written[0] if written.startswith(('"', "'")) else ""
    inner = Span(found.end() - len(written) + len(quote), found.end() - len(quote))
    return Attribute(Span(*found.span()), inner, quote, _unescaped(source[inner.start : inner.end]))
