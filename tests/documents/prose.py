"""For the tests of HTML, Markdown and subtitles."""

import random
import re
from collections import Counter
from pathlib import Path

import html5lib
from hypothesis import strategies as st

from llama_recipes_ext.documents.codes import CODE
from llama_recipes_ext.documents.document import Order, Original
from llama_recipes_ext.documents.formats.registry import read_document
from llama_recipes_ext.documents.skeleton import Skeleton

HOSTILE = [
    *"\"'\\&<>*_#`~|[]()!{}$:-+=. ",
    *("&amp;", "&lt", "-->", "]]>", "- ", "1. ", "**", "---", "```", "[x]", "[^1]", "](u)", "</", "<!--", "{{", "{\\"),
    *("Wort", "é", "日本語", "「", "。", "\xa0", "\x01", "\x85", "\t", "  ", "www.a.org", "7"),
]


def opened(text, format_name, tgt="de", src="en", encoding="utf-8-sig"):
    data = text if isinstance(text, bytes) else text.encode()
    return read_document(Original(Path(f"file.{format_name}"), data, encoding), format_name, Order(src, tgt))


def texts(text, format_name, **options):
    return [segment.text for segment in opened(text, format_name, **options).segments]


def is_allowed(segment, translation):
    return Skeleton(segment.text).accepts(translation) and (not segment.can_hold or segment.can_hold(translation))


def translated(text, format_name, *translations, **options):
    document = opened(text, format_name, **options)
    for segment, translation in zip(document.segments, translations, strict=True):
        assert translation is None or is_allowed(segment, translation), (segment.text, translation)
    return document.write(translations).decode()


def hostile_translation(chance, source):
    """With its codes in any order that the skeleton allows, or None if the text around them spoils that."""
    skeleton = Skeleton(source)
    text = ""
    while (progress := skeleton.follow(text)) is not None:
        addition = "".join(chance.choices(HOSTILE, k=chance.randrange(4)))
        text += addition if skeleton.follow(text + addition) else ""
        if progress.wordless or not text.strip():
            text += "w" if skeleton.follow(text + "w") else ""
        if progress.placed == skeleton.everything:
            return text if skeleton.accepts(text) else None
        codes = skeleton.next_codes(skeleton.follow(text))
        if not codes:
            return None
        text += chance.choice(codes)
    return None


def hostile_translations(seed, document):
    chance = random.Random(seed)
    drawn = [(segment, hostile_translation(chance, segment.text)) for segment in document.segments]
    return [text if text and is_allowed(segment, text) else None for segment, text in drawn]


def wrapped(templates, content):
    return st.builds(str.format, st.sampled_from(templates), st.lists(content, min_size=1, max_size=4).map("".join))


def structure_and_letters(page):
    """Each element with its ancestors, and all characters that a reader sees, by html5lib."""
    paths, shown = Counter(), []

    def walk(element, path):
        name = element.tag if isinstance(element.tag, str) else "comment"
        path += ((name, *sorted(key for key in element.attrib), element.get("href")),)
        paths[path] += 1
        shown.extend([element.text or "", element.tail or "", element.get("alt", ""), element.get("title", "")])
        for child in element:
            walk(child, path)

    walk(html5lib.parse(page, namespaceHTMLElements=False), ())
    return paths, letters("".join(shown))


def letters(text):
    return Counter(re.sub(r"[\s\x01]", "", text))


def letters_after(expected, document, translations):
    for segment, translation in zip(document.segments, translations, strict=True):
        if translation is not None:
            expected = expected - letters(CODE.sub("", segment.text)) + letters(CODE.sub("", translation))
    return expected
