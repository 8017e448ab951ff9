"""As few codes as possible for a run of tokens, since each is a burden to the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import cast

from llama_recipes_ext.documents.codes import Kind, pairs_among
from llama_recipes_ext.documents.formats.prose.runs import ends_a_sentence, has_words
from llama_recipes_ext.documents.formats.prose.tokens import Token, TokenKind

_LONE = ("word", "mark")
_JOINERS = ("+", "/")  # Ctrl+C


@dataclass(slots=True)
class Group:
    """Tokens that stay together."""

    kind: TokenKind
    first: int
    stop: int
    text: str
    partner: int | None = None  # of a tag: the token that closes or opens it


def grouped(tokens: Sequence[Token], run: range) -> list[Group]:
    groups: list[Group] = []
    for group in _with_wordless_pairs_whole(tokens, run):
        if not (groups and _absorbed(groups, group)):
            groups.append(group)
    return _trimmed(groups)


def _with_wordless_pairs_whole(tokens: Sequence[Token], run: range) -> Iterator[Group]:
    own = tokens[run.start : run.stop]
    closers = pairs_among([(cast(Kind, token.kind), token.text) for token in own])
    partners = closers | {closing: opening for opening, closing in closers.items()}
    words_before = [0, *accumulate(map(has_words, own))]
    place = 0
    while place < len(own):
        kind, _, _, text = own[place]
        stop = place + 1
        partner = run.start + partners[place] if place in partners else None
        if place in closers and words_before[closers[place]] == words_before[place]:
            stop = closers[place] + 1
            kind, text = _as_one(own[place:stop])
            partner = None
        yield Group("mark" if kind == "break" else kind, run.start + place, run.start + stop, text, partner)
        place = stop


def _as_one(pair: Sequence[Token]) -> tuple[TokenKind, str]:
    for token in pair:
        if token.kind == "word":
            return "word", token.text
    has_number = any(token.kind == "text" and any(map(str.isdigit, token.text)) for token in pair)
    return "word" if has_number else "mark", pair[0].text


def _absorbed(groups: list[Group], new: Group) -> bool:
    """Whether it has become a part of the last group."""
    last = groups[-1]
    if _is_nameless(new) and len(groups) > 1 and _is_nameless(groups[-2]) and _is_joiner(last):
        groups.pop()
        last = groups[-1]
    if _is_nameless(last) and _is_nameless(new):
        if last.kind == "mark":
            last.kind, last.text = new.kind, new.text
    elif new.kind == "close" and new.partner is not None and last.kind == "mark":
        last.kind, last.text, last.partner = new.kind, new.text, new.partner
    elif not (last.kind == "open" and last.partner is not None and new.kind == "mark"):
        return False
    last.stop = new.stop
    return True


def _is_nameless(group: Group) -> bool:
    """A placeholder's name helps the model, so it stays apart."""
    return group.kind in _LONE and group.text.isalnum()


def _is_joiner(group: Group) -> bool:
    return group.kind == "space" or (group.kind == "text" and group.text in _JOINERS)


def _trimmed(groups: list[Group]) -> list[Group]:
    """Without what stands around the words."""
    first, last = 0, len(groups) - 1
    while first < last:
        if _is_loose(groups[first]):
            first += 1
        elif _is_loose(groups[last]) or _follows_the_end(groups, last):
            last -= 1
        elif _are_partners(groups[first], groups[last]):
            first, last = first + 1, last - 1
        else:
            break
    return _with_nested_pairs_as_one(groups[first : last + 1])


def _is_loose(group: Group) -> bool:
    return group.kind in ("space", "mark") or (group.kind in ("open", "close") and group.partner is None)


def _follows_the_end(groups: list[Group], place: int) -> bool:
    """As hashtags and footnotes do."""
    before = groups[place - 1] if groups[place - 1].kind != "space" else groups[place - 2]
    return groups[place].kind == "word" and before.kind == "text" and ends_a_sentence(before.text)


def _are_partners(opening: Group, closing: Group) -> bool:
    return opening.partner == closing.stop - 1


def _with_nested_pairs_as_one(groups: list[Group]) -> list[Group]:
    by_last_token = {group.stop - 1: group for group in groups}
    merged: list[Group] = []
    gone = set()
    for group in groups:
        outer = merged[-1] if merged else None
        if outer and outer.kind == group.kind == "open" and outer.partner and group.partner:
            closing = by_last_token[outer.partner]
            if closing.first == group.partner + 1:
                outer.stop = group.stop
                closing.first = by_last_token[group.partner].first
                gone.add(group.partner)
                continue
        if group.stop - 1 not in gone:
            merged.append(group)
    return merged
