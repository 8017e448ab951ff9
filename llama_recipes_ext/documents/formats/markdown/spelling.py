"""Whether `_` or a bare address is markup depends on its neighbours, and a translation changes those."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from llama_recipes_ext.documents.formats.markdown.escaping import strays_escaped
from llama_recipes_ext.documents.formats.markdown.syntax import Markup, markup_of
from llama_recipes_ext.documents.formats.prose.splicing import Edits, Part, Replacements, Span, spelled
from llama_recipes_ext.documents.formats.prose.tokens import unwrapped

_TAGS = {
    "em_open": "<em>",
    "em_close": "</em>",
    "strong_open": "<strong>",
    "strong_close": "</strong>",
    "s_open": "<del>",
    "s_close": "</del>",
}
# Where GitHub begins and ends a bare address.
_ADDRESS_START = re.compile(r"(?<![^\s*_~(])|(?<![A-Za-z0-9])(?!www\.)")
_ADDRESS_END = re.compile(r"""[?!.,:*_~'")]{0,16}(?![^ \t\n<])""")
# GitHub looks past tildes for the neighbours of emphasis.
_TILDES_AFTER_A_WORD = re.compile(r"\w~+$")
_TILDES_BEFORE_A_WORD = re.compile(r"~+\w")


def explicit_labels(text: str, markup: Sequence[Markup], words: Sequence[int]) -> Replacements:
    """`[Guide]` must become `[Anleitung][Guide]`. `words` is where texts begin, in order."""
    edits: Replacements = {}
    for each in markup:
        if each.label and bisect_left(words, each.label.start) < bisect_left(words, each.label.end):
            label = unwrapped(text[slice(*each.label)])
            ending = Span(each.label.end, each.span.end)
            if text[slice(*ending)] in ("]", "][]"):
                edits[ending] = [f"][{label}]"]
    return edits


def with_markup_intact(
    text: str, markup: Sequence[Markup], parts: Sequence[Part], inner: Replacements, references: dict[str, Any]
) -> list[Part]:
    """`parts` with the `inner` edits, in the first spelling that is read as it was meant."""
    starts = [each.span.start for each in markup]
    kept = [part for part in parts if isinstance(part, Span)]
    ordered = [
        each for span in kept for each in markup[bisect_left(starts, span.start) : bisect_left(starts, span.end)]
    ]
    meant = [_meaning(text, each) for each in ordered]
    for spelling in _spellings(text, markup):
        attempt = list(Edits(inner | spelling).applied(parts))
        new = spelled(attempt, text)
        if [_meaning(new, each) for each in markup_of(new, references) if _stands_clear(new, each)] == meant:
            break
    return attempt


def _spellings(text: str, markup: Sequence[Markup]) -> Iterator[Replacements]:
    """From the author's own to one that holds anywhere."""
    yield {}
    emphasis = [each for each in markup if each.type in _TAGS]
    addresses: Replacements = {each.span: [_angled(text[slice(*each.span)])] for each in markup if _is_bare(each)}
    yield addresses | {each.span: [text[slice(*each.span)].replace("_", "*")] for each in emphasis}
    ends = [0, *(each.span.end for each in markup)]
    starts = [*(each.span.start for each in markup), len(text)]
    strays: Replacements = {}
    for start, end in zip(ends, starts, strict=True):
        strays |= strays_escaped(text, start, end)
    yield addresses | strays | {each.span: [_TAGS[each.type]] for each in emphasis}


def _meaning(text: str, markup: Markup) -> str:
    written = text[slice(*markup.span)]
    return _angled(written) if _is_bare(markup) else written if markup.type == "autolink" else markup.type


def _is_bare(markup: Markup) -> bool:
    return markup.type == "url" and not markup.is_in_link


def _stands_clear(text: str, markup: Markup) -> bool:
    start, end = markup.span
    if markup.type in ("em_open", "strong_open"):
        return not _TILDES_AFTER_A_WORD.search(text, max(0, start - 3), start)
    if markup.type in ("em_close", "strong_close"):
        return not _TILDES_BEFORE_A_WORD.match(text, end)
    return not _is_bare(markup) or bool(_ADDRESS_START.match(text, start) and _ADDRESS_END.match(text, end))


def _angled(address: str) -> str:
    return f"<http://{address}>" if address.startswith("www.") else f"<{address}>"
