"""markdown-it's inline rules, made to note positions."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.common.utils import normalizeReference
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from llama_recipes_ext.documents.formats.markdown.verbatim import BRACKETED, VERBATIM
from llama_recipes_ext.documents.formats.prose.splicing import Span

Rule = Callable[[StateInline, bool], bool]
DEFINED = {"href": "", "title": ""}  # of a reference, only its label matters

_LABEL = re.compile(r"\[([\w.:-]{1,256})\](?![\[(])")
_END_OF_TEXT = re.compile(rf"[\\`~*_\[\]!<]|{VERBATIM.pattern}")


class Markup(NamedTuple):
    type: str  # markdown-it's, or the name of a verbatim pattern
    span: Span
    is_in_link: bool = False  # known for bare addresses
    label: Span | None = None  # of an image, or of the link that this closes
    has_title: bool = False
    inner: Sequence["Markup"] = ()  # within an image's label


def markup_of(text: str, references: dict[str, Any]) -> list[Markup]:
    """What lies in between is text."""
    return list(_located(_PARSER.inline.parse(text, _PARSER, {"references": references}, []), 0))


def _located(tokens: list[Token], offset: int) -> Iterator[Markup]:
    for token in tokens:
        if token.type.startswith("text"):
            continue
        start, end = (position + offset for position in token.meta["span"])
        # Strong emphasis is made of two tokens of one character each.
        span = Span(start - (token.type == "strong_open"), end + (token.type == "strong_close"))
        if "label" in token.meta:
            label = Span(*(position + offset for position in token.meta["label"]))
            inner = list(_located(token.children or [], label.start))
            yield Markup(token.type, span, label=label, has_title=token.meta["has_title"], inner=inner)
        else:
            yield Markup(token.type, span, token.meta.get("in_link", False))


def _step(state: StateInline, silent: bool) -> bool:
    start, count = state.pos, len(state.tokens)
    if _matched(VERBATIM, state, silent):
        return True
    rule = _RULES.get(state.src[start])
    if rule and rule(state, silent):
        if not silent:
            _note_spans(state, start, state.tokens[count:])
    elif silent or not _matched(BRACKETED, state, silent):  # in a label, it would count as a link within a link
        state.pos = _end_of_text(state)
        if not silent:
            state.push("text", "", 0)  # or the delimiters around it would count as one run
    return True


def _end_of_text(state: StateInline) -> int:
    if state.src[state.pos] == "[":  # labels are found by counting these
        return state.pos + 1
    found = _END_OF_TEXT.search(state.src, state.pos + 1, state.posMax)
    return found.start() if found else state.posMax


def _matched(pattern: re.Pattern[str], state: StateInline, silent: bool) -> bool:
    found = pattern.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not silent:
        token = state.push(str(found.lastgroup), "", 0)
        token.meta = {"span": Span(*found.span()), "in_link": state.linkLevel > 0}
    state.pos = found.end()
    return True


def _note_spans(state: StateInline, start: int, new: list[Token]) -> None:
    character, end = state.src[start], state.pos
    if character in "*_~":
        for token in reversed(new):
            token.meta["span"] = Span(end - len(token.content), end)
            end -= len(token.content)
    elif character == "[":
        opening = next(token for token in new if token.type == "link_open")
        label = Span(start + 1, parseLinkLabel(state, start))
        opening.meta = {"span": Span(start, label.start)}
        new[-1].meta = {"span": Span(label.end, end), "label": label, "has_title": "title" in opening.attrs}
    elif character == "!":
        label = Span(start + 2, parseLinkLabel(state, start + 1))
        new[-1].meta = {"span": Span(start, end), "label": label, "has_title": "title" in new[-1].attrs}
    elif new:
        new[-1].meta["span"] = Span(start, end)


def _link(state: StateInline, silent: bool) -> bool:
    """Site generators define labels outside the file, as for `[the parser][package.Parser]`."""
    if rules_inline.link(state, silent):
        return True
    text_end = -1 if silent or state.linkLevel else parseLinkLabel(state, state.pos, True)
    label = _LABEL.match(state.src, text_end + 1, state.posMax) if text_end > 0 else None
    if label is None:
        return False
    defined = state.env["references"]
    state.env["references"] = ChainMap({normalizeReference(label[1]): DEFINED}, defined)
    is_link = rules_inline.link(state, silent)
    state.env["references"] = defined
    return is_link


def _angled(state: StateInline, silent: bool) -> bool:
    if not rules_inline.autolink(state, silent):
        return rules_inline.html_inline(state, silent)
    if not silent:
        state.tokens[-3].type = "text"
        state.tokens[-1].type = "autolink"
    return True


_RULES: dict[str, Rule] = {
    "\\": rules_inline.escape,
    "`": rules_inline.backtick,
    "~": rules_inline.strikethrough.tokenize,
    "*": rules_inline.emphasis.tokenize,
    "_": rules_inline.emphasis.tokenize,
    "[": _link,
    "!": rules_inline.image,
    "<": _angled,
}
_PARSER = MarkdownIt("commonmark", {"strikethrough_single_tilde": True})
_PARSER.inline.ruler.at("text", _step)
_PARSER.inline.ruler.enableOnly("text")
_PARSER.inline.ruler2.enableOnly(["balance_pairs", "strikethrough", "emphasis"])
_PARSER.validateLink = lambda url: True  # type: ignore[method-assign]
