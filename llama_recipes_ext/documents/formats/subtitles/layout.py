"""Cutting a translation where the original was cut: at the same share of its length, near a comma if there is one."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import regex

from llama_recipes_ext.documents.formats.prose.splicing import Span

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
# Not before a dash, which would show a new speaker, nor before a mark that French sets apart.
_GAP = regex.compile(
    r"(?<=[^\s«])(?: ++(?![\s\-‐–—>?!:;»]|&gt;|$)"
    rf"|(?<={_UNSPACED}|[、。，！？；：」』）ー])(?={_UNSPACED}|[「『（])(?![ぁぃぅぇぉっゃゅょァィゥェォッャュョ々])"
    r"|(?<=[\p{Thai}\p{Lao}])(?=[เแโใไເແໂໃໄ])|(?<=[\u200b་])(?=\w))"
)
_PAUSES = tuple(",;:.!?、，。；：！？،")
_PAUSE_WORTH = 0.15  # of the whole length
_CHOICES = 8  # gaps on either side of the ideal place


class Gap(NamedTuple):
    span: Span
    share: float  # of the visible text that comes before it
    is_pause: bool = False
    is_within_tags: bool = False


class Piece(NamedTuple):
    """Of a translation, as it is written."""

    written: str
    is_text: bool
    nesting: int = 0  # 1 for an opening tag, -1 for a closing one


def gaps_in(pieces: Sequence[Piece]) -> list[Gap]:
    """Each has text on both sides."""
    shown = "".join(piece.written for piece in pieces if piece.is_text)
    found = [Span(*gap.span()) for gap in _GAP.finditer(shown)]
    gaps = []
    position = seen = depth = 0
    for piece in pieces:
        if piece.is_text:
            stop = seen + len(piece.written)
            for start, end in found[bisect_left(found, (seen,)) : bisect_left(found, (stop,))]:
                span = Span(position + start - seen, position + min(end, stop) - seen)
                gaps.append(Gap(span, start / len(shown), shown.endswith(_PAUSES, 0, start), depth > 0))
            seen = stop
        position += len(piece.written)
        depth += piece.nesting
    return gaps


def nearest(gaps: Sequence[Gap], shares: Sequence[float]) -> list[Gap]:
    """One for each share and in order, while they last."""
    chosen = []
    first = 0
    for place, share in enumerate(shares[: len(gaps)]):
        stop = max(first + 1, len(gaps) - (len(shares) - place - 1))  # some are left for the later shares
        ideal = bisect_left(gaps, share, first, stop, key=lambda gap: gap.share)
        choices = range(max(first, ideal - _CHOICES), min(stop, ideal + _CHOICES))
        best = min(choices, key=lambda choice: _cost(gaps[choice], share, len(shares)))
        chosen.append(gaps[best])
        first = best + 1
    return chosen


def _cost(gap: Gap, share: float, cuts: int) -> float:
    return abs(gap.share - share) - gap.is_pause * _PAUSE_WORTH / cuts
