"""A text and its translations in the short form that a model sees when it translates, for training."""

from collections import Counter
from collections.abc import Sequence

from llama_recipes_ext.documents.marking import Inline, Marked, Piece
from llama_recipes_ext.documents.messages.message import phrases
from llama_recipes_ext.documents.messages.phrase import Dialect

# Sides are marked as one text, so that a code gets one name. Each lies in this pair, so no other spans two sides.
_SIDE = "xconstside"


def marked_alike(sides: Sequence[Sequence[Piece]]) -> list[str]:
    opening, closing = Inline("open", _SIDE, None), Inline("close", _SIDE, None)
    return _sides(Marked.of(piece for side in sides for piece in (opening, *side, closing)), len(sides))


def shortened_alike(texts: Sequence[str]) -> Sequence[str]:
    """For texts that hold their codes as they are."""
    if not any(Marked.of_text(text).stand_ins for text in texts):
        return texts
    shown = _sides(Marked.of_text("".join(f"<{_SIDE}>{text}</{_SIDE}>" for text in texts)), len(texts))
    return shown or texts


def aligned_phrases(texts: Sequence[str], dialect: Dialect) -> list[Sequence[str]]:
    """A row for each phrase that at least two of these messages have, with an empty text for the others."""
    sides = [phrases(text, dialect) if text else {} for text in texts]
    shared = [address for address, count in Counter(each for side in sides for each in side).items() if count > 1]
    return [shortened_alike([side[each].text if each in side else "" for side in sides]) for each in shared]


def _sides(marked: Marked, count: int) -> list[str]:
    """None of them if a text has disturbed the pairs around the sides."""
    sides = marked.text.removeprefix(f"<{_SIDE}>").removesuffix(f"</{_SIDE}>").split(f"</{_SIDE}><{_SIDE}>")
    return sides if len(sides) == count else []
