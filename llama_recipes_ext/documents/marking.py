"""A format's inline markup as short tags that a model can copy, and back."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count

from llama_recipes_ext.documents.codes import CODE, Kind, is_tag, kind_of, pairs_among, tag_name, text_and_codes

_LONGEST_TAG = 24  # characters; a longer one is slow to copy, and distracts the model
_LONGEST_PLACEHOLDER = 48  # its name tells the model what it stands for


@dataclass(frozen=True)
class Inline:
    """Markup within a segment. An opening and a closing one of the same name are a pair."""

    kind: Kind
    name: str  # for the model: `b`, `g1`. A lone one may be named as the placeholder that it stands for: `%s`
    original: Hashable  # what the format writes back


Piece = str | Inline  # a string is text, without the format's escapes


@dataclass(frozen=True)
class Marked:
    text: str
    stand_ins: dict[str, Piece]

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "Marked":
        """Placeholders within the text stay as they are. Text that looks like a tag gets a stand-in, and stays text."""
        return _marked(list(_with_literal_tags_apart(pieces)))

    @classmethod
    def of_text(cls, text: str) -> "Marked":
        """For text that holds its codes as they are. Those that are long, or not plain ASCII, get stand-ins."""
        parts = list(text_and_codes(text))
        if all(map(_is_easily_copied, parts[1::2])):
            return cls(text, {})
        return _marked([_as_inline(part) if place % 2 else part for place, part in enumerate(parts)])

    def pieces(self, translation: str) -> list[Piece]:
        """Its markup, and the text in between. The format escapes that text."""
        pieces: list[Piece] = []
        for piece in (self.stand_ins.get(part, part) for part in text_and_codes(translation) if part):
            piece = piece.original.text if isinstance(piece, Inline) and isinstance(piece.original, _Text) else piece
            if isinstance(piece, str) and pieces and isinstance(pieces[-1], str):
                pieces[-1] += piece
            else:
                pieces.append(piece)
        return pieces

    def restored(self, translation: str) -> str:
        """The reverse of `of_text`."""
        return "".join(map(str, self.pieces(translation))) if self.stand_ins else translation


@dataclass(frozen=True)
class _Text:
    """The original of a stand-in for text."""

    text: str


def _marked(pieces: list[Piece]) -> Marked:
    pairs = pairs_among([(each.kind, each.name) if isinstance(each, Inline) else ("lone", "") for each in pieces])
    taken = {code for piece in pieces if isinstance(piece, str) for code in CODE.findall(piece)}
    names: dict[tuple[Piece, Piece | None], str] = {}
    numbers = count(2)
    shown: dict[int, str] = {}
    for place, piece in enumerate(pieces):
        if isinstance(piece, str) or place in shown:
            continue
        closing = pairs.get(place)
        identity = (piece, None if closing is None else pieces[closing])
        if identity not in names:
            names[identity] = next(name for name in _names_for(piece, numbers) if name not in taken)
            taken.add(names[identity])
        shown[place] = _spelled(piece.kind, names[identity])
        if closing is not None:
            shown[closing] = _spelled("close", names[identity])
    text = "".join(shown.get(place) or str(piece) for place, piece in enumerate(pieces))
    return Marked(text, {code: pieces[place] for place, code in shown.items()})


def _names_for(inline: Inline, numbers: Iterator[int]) -> Iterator[str]:
    if inline.kind == "lone" and _is_placeholder(inline.name):
        return chain([inline.name], (f"x{number}" for number in numbers))
    is_usable = inline.name.isascii() and inline.name.isalnum() and inline.name[0].isalpha()
    name = inline.name[: _LONGEST_TAG - 8] if is_usable else "x"
    is_misread = inline.kind != "lone" and kind_of(f"<{name}>") == "lone"
    return chain([] if is_misread else [name], (f"{name}{number}" for number in numbers))


def _spelled(kind: Kind, name: str) -> str:
    if _is_placeholder(name):
        return name
    return {"open": "<{}>", "close": "</{}>", "lone": "<{}/>"}[kind].format(name)


def _is_placeholder(name: str) -> bool:
    return bool(CODE.fullmatch(name)) and not is_tag(name) and _is_easily_copied(name)


def _is_easily_copied(code: str) -> bool:
    longest = _LONGEST_TAG if is_tag(code) else _LONGEST_PLACEHOLDER
    return len(code) <= longest and code.isascii() and code.isprintable() and "  " not in code


def _as_inline(code: str) -> Piece:
    if not is_tag(code) and _is_easily_copied(code):
        return code
    return Inline(kind_of(code), tag_name(code), _Text(code))


def _with_literal_tags_apart(pieces: Iterable[Piece]) -> Iterator[Piece]:
    run = ""
    for piece in chain(pieces, [None]):
        if isinstance(piece, str):
            run += piece
            continue
        for place, part in enumerate(text_and_codes(run)):
            yield Inline("lone", "x", _Text(part)) if place % 2 and is_tag(part) else part
        run = ""
        if piece:
            yield piece
