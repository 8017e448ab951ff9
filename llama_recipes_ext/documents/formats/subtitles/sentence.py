"""One text for the model from the lines and cues of a sentence, and its translation spread over them again."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from llama_recipes_ext.documents.formats.prose.passages import passages
from llama_recipes_ext.documents.formats.prose.splicing import Replacements, Span
from llama_recipes_ext.documents.formats.prose.tokens import Token
from llama_recipes_ext.documents.formats.subtitles.layout import Gap, Piece, gaps_in, nearest
from llama_recipes_ext.documents.formats.subtitles.markup import NESTING, escaped, unescaped
from llama_recipes_ext.documents.formats.subtitles.phrases import Phrase
from llama_recipes_ext.documents.formats.subtitles.seams import Seam, without_seams

_BETWEEN_CUES = Token("space", 0, 0, "\n")


class Sentence:
    def __init__(self, source: str, phrases: Sequence[Phrase], is_vtt: bool) -> None:
        self._source = source
        self._is_vtt = is_vtt
        self.spans: list[Span] = []
        self._seams: list[list[Seam]] = []
        tokens: list[Token] = []
        for phrase in phrases:
            own, seams = without_seams(source, phrase.tokens)
            tokens += [_BETWEEN_CUES, *own]
            self._seams.append(seams)
            self.spans.append(Span(own[0].start, own[-1].end))
        tokens = [each._replace(text=unescaped(each.text, is_vtt)) if each.kind == "text" else each for each in tokens]
        self._passage = next(passages(tokens))
        self._before = [each for each in tokens[: self._passage.places.start] if each.kind != "space"]
        self._after = [each for each in tokens[self._passage.places.stop :] if each.kind != "space"]
        self.text = self._passage.marked.text
        ends = list(accumulate(len(phrase.text) for phrase in phrases))
        self._shares = [0.0, *(end / ends[-1] for end in ends)]

    def can_hold(self, translation: str) -> bool:
        """Each cue needs a word, and a pair of tags can't reach into the next."""
        pieces = self._pieces(translation)
        has_text = any(piece.written.strip() for piece in pieces if piece.is_text)
        return has_text and len(self._cuts(gaps_in(pieces))) == len(self.spans) - 1

    def edits(self, translation: str) -> Replacements:
        pieces = self._pieces(translation)
        written = "".join(piece.written for piece in pieces)
        gaps = gaps_in(pieces)
        cuts = [Gap(Span(0, 0), 0), *self._cuts(gaps), Gap(Span(len(written), len(written)), 1)]
        edits: Replacements = {}
        for span, seams, (before, after) in zip(self.spans, self._seams, pairwise(cuts), strict=True):
            within = [gap for gap in gaps if before.share < gap.share < after.share]
            shares = [before.share + seam.share * (after.share - before.share) for seam in seams]
            own = Span(before.span.end, after.span.start)
            edits[span] = list(_with_seams(written, own, seams, nearest(within, shares)))
        return edits

    def _cuts(self, gaps: list[Gap]) -> list[Gap]:
        return nearest([gap for gap in gaps if not gap.is_within_tags], self._shares[1:-1])

    def _pieces(self, translation: str) -> list[Piece]:
        return [self._piece(each) for each in [*self._before, *self._passage.filled(translation), *self._after]]

    def _piece(self, filling: str | Token) -> Piece:
        if isinstance(filling, str):
            return Piece(escaped(filling, self._is_vtt), is_text=True)
        written = " " if filling.kind == "space" else self._source[filling.start : filling.end]
        return Piece(written, is_text=False, nesting=NESTING.get(filling.kind, 0))


def _with_seams(written: str, own: Span, seams: list[Seam], gaps: list[Gap]) -> Iterator[str]:
    position = own.start
    for seam, gap in zip(seams, gaps, strict=False):
        yield written[position : gap.span.start]
        yield seam.at(written[slice(*gap.span)])
        position = gap.span.end
    yield written[position : own.end]
    yield from (seam.tags for seam in seams[len(gaps) :])
