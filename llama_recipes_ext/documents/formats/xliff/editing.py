"""An XLIFF file's text with edits made in place. Serialising its tree would respell much that is not to change."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

from llama_recipes_ext.documents.document import Original
from llama_recipes_ext.documents.formats.xliff.units import XLIFF
from llama_recipes_ext.documents.formats.xml_units import Element, root_and_units

_INSIDE_TAG = r"""(?:[^<>"']++|"[^"]*+"|'[^']*+')*+"""
_MARKUP = re.compile(rf"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|<!{_INSIDE_TAG}|(<{_INSIDE_TAG}>)", re.DOTALL)
_ATTRIBUTE = re.compile(r"""(?<=\s)([^\s=]++)\s*+=\s*+("[^"]*"|'[^']*')""")
_NAME = re.compile(r"<([^\s/>]+)")

Edit = tuple[int, int, str]  # from where to where, and the new text


class Span(NamedTuple):
    start: int
    content_start: int
    content_end: int
    end: int


class XliffText:
    def __init__(self, original: Original) -> None:
        self.path = original.path
        self.root, self.units = root_and_units(io.BytesIO(original.data), original.path, XLIFF)
        is_utf_16 = original.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._encoding = "utf-16" if is_utf_16 else self.root.getroottree().docinfo.encoding
        self._text = replace(original, encoding=f"*={self._encoding}").text()
        self._mark = codecs.BOM_UTF8 if original.data.startswith(codecs.BOM_UTF8) else b""
        self._newline = "\r\n" if "\r\n" in self._text else "\n"
        self.spans = dict(zip(self.root.iter(etree.Element), _spans(self._text), strict=True))

    def whole(self, element: Element) -> str:
        span = self.spans.get(element)  # a comment has none
        return self._text[span.start : span.end] if span else ""

    def start_tag(self, element: Element) -> str:
        return self._text[self.spans[element].start : self.spans[element].content_start]

    def end_tag(self, element: Element) -> str:
        return self._text[self.spans[element].content_end : self.spans[element].end]

    def indentation(self, element: Element) -> str:
        """The space before it."""
        before = self._text[max(0, self.spans[element].start - 200) : self.spans[element].start]
        return before[len(before.rstrip()) :]

    def escaped(self, text: str) -> str:
        return escape(text, {"\r": "&#13;", "\n": self._newline})

    def setting(self, element: Element, attributes: Mapping[str, str]) -> Edit:
        span = self.spans[element]
        return span.start, span.content_start, with_attributes(self.start_tag(element), attributes)

    def replacing(self, element: Element, xml: str) -> Edit:
        return self.spans[element].start, self.spans[element].end, xml

    def following(self, element: Element, xml: str) -> Edit:
        """On a line of its own, if the element has one."""
        return self.spans[element].end, self.spans[element].end, self.indentation(element) + xml

    def content(self, element: Element, edits: Iterable[Edit] = ()) -> str:
        return "".join(self._edited(self.spans[element].content_start, self.spans[element].content_end, edits))

    def encoded(self, edits: Iterable[Edit]) -> bytes:
        text = "".join(self._edited(0, len(self._text), edits))
        return self._mark + text.encode(self._encoding, "xmlcharrefreplace")

    def _edited(self, position: int, end: int, edits: Iterable[Edit]) -> Iterator[str]:
        for start, stop, text in sorted(edits, key=itemgetter(0, 1)):
            yield self._text[position:start] + text
            position = stop
        yield self._text[position:end]


def with_attributes(tag: str, attributes: Mapping[str, str]) -> str:
    new = {name: f"{name}={quoteattr(value)}" for name, value in attributes.items()}
    tag = _ATTRIBUTE.sub(lambda found: new.pop(found[1], found[0]), tag)
    end = len(tag[:-1].removesuffix("/").rstrip())
    return tag[:end] + "".join(f" {attribute}" for attribute in new.values()) + tag[end:]


def holding(tag: str, content: str) -> str:
    """An element with this start tag, which may have been an empty element's."""
    return f"{tag[:-1].removesuffix('/').rstrip()}>{content}</{_NAME.findall(tag)[0]}>"


def declarations(element: Element, new_parent: Element) -> dict[str, str]:
    """The namespaces that its markup needs within that parent, as attributes."""
    lacking = element.nsmap.items() - new_parent.nsmap.items()
    return {f"xmlns:{prefix}" if prefix else "xmlns": uri for prefix, uri in sorted(lacking, key=str)}


def _spans(text: str) -> list[Span]:
    """Of each element in document order. The text is known to be well-formed."""
    spans: list[Span] = []
    unclosed: list[int] = []
    for markup in _MARKUP.finditer(text):
        tag, (start, end) = markup[1], markup.span()
        if tag and tag.startswith("</"):
            opening = unclosed.pop()
            spans[opening] = Span(spans[opening].start, spans[opening].content_start, start, end)
        elif tag:
            unclosed += [] if tag.endswith("/>") else [len(spans)]
            spans.append(Span(start, end, end, end))
    return spans
