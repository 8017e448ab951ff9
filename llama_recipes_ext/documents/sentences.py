"""Cutting a paragraph into sentences, or into runs of them, and joining their translations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex
import sentencex

from llama_recipes_ext.documents.inline import masked, without_code
from llama_recipes_ext.languages.codes import has_letters, language_script

_UNSPACED_SCRIPTS = ("Hans", "Hant", "Jpan")
_WINDOW, _LOOK_BACK = 5000, 200  # characters
# An initial, a word by itself, or what interfaces often shorten and sentencex does not know.
_ABBREVIATED = regex.compile(r"(?:^\p{L}+|(?<![^\s(])(?:\p{Lu}|(?i:max|approx|aprox|in[ck]l|ex[ck]l|zzgl|env)))\.\s*$")
_UNSPACED_END = regex.compile(r"[。！？．][\p{Pf}\p{Pe}]*$")
_QUOTATIVE = regex.compile(r"[\p{Pf}\p{Pe}]\p{Hiragana}")  # 「…？」と goes on
_ORDINAL = regex.compile(r"(?<![^\s(])\d{1,2}\.\s*$")
_ORDINALS_TAKE_A_DOT = {
    *("bs", "cs", "da", "de", "et", "eu", "fi", "fo", "hr", "hu"),
    *("is", "lb", "lv", "nb", "nn", "no", "pl", "sk", "sl", "sr", "tr"),
}
_ENCLOSING = regex.compile(r"""["\p{Pi}\p{Pf}\p{Ps}\p{Pe}]""")
# Thai and Lao have no full stop. A space ends a sentence there, but also a clause.
_PAUSE = regex.compile(r"(?<=[\p{Thai}\p{Lao}]) +(?=[\p{Thai}\p{Lao}])(?![ๆໆ])")
_GAP = regex.compile(r"\s+(?:[«‹]\s)?\S*$")


@dataclass(frozen=True)
class Portion:
    """The most that a model is given at once. One sentence is never cut, however long it is."""

    sentences: int = 1
    characters: int = 200


def sentences(text: str, language: str) -> list[str]:
    """They add up to `text`. A doubtful end is left uncut, which harms less than a sentence in two halves."""
    if len(text) < 4:
        return [text]
    code = language.partition("_")[0]
    ends = [0]
    for end in _candidates(masked(text), code):
        if _ends_a_sentence(text[max(ends[-1], end - _LOOK_BACK) : end], text[end : end + 1], code):
            ends.append(end)
    if len(ends) > 1 and not has_letters(without_code(text[ends[-1] :])):
        ends.pop()
    return _cut(text, ends[1:])


def portions(text: str, language: str, most: Portion) -> list[str]:
    """They add up to `text`."""
    pieces = [piece for sentence in sentences(text, language) for piece in _unquoted(sentence, language, most)]
    pieces = [part for piece in pieces for part in _packed(_clauses(piece), len(piece), most.characters)]
    return list(_packed(pieces, most.sentences, most.characters))


def joined(pieces: Sequence[str], translations: Sequence[str], language: str) -> str:
    """The translations of `pieces`, with the spacing of `language` between them. Tabs stay, and tags touch."""
    space = "" if language_script(language) in _UNSPACED_SCRIPTS else " "
    gaps = ["\t" * piece[len(piece.rstrip()) :].count("\t") or space * (piece[-1] != ">") for piece in pieces[:-1]]
    return "".join(text + gap for text, gap in zip(translations, [*gaps, ""], strict=True) if text).rstrip(" ")


def _candidates(text: str, code: str) -> Iterator[int]:
    """A window at a time, because sentencex takes quadratic time on Chinese."""
    start = 0
    while start < len(text):
        boundaries = sentencex.get_sentence_boundaries(code, text[start : start + _WINDOW])
        ends = [start + boundary["end_index"] for boundary in boundaries[:-1]]
        yield from ends
        is_last = start + _WINDOW >= len(text)
        start = ends[-1] if ends and not is_last else start + _WINDOW


def _ends_a_sentence(piece: str, following: str, code: str) -> bool:
    if not has_letters(without_code(piece)):
        return False
    if not piece[-1].isspace():  # as in ASP.NET. Only Chinese and Japanese marks need no space
        return bool(_UNSPACED_END.search(piece)) and not _QUOTATIVE.match(piece[-1] + following)
    is_ordinal = code in _ORDINALS_TAKE_A_DOT and _ORDINAL.search(piece)
    return not (is_ordinal or _ABBREVIATED.search(piece))


def _unquoted(sentence: str, language: str, most: Portion) -> list[str]:
    """sentencex keeps a quotation or a bracket whole, though it may be a whole speech."""
    if len(sentence) <= most.characters:
        return [sentence]
    ends, position = [], 0
    for piece in sentences(_ENCLOSING.sub(" ", masked(sentence)), language)[:-1]:
        stop = position + len(piece.rstrip())
        position += len(piece)
        # An opening mark belongs to the next sentence.
        between = sentence[stop:position]
        gap = _GAP.search(between)
        if gap:
            ends.append(stop + gap.start() + 1)
        elif _UNSPACED_END.search(sentence[stop - 1]) and not _QUOTATIVE.match(sentence, position - 1):
            ends.append(stop + len(between.rstrip("“‘「『（(")))
    return _cut(sentence, ends)


def _clauses(sentence: str) -> list[str]:
    return _cut(sentence, [pause.end() for pause in _PAUSE.finditer(sentence)])


def _cut(text: str, places: Sequence[int]) -> list[str]:
    return [text[start:stop] for start, stop in pairwise([0, *places, len(text)])]


def _packed(pieces: Sequence[str], most_pieces: int, most_characters: int) -> Iterator[str]:
    run, count = "", 0
    for piece in pieces:
        if count and (count == most_pieces or len(run) + len(piece.rstrip()) > most_characters):
            yield run
            run, count = "", 0
        run += piece
        count += 1
    yield run
