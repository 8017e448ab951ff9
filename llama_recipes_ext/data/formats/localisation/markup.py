"""The texts of a unit or a message, with their markup in the short form that a model sees when it translates."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_, or_

from llama_recipes_ext.data.reading.rows import UNTRANSLATED, Row, Skip, translated
from llama_recipes_ext.documents.codes import CODE
from llama_recipes_ext.documents.formats.xliff.inline import pieces_of
from llama_recipes_ext.documents.formats.xliff.statements import BREAK
from llama_recipes_ext.documents.formats.xml_units import Element
from llama_recipes_ext.documents.marking import Inline, Piece
from llama_recipes_ext.documents.messages.alike import aligned_phrases, marked_alike
from llama_recipes_ext.documents.messages.phrase import Dialect

_GAP = "\0"  # XML can't hold it, so it marks where a tag was taken out


def message_rows(languages: tuple[str, ...], texts: Sequence[str], dialect: Dialect) -> Iterator[Row | Skip]:
    """The branches of an ICU message, and the forms between pipes, are rows of their own."""
    if sum(bool(text.strip()) for text in texts) < 2:
        yield Skip(UNTRANSLATED if texts[0].strip() else "empty side")
    elif phrases := aligned_phrases(texts, dialect):
        yield from (translated(languages, each) for each in phrases)
    else:
        yield Skip("malformed, or with unlike plural forms")


def marked_texts(segments: Sequence[Element | None], phrase_codes: dict[str, str] | None = None) -> list[str]:
    """A tag that some side lacks is taken out, or the model would learn to drop and to invent tags."""
    present = [segment for segment in segments if segment is not None]
    if phrase_codes is None and not any(map(len, present)):
        return ["" if segment is None else segment.text or "" for segment in segments]
    sides = pieces_of(present, phrase_codes)
    tags = [Counter(piece for piece in side if _is_tag(piece)) for side in sides if side] or [Counter()]
    uneven = reduce(or_, tags) - reduce(and_, tags)
    texts = iter(marked_alike([[_gap(piece) if piece in uneven else piece for piece in side] for side in sides]))
    return ["" if segment is None else _without_gaps(next(texts, "")) for segment in segments]


def _is_tag(piece: Piece) -> bool:
    return isinstance(piece, Inline) and not CODE.fullmatch(piece.name)


def _gap(tag: Piece) -> str:
    return f" {_GAP}" if isinstance(tag, Inline) and tag.name == BREAK else _GAP


def _without_gaps(text: str) -> str:
    if _GAP not in text:
        return text
    return re.sub(r"[ \0]+", lambda run: " " * (" " in run[0]) if _GAP in run[0] else run[0], text)
