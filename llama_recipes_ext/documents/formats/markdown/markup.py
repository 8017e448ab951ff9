"""A paragraph, a heading or a cell as tokens."""

import re
from collections.abc import Iterator, Sequence

from markdown_it.common.utils import unescapeAll
from markdown_it.helpers import parseLinkDestination

from llama_recipes_ext.documents.formats.html.tags import Tag, tags_and_text
from llama_recipes_ext.documents.formats.markdown.syntax import Markup
from llama_recipes_ext.documents.formats.prose.splicing import Span
from llama_recipes_ext.documents.formats.prose.tokens import (
    LONGEST_ADDRESS,
    Token,
    TokenKind,
    spell_an_address,
    template_token,
    text_tokens,
)

_KINDS: dict[str, tuple[TokenKind, str]] = {
    "em_open": ("open", "i"),
    "em_close": ("close", "i"),
    "strong_open": ("open", "b"),
    "strong_close": ("close", "b"),
    "s_open": ("open", "s"),
    "s_close": ("close", "s"),
    "link_open": ("open", "a"),
    "link_close": ("close", "a"),
    "code_inline": ("word", "code"),
    "autolink": ("word", "url"),
    "image": ("mark", "img"),
    "emoji": ("mark", "emoji"),
    "note": ("mark", "note"),
    "boundary": ("boundary", ""),
    "attributes": ("boundary", ""),
}
_SPACE = re.compile(r"[ \t\n]*")


def items_of(text: str, markup: Sequence[Markup], within: Span) -> list[Tag | Token]:
    items: list[Tag | Token] = []
    links: list[int] = []
    position = within.start
    for each in markup:
        items.extend(text_tokens(text, position, each.span.start, unescapeAll))
        position = each.span.end
        last = items[-1] if items else None
        if each.type == "html_inline":
            items.extend(tags_and_text(text, *each.span))
        elif each.type == "attributes" and isinstance(last, Token) and last.kind in ("close", "word", "mark"):
            items[-1] = last._replace(end=position)
        else:
            items.append(_token(text, each))
        if each.type == "link_open":
            links.append(len(items) - 1)
        elif each.type == "link_close":
            _join_if_an_address(items, links.pop())
    return [*items, *text_tokens(text, position, within.end, unescapeAll)]


def asides_of(text: str, markup: Sequence[Markup]) -> Iterator[list[Token]]:
    """The descriptions of images, and the titles of links and images."""
    for each in markup:
        if each.label and each.type == "image":
            description = [_as_plain(item) for item in items_of(text, each.inner, each.label)]
            if not spell_an_address(description):
                yield description
        if each.label and each.has_title:
            yield list(text_tokens(text, *_title(text, each.label.end + len("]("), each.span.end), unescapeAll))


def _token(text: str, markup: Markup) -> Token:
    if markup.type == "template":
        return template_token(text[slice(*markup.span)], markup.span)
    kind, name = _KINDS.get(markup.type, ("word", markup.type))
    return Token(kind, *markup.span, name)


def _join_if_an_address(items: list[Tag | Token], opening: int) -> None:
    """As in `[CHANGELOG.md](CHANGELOG.md)`."""
    link = items[opening : opening + LONGEST_ADDRESS]
    tokens = [item for item in link if isinstance(item, Token)]
    if len(tokens) == len(items) - opening and spell_an_address(tokens):
        items[opening:] = [Token("word", link[0].start, link[-1].end, "a")]


def _as_plain(item: Tag | Token) -> Token:
    """A description shows no emphasis, so its translation needs none."""
    if isinstance(item, Tag) or (item.kind in ("open", "close") and item.text == "a"):
        return Token("boundary", item.start, item.end)
    return item._replace(kind="text", text="") if item.kind in ("open", "close") else item


def _title(text: str, start: int, end: int) -> Span:
    """Within `address "title")`."""
    address_end = parseLinkDestination(text, _after_space(text, start), end).pos
    closing_quote = start + len(text[start : end - 1].rstrip(" \t\n")) - 1
    return Span(_after_space(text, address_end) + 1, closing_quote)


def _after_space(text: str, position: int) -> int:
    return next(_SPACE.finditer(text, position)).end()
