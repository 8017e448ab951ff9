"""Tokens as the texts that a model is given, and a translation as tokens again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import cast

from llama_recipes_ext.documents.formats.prose.grouping import Group, grouped
from llama_recipes_ext.documents.formats.prose.runs import has_words, runs
from llama_recipes_ext.documents.formats.prose.splicing import Part, Slot, Span, without_controls
from llama_recipes_ext.documents.formats.prose.tokens import Token, unwrapped
from llama_recipes_ext.documents.marking import Inline, Marked, Piece


@dataclass(frozen=True, slots=True)
class Passage:
    places: range  # of its tokens
    span: Span
    marked: Marked

    def slot(self, fill: Callable[[str], Sequence[Part]]) -> Slot:
        return Slot(self.span, self.marked.text, fill)

    def filled(self, translation: str) -> Iterator[str | Token]:
        """New text, which is not yet escaped, and the old markup."""
        for piece in self.marked.pieces(translation):
            if isinstance(piece, str):
                yield without_controls(piece)
            else:
                yield from cast(tuple[Token, ...], piece.original)


def passages(tokens: Sequence[Token]) -> Iterator[Passage]:
    for run in runs(tokens):
        if any(has_words(tokens[place]) for place in run):
            groups = grouped(tokens, run)
            places = range(groups[0].first, groups[-1].stop)
            span = Span(tokens[places[0]].start, tokens[places[-1]].end)
            yield Passage(places, span, Marked.of(_pieces(tokens, groups)))


def _pieces(tokens: Sequence[Token], groups: list[Group]) -> Iterator[Piece]:
    for is_text, neighbours in groupby(groups, lambda group: group.kind in ("text", "space")):
        if is_text:
            yield without_controls(unwrapped("".join(group.text for group in neighbours)))
            continue
        for group in neighbours:
            original = tuple(tokens[group.first : group.stop])
            yield Inline(group.kind if group.kind in ("open", "close") else "lone", group.text, original)
