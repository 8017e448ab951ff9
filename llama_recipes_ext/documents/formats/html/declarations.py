"""What a page says of its own language, direction and encoding."""

import html
import re
from collections.abc import Iterator, Sequence

from llama_recipes_ext.documents.document import Order
from llama_recipes_ext.documents.formats.html.tags import Tag, tags_and_text
from llama_recipes_ext.documents.formats.html.vocabulary import is_in
from llama_recipes_ext.documents.formats.prose.splicing import File, Replacements, Span
from llama_recipes_ext.languages.codes import language_script, parse_language

_LANGUAGE_ATTRIBUTES = ("lang", "xml:lang")
_RIGHT_TO_LEFT = {"Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"}
_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([\w:.-]+)""", re.IGNORECASE)
_XML_ENCODING = re.compile(r"""<\?xml [^>]{0,64}encoding\s*=\s*["']([\w:.-]+)""")
_HEAD = 1 << 16  # characters in which a page names its encoding


def language_edits(tags: Sequence[Tag], order: Order) -> Replacements:
    """For the page, and for every element that says that it is in the source language."""
    direction = "rtl" if language_script(parse_language(order.tgt)) in _RIGHT_TO_LEFT else "ltr"
    edits: Replacements = {}
    for tag in tags:
        is_page = tag.name == "html"
        has_language = is_page or is_in(tag, order.src)
        wanted = {name: order.tgt for name in tag.attributes if has_language and name in _LANGUAGE_ATTRIBUTES}
        if is_page:
            wanted["lang"] = order.tgt
        is_turned = tag.get("dir") in ("ltr", "rtl") and (has_language or tag.name == "body")
        if (is_turned or (is_page and direction == "rtl")) and tag.get("dir") != direction:
            wanted["dir"] = direction
        edits |= _with_attributes(tag, wanted)
    return edits


def charset_edits(file: File, tags: Sequence[Tag], has_new_letters: bool) -> Replacements:
    """For a page that is written as UTF-8. Without a declaration, browsers would take it for a legacy encoding."""
    if file.mark or (file.text.isascii() and not has_new_letters):
        return {}
    stated = list(_charsets(file.text[:_HEAD]))
    if stated:
        return {Span(*found.span(1)): ["utf-8"] for found in stated if found[1].lower() != "utf-8"}
    parent = next((tag for name in ("head", "html") for tag in tags if tag.name == name), None)
    if parent is None or not has_new_letters or file.text.startswith("<?xml"):
        return {}
    return {Span(parent.end - 1, parent.end): ['><meta charset="utf-8"/>']}


def _charsets(head: str) -> Iterator[re.Match[str]]:
    if found := _XML_ENCODING.match(head):
        yield found
    for tag in tags_and_text(head, 0, len(head)):
        if isinstance(tag, Tag) and tag.name == "meta":
            name = "content" if tag.get("http-equiv") == "content-type" else "charset"
            if name in tag.attributes and (found := _CHARSET.search(head, *tag.attributes[name].whole)):
                yield found


def _with_attributes(tag: Tag, values: dict[str, str]) -> Replacements:
    written = {name: f'{name}="{html.escape(value)}"' for name, value in values.items()}
    edits: Replacements = {tag.attributes[name].whole: [written[name]] for name in written if name in tag.attributes}
    if added := [f" {written[name]}" for name in written if name not in tag.attributes]:
        edits[tag.opening] = [tag.opening, *added]
    return edits
