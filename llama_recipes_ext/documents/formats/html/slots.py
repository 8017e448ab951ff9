"""The texts of HTML, between its tags and in its attributes, and how each is escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from llama_recipes_ext.documents.formats.html.tags import Attribute, Tag, plain_tokens
from llama_recipes_ext.documents.formats.prose.passages import Passage, passages
from llama_recipes_ext.documents.formats.prose.splicing import Part, Slot, Span
from llama_recipes_ext.documents.formats.prose.tokens import Token, spell_an_address

_ANYWHERE = {
    *("title", "alt", "placeholder", "aria-label", "aria-description", "aria-placeholder"),
    *("aria-roledescription", "aria-valuetext"),
}
_BY_ELEMENT = {"option": "label", "optgroup": "label", "track": "label", "th": "abbr", "table": "summary"}
_BUTTONS = ("button", "submit", "reset")
_META_TEXTS = re.compile(r"description|keywords|(?:og|twitter):(?:title|description|image:alt)")
_EMOJI_NAME = re.compile(r":[\w+:-]+:")
# A brace could begin a template. Numbers, unlike `&nbsp;`, work in XHTML too.
_ESCAPED = {quote: re.compile(rf"[&<>\xa0{quote}]|\{{(?=[{{%#]|$)") for quote in ("", '"', "'")}
_NAMED = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}


def text_slots(tokens: Sequence[Token]) -> list[Slot]:
    return [passage.slot(partial(_filled, passage, "")) for passage in passages(tokens)]


def attribute_slots(source: str, tags: Iterable[Tag]) -> list[Slot]:
    return [
        slot
        for tag in tags
        for name, attribute in tag.attributes.items()
        if _is_text(tag, name) and not _EMOJI_NAME.fullmatch(attribute.value)
        for slot in _slots_of(source, attribute)
    ]


def _is_text(tag: Tag, name: str) -> bool:
    if name == "value":
        return tag.name == "input" and tag.get("type") in _BUTTONS
    if name == "content":
        return tag.name == "meta" and bool(_META_TEXTS.fullmatch(tag.get("name") or tag.get("property")))
    # The titles of style sheets group them.
    return (name in _ANYWHERE and tag.name not in ("link", "style")) or _BY_ELEMENT.get(tag.name) == name


def _slots_of(source: str, attribute: Attribute) -> Iterator[Slot]:
    tokens = list(plain_tokens(source, *attribute.inner))
    found = [] if spell_an_address(tokens) else list(passages(tokens))
    for passage in found:
        if attribute.quote:
            yield passage.slot(partial(_filled, passage, attribute.quote))
        elif len(found) == 1:
            yield Slot(attribute.inner, passage.marked.text, partial(_quoted, passage, attribute.inner))


def _filled(passage: Passage, quote: str, translation: str) -> list[Part]:
    return [_escaped(each, quote) if isinstance(each, str) else each.span for each in passage.filled(translation)]


def _quoted(passage: Passage, value: Span, translation: str) -> list[Part]:
    before, after = Span(value.start, passage.span.start), Span(passage.span.end, value.end)
    return ['"', before, *_filled(passage, '"', translation), after, '"']


def _escaped(text: str, quote: str) -> str:
    return _ESCAPED[quote].sub(lambda found: _NAMED.get(found[0]) or f"&#{ord(found[0])};", text)
